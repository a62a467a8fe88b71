#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace podloop {

// Each CERTIFICATE block in its order, in one spelling: without headers, and without the text between blocks.
std::vector<std::string> CertificateBlocks(std::string_view pem);

}  // namespace podloop
