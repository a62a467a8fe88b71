#pragma once

#include <optional>
#include <string>

#include "agent/cluster/transport/kubeconfig.h"
#include "base/loop/task.h"
#include "base/loop/uv_loop.h"
#include "base/net/tls.h"

namespace podloop {

// What a kubeconfig comes to at one moment.
struct ApiCredentials {
  TlsClientOptions tls;
  std::string authorization;           // The header's value; empty for none.
  std::optional<WallTime> expires_at;  // If a plugin says.
};

// Blocks.
Result<KeyPair> ReadIdentity(const Kubeconfig& config);
// An unexpired certificate in the file `rotated_pem`, if that is given, takes the place of the kubeconfig's.
// The plugin is run only if the kubeconfig gives nothing else.
Task<Result<ApiCredentials>> ReadCredentials(UvLoop& loop, Kubeconfig config, std::string rotated_pem);

}  // namespace podloop
