#pragma once

#include "runtime/runtime.h"
#include "test/fakecri/server/rpc_server.h"

namespace podloop {

// Answers CRI v1 from `runtime`. Of a sandbox's or container's config it passes on what the fake acts on or reports.
RpcServer::Handler CriService(Runtime& runtime);

}  // namespace podloop
