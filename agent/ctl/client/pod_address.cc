#include "agent/ctl/client/pod_address.h"

#include <fmt/core.h>

namespace podloop::ctl {

std::string PodAddress::Route(std::string_view action, Query query) const {
  query.Add("namespace", ns);
  return fmt::format("/v1/pods/{}/{}?{}", EscapeUrlPart(name), action, query.Text());
}

}  // namespace podloop::ctl
