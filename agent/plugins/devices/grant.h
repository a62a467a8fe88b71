#pragma once

// A grant is a plugin's answer to Allocate for one container, as protobuf.

#include "base/result.h"
#include "runtime/container_edits.h"

namespace podloop {

// Adds to `edits`, where what is there already stays. Fails, adding nothing, if the grant is too large or malformed.
Status ReadGrant(const std::string& grant, cri::ContainerEdits& edits);

}  // namespace podloop
