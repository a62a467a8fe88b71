#pragma once

#include <functional>

#include "agent/services/rule_text.h"
#include "base/broadcast.h"
#include "base/loop/task.h"

namespace podloop::services {

// A route of the machine's, other than a default one.
struct MachineRoute {
  Ipv4Range range;
  std::string interface;
  bool on_link = true;  // It has no gateway.
};

struct ListeningPort {
  Protocol protocol = Protocol::kTcp;
  Ipv4 address;  // 0.0.0.0 for all.
  int port = 0;
};

// What Services need of the kernel, but for changing the rules.
class Network {
 public:
  virtual ~Network() = default;

  virtual std::vector<MachineRoute> Routes() const = 0;
  // Whether the machine's own programs can send to the address at all.
  virtual bool HasRouteTo(Ipv4 address) const = 0;
  virtual bool IsOwn(Ipv4 address) const = 0;
  virtual std::vector<ListeningPort> Listeners() const = 0;
  virtual bool HasNft() const = 0;

  // The rules of podloop's table. This one is for start-up.
  virtual Result<std::vector<KernelRule>> RulesAtStart() const = 0;
  virtual Task<Result<std::vector<KernelRule>>> Rules() = 0;
  // Calls back after any change to any table.
  virtual Result<Subscription> WatchRules(std::function<void()> on_change) = 0;
  // `is_stale` is called off the loop.
  virtual Task<Status> ForgetFlows(std::function<bool(const Flow&)> is_stale) = 0;
  // Lets each of the bridges send a packet back to the pod that it came from. Other interfaces are left alone.
  virtual Task<Status> AllowHairpin(std::vector<std::string> interfaces) = 0;
};

}  // namespace podloop::services
