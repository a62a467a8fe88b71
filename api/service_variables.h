#pragma once

#include <span>

#include "base/json.h"

namespace podloop {

struct LinkedPort {
  std::string name;
  std::string protocol;  // In lower case.
  int number = 0;
};

// WEB_SERVICE_HOST and the like, which a pod with enableServiceLinks gets for a Service.
StringMap ServiceLinkVariables(std::string_view service, const std::string& address, std::span<const LinkedPort> ports);

}  // namespace podloop
