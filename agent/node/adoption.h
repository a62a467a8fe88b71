#pragma once

#include <map>
#include <optional>

#include "agent/core/pod_sink.h"
#include "api/node.h"
#include "api/references.h"
#include "api/settings.h"
#include "base/checkpoints.h"
#include "runtime/runtime.h"

namespace podloop {

// Takes over static pods from the kubelet, whose UIDs podloop cannot compute. A pod whose namesake already runs what
// the manifest asks for is passed on under that sandbox's UID, for as long as this version of the manifest lasts.
class Adoption final : public PodSink {
 public:
  // `references` are those of file pods.
  Adoption(Loop& loop, Runtime& runtime, Checkpoints& checkpoints, const NodeFacts& node, const Settings& settings,
           References& references, PodSink& next);
  ~Adoption() override;

  void Replace(Source source, std::vector<PodPtr> pods, bool complete) override;
  void Put(PodPtr pod) override;
  void Remove(const PodUid& uid) override;
  void Resync(const PodUid& uid) override;
};

}  // namespace podloop
