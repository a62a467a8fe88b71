#pragma once

#include "agent/apps/app.h"

namespace podloop::apps {

// Answers what an app's pod refers to, from the pod's own revision.
class AppReferences final : public References {
 public:
  explicit AppReferences(const AppsByName& apps) : apps_(apps) {}
  // Before the loop is given any pod.
  void Connect(const AppParts& parts) { parts_ = &parts; }

  Task<Result<DataPtr>> Data(PodPtr pod, DataKind kind, std::string name) override;
  Task<Result<BoundVolume>> Claim(PodPtr pod, ClaimVolume claim) override;
  Task<Result<StringMap>> ServiceVariables(PodPtr pod) override;

 private:
  const AppsByName& apps_;
  const AppParts* parts_ = nullptr;
};

}  // namespace podloop::apps
