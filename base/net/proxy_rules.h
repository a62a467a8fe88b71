#pragma once

#include <optional>
#include <string>

#include "base/net/url.h"

namespace podloop {

// HTTP_PROXY, HTTPS_PROXY and NO_PROXY, as Go reads them, and so the kubelet and the runtime.
struct ProxyRules {
  std::string http{};
  std::string https{};
  std::string exceptions{};

  // A name in capitals wins over the same in lower case.
  static ProxyRules FromEnvironment();
  // Nothing: go direct. A proxy that cannot be used is an error, which never quotes its credentials.
  Result<std::optional<Url>> operator()(const Url& url) const;
};

}  // namespace podloop
