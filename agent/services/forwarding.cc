#include "agent/services/forwarding.h"

#include <algorithm>

namespace podloop::services {
namespace {

bool Catches(const Forward& forward, const Flow& flow) {
  const Front& front = forward.front;
  if (flow.called == front.address) return front.port == 0 || front.port == flow.called_port;
  return std::ranges::any_of(forward.doors, [&](const Door& door) {
    return door.port == flow.called_port &&
           (door.address ? *door.address == flow.called : flow.to_machine && !flow.called.IsLoopback());
  });
}

}  // namespace

std::vector<Forward> UdpForwards(const Forwarding& forwarding) {
  std::vector<Forward> forwards;
  for (const Forward& forward : forwarding.forwards) {
    if (forward.front.port == 0 || forward.front.protocol == Protocol::kUdp) forwards.push_back(forward);
  }
  return forwards;
}

bool IsStale(const Flow& flow, const std::vector<Forward>& before, const std::vector<Forward>& now) {
  const auto catches = [&](const Forward& forward) { return Catches(forward, flow); };
  const auto forward = std::ranges::find_if(now, catches);
  if (forward == now.end()) return std::ranges::any_of(before, catches);
  return std::ranges::none_of(forward->backends, [&](const Backend& backend) {
    return backend.address == flow.answering && (backend.port == 0 || backend.port == flow.answering_port);
  });
}

}  // namespace podloop::services
