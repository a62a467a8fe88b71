#include "agent/releases/static_references.h"

namespace podloop {

Task<Result<DataPtr>> StaticReferences::Data(PodPtr pod, DataKind kind, std::string name) {
  const DataName object{kind, name};
  const std::optional<DataPtr> copy = copies_ ? copies_(*pod, object) : std::nullopt;
  if (copy && *copy) co_return *copy;
  if (copy || !sources_.contains(pod->source)) co_return NotFound(object);
  co_return co_await sources_.at(pod->source)->Data(pod, kind, std::move(name));
}

Task<Result<BoundVolume>> StaticReferences::Claim(PodPtr pod, ClaimVolume claim) {
  return sources_.at(pod->source)->Claim(pod, std::move(claim));
}

Task<Result<StringMap>> StaticReferences::ServiceVariables(PodPtr pod) {
  return sources_.at(pod->source)->ServiceVariables(pod);
}

}  // namespace podloop
