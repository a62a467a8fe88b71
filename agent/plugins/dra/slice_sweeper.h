#pragma once

#include "agent/cluster/client/api_server.h"
#include "agent/plugins/dra/drivers.h"

namespace podloop::dra {

// Deletes this node's ResourceSlices where no driver stands behind them, so that the scheduler sends no pod for their
// devices: at the start, and when a driver has been away for a while. A driver that runs publishes its own again.
class SliceSweeper {
 public:
  SliceSweeper(ApiServer& api, std::string node_name, Drivers& drivers);

 private:
  void Consider(const std::string& driver);
  Task<> SweepLater(std::string driver);
  // With no `driver`, the slices of all that are not usable.
  Task<> Sweep(std::optional<std::string> driver);

  ApiServer& api_;
  std::string node_name_;
  const Drivers& drivers_;
  Subscription changes_;
  std::map<std::string, TaskGroup> absent_;  // By driver.
  TaskGroup first_sweep_;
};

}  // namespace podloop::dra
