#include "api/expansion.h"

namespace podloop {

std::optional<std::string> ExpandVariables(std::string_view text,
                                           const std::function<const std::string*(std::string_view)>& lookup,
                                           size_t limit) {
  const size_t last_close = text.rfind(')');
  std::string out;
  for (size_t at = 0; at < text.size() && out.size() <= limit;) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("$(") && last_close != std::string_view::npos && last_close > at) {
      const size_t close = rest.find(')');
      const std::string* value = lookup(rest.substr(2, close - 2));
      out += value != nullptr ? std::string_view(*value) : rest.substr(0, close + 1);
      at += close + 1;
    } else {
      out += rest.front();
      at += rest.starts_with("$$") ? 2 : 1;
    }
  }
  return out.size() <= limit ? std::optional(std::move(out)) : std::nullopt;
}

}  // namespace podloop
