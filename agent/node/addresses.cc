#include "agent/node/addresses.h"

#include "agent/node/address_choice.h"
#include "base/log.h"
#include "base/text.h"

namespace podloop {
namespace {

// A short rest, so that probes leave a lost address at once; in proportion, since some nodes have thousands.
constexpr int kRestPerLook = 4;
constexpr Duration kLongestRestAfterLook = 1s;

}  // namespace

NodeAddresses::NodeAddresses(Loop& loop, NodeFacts& node, const NodeSettings& settings, Hooks hooks)
    : loop_(loop), node_(node), wanted_(settings.ips), hooks_(std::move(hooks)) {
  const NetworkView network = hooks_.view();
  hosts_fingerprint_ = Fingerprint(network.hosts);
  if (!Apply(network) && node_.ips.empty()) log::Warn("the machine has no network address yet");
}

void NodeAddresses::LookSoon() {
  stale_ = true;
  if (looking_.empty()) looking_.Spawn(Look());
}

void NodeAddresses::NodeObjectChanged() {
  if (std::exchange(cloud_addresses_, node_.cloud_addresses) != node_.cloud_addresses) LookSoon();
}

Task<> NodeAddresses::Look() {
  while (std::exchange(stale_, false)) {
    const TimePoint began = loop_.Now();
    const NetworkView network = co_await Offload(loop_, hooks_.view);
    const Duration took = loop_.Now() - began;
    if (Apply(network)) hooks_.on_new_addresses();
    const uint64_t hosts = Fingerprint(network.hosts);
    if (std::exchange(hosts_fingerprint_, hosts) != hosts) hooks_.on_new_hosts_file();
    if (stale_) co_await Sleep(loop_, std::min(kRestPerLook * took, kLongestRestAfterLook));
  }
}

// Whether anything has changed.
bool NodeAddresses::Apply(const NetworkView& network) {
  SettledAddresses settled = SettleAddresses(wanted_, node_, network);
  if (settled == SettledAddresses{node_.ips, node_.stand_in_ip}) return false;
  if (settled.stand_in_ip.empty()) {
    log::Info("the node's address is {}", Join(settled.ips, ", "));
  } else {
    log::Warn("no network interface has the node's address {} at present, so host-network pods are reached at {}",
              settled.ips.front(), settled.stand_in_ip);
  }
  node_.ips = std::move(settled.ips);
  node_.stand_in_ip = std::move(settled.stand_in_ip);
  return true;
}

}  // namespace podloop
