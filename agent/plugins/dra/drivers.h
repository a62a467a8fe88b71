#pragma once

#include <list>

#include "agent/plugins/dra/health_board.h"
#include "base/broadcast.h"
#include "base/loop/async.h"
#include "base/metrics.h"

namespace podloop::dra {

// The registered drivers. Each instance is kept connected, and of a driver's instances the newest connected one is
// used.
class Drivers final : public PluginHandler {
 public:
  using Listener = std::function<void(const std::string& driver)>;

  Drivers(Loop& loop, EndpointOf endpoint_of) : loop_(loop), endpoint_of_(std::move(endpoint_of)) {}

  Task<Status> Register(Plugin plugin) override;
  void Deregister(const Plugin& plugin, const Plugin* successor) override;

  // Says why not, if the driver cannot be called now.
  Status CheckUsable(const std::string& driver) const;
  std::set<std::string> Usable() const;
  // An error names neither the driver nor the method.
  Task<Result<Verdicts>> Call(std::string driver, Verb verb, Batch batch);
  Health HealthOf(const std::string& driver, const Device& device) const;

  // An instance has come, gone, connected or lost its connection.
  [[nodiscard]] Subscription OnChange(Listener listener) { return changes_.Subscribe(std::move(listener)); }
  [[nodiscard]] Subscription OnHealth(Listener listener) { return health_changes_.Subscribe(std::move(listener)); }
  void WriteMetrics(MetricsWriter& out) const;

 private:
  struct Instance {
    Instance(Drivers& drivers, Plugin registered, std::shared_ptr<Endpoint> served);

    Plugin plugin;
    std::shared_ptr<Endpoint> endpoint;  // A call may outlast the instance.
    Status connection = Error{"connecting"};
    HealthBoard health;
    TaskGroup tasks;
  };

  const Instance* InUse(const std::string& driver) const;
  Task<> KeepConnected(Instance& instance);
  Task<> FollowHealth(Instance& instance);

  Loop& loop_;
  EndpointOf endpoint_of_;
  Broadcast<const std::string&> changes_;
  Broadcast<const std::string&> health_changes_;
  std::map<std::tuple<std::string, Verb, rpc::StatusCode>, Histogram> call_times_;
  std::list<Instance> instances_;  // The newest first.
};

}  // namespace podloop::dra
