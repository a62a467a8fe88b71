#pragma once

#include <vector>

#include "api/pod.h"

namespace podloop {

// Where a source says which pods it wants. Pods are told apart by uid, and an unchanged pod must be the same pointer.
class PodSink {
 public:
  virtual ~PodSink() = default;

  // The source's whole set. `complete` is false while it may want pods that it cannot name (an unreadable folder, an
  // invalid file with no good version, a local copy of the cluster's pods): leftovers of this source are then spared.
  virtual void Replace(Source source, std::vector<PodPtr> pods, bool complete) = 0;
  virtual void Put(PodPtr pod) = 0;
  virtual void Remove(const PodUid& uid) = 0;
  // Something that the pod refers to has changed or appeared.
  virtual void Resync(const PodUid& uid) = 0;
};

}  // namespace podloop
