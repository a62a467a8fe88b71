#include "agent/pod/start_turnstiles.h"

#include "runtime/groups/placement.h"

namespace podloop {
namespace {

constexpr Duration kPatience = 2s;

struct PassesInGroup {
  Turnstile::Pass of_node;
  std::shared_ptr<Turnstile> shim;
  Turnstile::Pass of_shim{};
};

}  // namespace

StartTurnstiles::StartTurnstiles(Loop& loop)
    : loop_(loop), sandboxes_(loop, kWidth, kPatience), containers_(loop, kWidth, kPatience) {}

Task<Turnstile::Pass> StartTurnstiles::EnterForContainer(std::string group) {
  Turnstile::Pass of_node = co_await containers_.Enter();
  if (group.empty()) co_return of_node;
  // Last, or the shim's patience would run out on passes that only queue for the node.
  const auto passes = std::make_shared<PassesInGroup>(PassesInGroup{std::move(of_node), TurnstileOf(group)});
  passes->of_shim = co_await passes->shim->Enter();
  co_return passes;
}

std::shared_ptr<Turnstile> StartTurnstiles::TurnstileOf(const std::string& group) {
  std::erase_if(shims_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Turnstile> turnstile = shims_[group].lock();
  if (!turnstile) shims_[group] = turnstile = std::make_shared<Turnstile>(loop_, kMostStartsInShim, kPatience);
  return turnstile;
}

}  // namespace podloop
