#pragma once

#include "agent/services/services.h"
#include "test/support/nft/nft_script.h"

namespace podloop {

// A network whose nftables keep the chain and the comment of each rule. Like a kernel, it outlasts the agent.
class SimKernel final : public services::Network {
 public:
  explicit SimKernel(Loop& loop) : loop_(loop) {}

  Task<Result<CommandExit>> Nft(Command command) {
    co_await Sleep(loop_, 10ms);
    if (nft_fails) co_return CommandExit{.status = 1, .errors = "no such kernel module"};
    services::LoadScript(command.input, rules_);
    changes_.Send();
    co_return CommandExit{};
  }
  void Reboot() { rules_.clear(); }
  // The pods' addresses that get traffic.
  std::set<std::string> Backends() const {
    std::set<std::string> addresses;
    for (const services::Delivery& delivery : services::ReadTable(rules_).deliveries) {
      addresses.insert(delivery.backend.address.Text());
    }
    return addresses;
  }

  std::vector<services::MachineRoute> Routes() const override { return {}; }
  bool HasRouteTo(services::Ipv4 /*address*/) const override { return true; }
  bool IsOwn(services::Ipv4 /*address*/) const override { return false; }
  std::vector<services::ListeningPort> Listeners() const override { return {}; }
  bool HasNft() const override { return true; }
  Result<std::vector<services::KernelRule>> RulesAtStart() const override { return rules_; }
  Task<Result<std::vector<services::KernelRule>>> Rules() override { co_return rules_; }
  Result<Subscription> WatchRules(std::function<void()> on_change) override {
    return changes_.Subscribe(std::move(on_change));
  }
  Task<Status> ForgetFlows(std::function<bool(const services::Flow&)> /*is_stale*/) override { co_return Status(); }
  Task<Status> AllowHairpin(std::vector<std::string> /*interfaces*/) override { co_return Status(); }

  bool nft_fails = false;

 private:
  Loop& loop_;
  std::vector<services::KernelRule> rules_;
  Broadcast<> changes_;
};

}  // namespace podloop
