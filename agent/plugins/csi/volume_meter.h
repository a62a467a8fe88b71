#pragma once

#include "agent/plugins/csi/drivers.h"
#include "agent/plugins/csi/use.h"
#include "runtime/volumes/volume_usage.h"

namespace podloop::csi {

// Asks the drivers how full the published volumes are. Each is asked by itself and ahead of need, so that a driver that
// hangs holds up no scrape.
class VolumeMeter {
 public:
  // With a `period` of 0 nothing is measured.
  VolumeMeter(Loop& loop, const Drivers& drivers, const Layout& layout, Duration period)
      : loop_(loop), drivers_(drivers), layout_(layout), period_(period) {}

  // Measures at once, and from then on.
  void Track(UsePtr use);
  void Forget(const Target& target) { tracked_.erase(target); }

  std::vector<VolumeUsage> UsageOf(const PodUid& pod) const;
  void WriteMetrics(MetricsWriter& out) const;

 private:
  struct Tracked {
    UsePtr use;
    std::optional<VolumeUsage> usage;
    TaskGroup task;
  };

  Task<> MeasureForever(Tracked& tracked);
  Task<std::optional<VolumeUsage>> Measure(UsePtr use);

  Loop& loop_;
  const Drivers& drivers_;
  const Layout& layout_;
  Duration period_;
  std::map<Target, Tracked> tracked_;
};

}  // namespace podloop::csi
