#pragma once

#include <string>
#include <string_view>

#include "base/net/url.h"

namespace podloop::ctl {

// A pod as the user named it. With no namespace the agent looks everywhere.
struct PodAddress {
  std::string ns;
  std::string name;

  // From NAME, NAMESPACE/NAME or pod/NAME.
  static PodAddress Parse(std::string_view word, std::string_view default_ns);
  std::string Route(std::string_view action, Query query = {}) const;
};

}  // namespace podloop::ctl
