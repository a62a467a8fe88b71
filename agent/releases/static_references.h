#pragma once

#include <functional>
#include <map>

#include "agent/releases/data_use.h"

namespace podloop {

// Answers a static pod from its own source, or from the copies that its revision keeps.
class StaticReferences final : public References {
 public:
  // Releases::CopyToServe.
  using Copies = std::function<std::optional<DataPtr>(const Pod& pod, const DataName& object)>;

  explicit StaticReferences(std::map<Source, References*> sources, Copies copies = {})
      : sources_(std::move(sources)), copies_(std::move(copies)) {}

  // A source that is not configured holds nothing. Only this call is made for its pods.
  Task<Result<DataPtr>> Data(PodPtr pod, DataKind kind, std::string name) override;
  Task<Result<BoundVolume>> Claim(PodPtr pod, ClaimVolume claim) override;
  Task<Result<StringMap>> ServiceVariables(PodPtr pod) override;

 private:
  std::map<Source, References*> sources_;
  Copies copies_;
};

}  // namespace podloop
