#pragma once

// What the kernel is to forward. It holds only numbers, so no text of a user's can reach a rule.

#include <set>
#include <vector>

#include "agent/services/ipv4.h"
#include "api/pod.h"
#include "base/text.h"

namespace podloop::services {

using PodKey = uint64_t;
inline PodKey KeyOf(const PodUid& uid) { return Fingerprint(uid.value); }

// In lower case, as nft has it.
inline std::string_view ProtocolWord(Protocol protocol) {
  return protocol == Protocol::kTcp ? "tcp" : protocol == Protocol::kUdp ? "udp" : "sctp";
}

// A stable address and one of its ports.
struct Front {
  Ipv4 address;
  Protocol protocol = Protocol::kTcp;
  int port = 0;  // 0: all ports and protocols, for a local pod name.
  auto operator<=>(const Front&) const = default;
};

struct Backend {
  PodKey pod = 0;
  Ipv4 address;
  int port = 0;
  auto operator<=>(const Backend&) const = default;
};

// A way in from outside: a node port, a LoadBalancer's port or one of externalIPs.
struct Door {
  std::optional<Ipv4> address;  // Nothing: each address of the machine, but for loopback.
  int port = 0;
  bool operator==(const Door&) const = default;
};

struct Forward {
  Front front;
  std::vector<Backend> backends{};  // Sorted. With none, callers are refused.
  std::vector<Door> doors{};
  std::optional<std::vector<Ipv4Range>> sources{};  // Who may use the doors on the machine's addresses. Nothing: all.
  Seconds affinity{};
  bool operator==(const Forward&) const = default;
};

struct Forwarding {
  std::vector<Forward> forwards;
  std::vector<Ipv4Range> pod_networks{};  // Where backends have neighbours that they answer directly.
  bool operator==(const Forwarding&) const = default;
};

// One rule in the kernel that sends traffic to a pod.
struct Delivery {
  Front front;
  Backend backend;
  bool operator==(const Delivery&) const = default;
};

// A UDP flow that the kernel tracks.
struct Flow {
  Ipv4 called;
  int called_port = 0;
  bool to_machine = false;  // `called` is one of the machine's addresses.
  Ipv4 answering;
  int answering_port = 0;
};

// Those that UDP can use.
std::vector<Forward> UdpForwards(const Forwarding& forwarding);
// The kernel keeps a flow on the way that its first packet took. This says whether that way is wrong by now.
bool IsStale(const Flow& flow, const std::vector<Forward>& before, const std::vector<Forward>& now);

}  // namespace podloop::services
