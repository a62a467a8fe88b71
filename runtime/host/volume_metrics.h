#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "api/references.h"
#include "base/metrics.h"

namespace podloop {

// The series of the kubelet's volume manager. Nothing is decided by what is kept here.
class VolumeMetrics {
 public:
  // `claim` is what a claim is bound to.
  void Want(const PodUid& uid, const Volume& volume, const BoundVolume& claim);
  // Finding or refreshing a volume that is set up already is not counted.
  void NoteSetUp(const PodUid& uid, const std::string& volume, bool succeeded, Duration taken);
  // Of all the pod's volumes.
  void NoteTearDown(const PodUid& uid, bool succeeded, Duration taken);
  void Write(MetricsWriter& metrics) const;

 private:
  struct Mount {
    std::string_view plugin;
    bool wanted = true;
    bool set_up = false;
  };

  std::map<PodUid, std::map<std::string, Mount>> mounts_;
  std::map<std::tuple<std::string_view, std::string_view, bool>, Histogram> times_;  // By operation, plugin, success.
};

}  // namespace podloop
