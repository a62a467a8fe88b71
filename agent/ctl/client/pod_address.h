#pragma once

#include <string>
#include <string_view>

#include "base/net/url.h"

namespace podloop::ctl {

// A pod by its name. With no namespace the agent looks everywhere.
struct PodAddress {
  std::string ns;
  std::string name;

  std::string Route(std::string_view action, Query query = {}) const;
};

}  // namespace podloop::ctl
