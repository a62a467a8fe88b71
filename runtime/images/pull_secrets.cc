#include "runtime/images/pull_secrets.h"

#include "runtime/images/docker_config.h"

namespace podloop {

Task<PullSecrets> ReadPullSecrets(References& references, PodPtr pod) {
  PullSecrets found;
  for (const std::string& name : pod->spec.image_pull_secrets) {
    const auto secret = co_await references.Data(pod, DataKind::kSecret, name);
    auto keyring = secret ? ParsePullSecret(**secret) : secret.error();
    if (!keyring) {
      found.unusable.push_back(name + ": " + keyring.error().message);
      continue;
    }
    for (Login& login : *keyring) {
      login.secret = pod->IsStatic() ? StaticSecret(*pod, name) : Coordinates{pod->ns, name, (*secret)->uid};
      found.logins.push_back(std::move(login));
    }
  }
  co_return found;
}

Coordinates StaticSecret(const Pod& pod, std::string name) {
  return {pod.ns, std::move(name), std::string(Name(pod.source))};
}

}  // namespace podloop
