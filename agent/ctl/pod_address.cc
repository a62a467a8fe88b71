#include "agent/ctl/pod_address.h"

#include <fmt/core.h>

namespace podloop::ctl {

PodAddress PodAddress::Parse(std::string_view word, std::string_view default_ns) {
  const size_t slash = word.find('/');
  if (slash == std::string_view::npos) return {std::string(default_ns), std::string(word)};
  const std::string_view before = word.substr(0, slash);
  const bool is_kind = before == "pod" || before == "pods" || before == "po";
  return {std::string(is_kind ? default_ns : before), std::string(word.substr(slash + 1))};
}

std::string PodAddress::Route(std::string_view action, Query query) const {
  query.Add("namespace", ns);
  return fmt::format("/v1/pods/{}/{}?{}", EscapeUrlPart(name), action, query.Text());
}

}  // namespace podloop::ctl
