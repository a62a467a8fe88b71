#pragma once

#include <string_view>

namespace podloop {

// Whether a file in the manifest folder is something other than a manifest, such as a README or a chart's values, and
// so wants no pod. False wherever it could be a damaged manifest. Takes long for a large file.
bool IsStray(std::string_view path, std::string_view bytes);

}  // namespace podloop
