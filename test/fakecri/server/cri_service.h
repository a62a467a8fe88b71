#pragma once

#include "base/rpc/server.h"
#include "test/fakecri/fake_runtime.h"

namespace podloop {

// Answers CRI v1 from `runtime`. Of a sandbox's or container's config it passes on what the fake acts on or reports.
rpc::Service CriService(FakeRuntime& runtime);

}  // namespace podloop
