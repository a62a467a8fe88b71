#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace podloop {

// Kubernetes' $(NAME) syntax: one pass, an unknown name stays as written, and $$ is $.
// `lookup` returns null for an unknown name. Nothing is returned if the result would be longer than `limit`.
std::optional<std::string> ExpandVariables(std::string_view text,
                                           const std::function<const std::string*(std::string_view)>& lookup,
                                           size_t limit);

}  // namespace podloop
