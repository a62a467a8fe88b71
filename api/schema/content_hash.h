#pragma once

#include "base/json.h"

namespace podloop {

// 32 hex digits that do not depend on the order of keys. It must never change between releases, or an upgrade restarts
// pods and runs Jobs again. It is no protection for a secret in `value`.
std::string ContentHash(JsonView value);

}  // namespace podloop
