#include "agent/apps/app_references.h"

namespace podloop::apps {

Task<Result<DataPtr>> AppReferences::Data(PodPtr pod, DataKind kind, std::string name) {
  const auto app = apps_.find(pod->origin);
  const Blueprint* blueprint = app != apps_.end() ? app->second->controller().BlueprintFor(pod->uid) : nullptr;
  if (blueprint == nullptr) co_return Error{"its app no longer has the pod"};
  if (DataPtr object = blueprint->FindData(pod->ns, {kind, name})) co_return object;
  co_return NotFound({kind, name});
}

Task<Result<BoundVolume>> AppReferences::Claim(PodPtr pod, ClaimVolume claim) {
  return parts_->claims.Bind(std::move(pod), std::move(claim));
}

Task<Result<StringMap>> AppReferences::ServiceVariables(PodPtr pod) { co_return parts_->services.VariablesFor(*pod); }

}  // namespace podloop::apps
