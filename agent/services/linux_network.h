#pragma once

#include "agent/services/network.h"
#include "base/loop/uv_loop.h"

namespace podloop::services {

// It holds nothing between calls.
class LinuxNetwork final : public Network {
 public:
  explicit LinuxNetwork(UvLoop& loop) : loop_(loop) {}

  std::vector<MachineRoute> Routes() const override;
  bool HasRouteTo(Ipv4 address) const override;
  bool IsOwn(Ipv4 address) const override;
  std::vector<ListeningPort> Listeners() const override;
  bool HasNft() const override;
  Result<std::vector<KernelRule>> RulesAtStart() const override;
  Task<Result<std::vector<KernelRule>>> Rules() override;
  Result<Subscription> WatchRules(std::function<void()> on_change) override;
  Task<Status> ForgetFlows(std::function<bool(const Flow&)> is_stale) override;
  Task<Status> AllowHairpin(std::vector<std::string> interfaces) override;

 private:
  UvLoop& loop_;
};

}  // namespace podloop::services
