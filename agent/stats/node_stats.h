#pragma once

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/stats/meter.h"
#include "agent/stats/readings.h"
#include "agent/stats/stats.h"

namespace podloop {

class NodeStats final : public Stats {
 public:
  // What drivers have said of a pod's volumes.
  using DriverUsage = std::function<std::vector<VolumeUsage>(const PodUid&)>;

  NodeStats(Loop& loop, Runtime& runtime, Meter& meter, const PodDirectory& pods, const NodeFacts& node,
            DriverUsage driver_usage = {})
      : loop_(loop),
        runtime_(runtime),
        meter_(meter),
        pods_(pods),
        node_(node),
        driver_usage_(std::move(driver_usage)) {}

  Task<Result<NodeUsage>> Gather(bool with_rates) override;
  Task<Result<Pieces>> Summary(bool only_cpu_and_memory) override;
  Task<std::string> ResourceMetrics() override;
  Task<Pieces> CadvisorMetrics() override;

 private:
  struct CpuReading;

  Task<Result<Readings>> Read(Detail detail);
  Task<Result<Readings>> ReadWithRates(Detail detail);

  Loop& loop_;
  Runtime& runtime_;
  Meter& meter_;
  const PodDirectory& pods_;
  const NodeFacts& node_;
  DriverUsage driver_usage_;
  std::shared_ptr<const CpuReading> last_reading_;
};

}  // namespace podloop
