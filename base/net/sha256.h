#pragma once

#include <string>
#include <string_view>

namespace podloop {

// In lower case. It does not set OpenSSL up, so it costs a node with no TLS next to no memory.
std::string Sha256Hex(std::string_view bytes);

}  // namespace podloop
