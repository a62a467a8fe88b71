#pragma once

#include <ranges>

#include "agent/apps/interfaces/claim_store.h"
#include "base/loop/async.h"

namespace podloop {

// Claims in memory. Like a disk, it outlasts the agent.
class MemoryClaims final : public ClaimStore {
 public:
  explicit MemoryClaims(Loop& loop) : loop_(loop) {}

  Task<Result<std::string>> OwnerOf(std::string ns, std::string name) override {
    const auto found = claims.find(ns + "/" + name);
    if (found == claims.end()) co_return Error{"there is no such claim", Code::kNotFound};
    co_return found->second.app;
  }
  Task<Status> Provide(std::string app, ClaimSpec claim) override {
    co_await Sleep(loop_, latency);
    claims[claim.ns + "/" + claim.name] = {.claim = claim, .app = app};
    co_return {};
  }
  Task<Result<BoundVolume>> Bind(PodPtr pod, ClaimVolume claim) override {
    if (!claims.contains(pod->ns + "/" + claim.claim_name)) co_return Error{"there is no such claim"};
    co_return BoundVolume();
  }
  Task<Result<std::vector<ClaimReport>>> List() override {
    const auto reports = std::views::values(claims);
    co_return std::vector(reports.begin(), reports.end());
  }
  Task<Status> Remove(std::string ns, std::string name) override {
    co_await Sleep(loop_, latency);
    if (on_remove) on_remove(ns + "/" + name);
    claims.erase(ns + "/" + name);
    co_return {};
  }

  std::map<std::string, ClaimReport> claims;  // By namespace/name.
  Duration latency = 5ms;
  std::function<void(const std::string& claim)> on_remove;

 private:
  Loop& loop_;
};

}  // namespace podloop
