#pragma once

#include "runtime/images/credentials.h"

namespace podloop {

struct PullSecrets {
  Keyring logins;
  std::vector<std::string> unusable;  // "name: what is wrong"
};

Task<PullSecrets> ReadPullSecrets(References& references, PodPtr pod);
// A Secret from a manifest has no uid, so its source stands in for one: the same name there is the same Secret.
Coordinates StaticSecret(const Pod& pod, std::string name);

}  // namespace podloop
