#pragma once

#include "agent/plugins/csi/driver.h"
#include "agent/plugins/csi/driver_spec.h"
#include "agent/plugins/csi/node_listing.h"
#include "agent/plugins/registry/plugin_handler.h"

namespace podloop::csi {

// The registered drivers, each with its CSIDriver object.
class Drivers final : public PluginHandler {
 public:
  // How long an operation waits for a driver to register, as all do when the agent starts.
  static constexpr Duration kPatience = 10s;

  Drivers(ApiServer& api, NodeListing& listing, Dial dial)
      : api_(api), listing_(listing), dial_(std::move(dial)), changed_(api.loop()) {}

  Task<Status> Register(Plugin plugin) override;
  void Deregister(const Plugin& plugin, const Plugin* successor) override;

  // Null unless it is registered.
  DriverPtr Find(const std::string& name) const;
  Task<Result<DriverPtr>> Await(std::string name);
  Task<Result<DriverSpec>> AwaitSpec(std::string name);
  // Asks the driver again how many volumes the node can have.
  Task<> Recount(std::string name);

  // Called with a driver's name when an instance of it is put to use, and when its object changes.
  [[nodiscard]] Subscription OnNews(std::function<void(const std::string&)> listener) {
    return news_.Subscribe(std::move(listener));
  }
  void WriteMetrics(MetricsWriter& out) const;

 private:
  struct Instance {
    DriverPtr driver;
    NodeInfo info;
  };
  struct InUse {
    uint64_t instance = 0;
    std::optional<DriverSpec> spec;  // Absent until the API server has been heard.
    TaskGroup recounts;
    TaskGroup watch;
  };

  void PutToUse(const Plugin& plugin);
  Task<> FollowSpec(std::string name, InUse& entry);
  Task<> RecountEvery(std::string name, Seconds period);

  ApiServer& api_;
  NodeListing& listing_;
  Dial dial_;
  Condition changed_;
  Broadcast<const std::string&> news_;
  std::map<uint64_t, Instance> instances_;  // By the plugin's id.
  std::map<std::string, InUse> in_use_;
};

}  // namespace podloop::csi
