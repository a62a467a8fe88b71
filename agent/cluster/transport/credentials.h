#pragma once

#include <optional>
#include <string>

#include "agent/cluster/transport/kubeconfig.h"
#include "base/net/tls.h"

namespace podloop {

// What a kubeconfig comes to at one moment.
struct ApiCredentials {
  TlsClientOptions tls;
  std::string authorization;           // The header's value; empty for none.
  std::optional<WallTime> expires_at;  // If a plugin says.
};

// These block, for up to 30 s if there is a plugin.
Result<KeyPair> ReadIdentity(const Kubeconfig& config);
// An unexpired certificate in the file `rotated_pem`, if that is given, takes the place of the kubeconfig's.
Result<ApiCredentials> ReadCredentials(const Kubeconfig& config, const std::string& rotated_pem, WallTime now);

}  // namespace podloop
