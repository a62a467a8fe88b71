#include "agent/services/rule_text.h"

#include <fmt/core.h>

#include <algorithm>

namespace podloop::services {
namespace {

constexpr std::string_view kPortChain = "port";

// Whether a client was sent to a backend lately. A key cannot hold a constant, so a draw from one number stands for it.
constexpr std::string_view kAffinitySet =
    "set affinity { typeof ip saddr . numgen random mod 1; flags dynamic, timeout; size 65536; }\n";

std::string DeliveryComment(const Front& front, const Backend& backend) {
  return fmt::format("comment \"pod {} {} {} {} {} {}\"", backend.pod, front.address.Text(),
                     ProtocolWord(front.protocol), front.port, backend.address.Text(), backend.port);
}

std::optional<Delivery> ParseDelivery(const std::vector<std::string_view>& words) {
  if (words.size() != 7 || words[0] != "pod") return std::nullopt;
  const auto pod = ParseNumber<PodKey>(words[1]);
  const auto front = Ipv4::Parse(words[2]);
  const auto front_port = ParseNumber<uint16_t>(words[4]);
  const auto address = Ipv4::Parse(words[5]);
  const auto port = ParseNumber<uint16_t>(words[6]);
  if (!pod || !front || !front_port || !address || !port) return std::nullopt;
  for (const Protocol protocol : {Protocol::kTcp, Protocol::kUdp, Protocol::kSctp}) {
    if (words[3] == ProtocolWord(protocol)) return Delivery{{*front, protocol, *front_port}, {*pod, *address, *port}};
  }
  return std::nullopt;
}

// Plain rules, as a rule changes in one step and a map's elements do not.
std::string BackendRules(const Forward& forward) {
  if (forward.backends.empty()) return "goto refuse\n";
  std::string returning;  // For a client with an affinity.
  std::string noting;     // For one that gets one now.
  std::string drawing;    // For all others, and when the set is full.
  for (size_t left = forward.backends.size(); const Backend& backend : forward.backends) {
    const std::string send = fmt::format("meta l4proto {} dnat to {}:{}", ProtocolWord(forward.front.protocol),
                                         backend.address.Text(), backend.port);
    const std::string comment = DeliveryComment(forward.front, backend);
    const std::string draw = left > 1 ? fmt::format("numgen random mod {} 0 ", left) : "";
    --left;
    drawing += fmt::format("{}{} {}\n", draw, send, comment);
    if (forward.affinity == 0s) continue;
    const std::string client = fmt::format("ip saddr . numgen random mod 1 offset {}", Fingerprint(comment) >> 33);
    const std::string note = fmt::format("update @affinity {{ {} timeout {}s }}", client, forward.affinity.count());
    returning += fmt::format("{} @affinity {} {}\n", client, note, send);
    noting += fmt::format("{}{} {}\n", draw, note, send);
  }
  return returning + noting + drawing;
}

std::string DoorRules(const Forward& forward, const Door& door, std::string_view chain) {
  const std::string match = fmt::format("{} dport {}", ProtocolWord(forward.front.protocol), door.port);
  if (door.address) return fmt::format("ip daddr {} {} goto {}\n", door.address->Text(), match, chain);
  if (!forward.sources) return fmt::format("{} goto {}\n", match, chain);
  std::string rules;
  for (const Ipv4Range& range : *forward.sources) {
    rules += fmt::format("{} ip saddr {} goto {}\n", match, range.Text(), chain);
  }
  return rules + match + " drop\n";
}

// An answer must come back through the machine to get the stable address again. It does not from a pod to itself, nor
// to a neighbour, unless br_netfilter shows us bridged packets, which have no input interface here.
std::string MasqueradeRules(const Forwarding& forwarding, const std::vector<Delivery>& deliveries) {
  std::set<Ipv4> addresses;
  for (const Delivery& delivery : deliveries) addresses.insert(delivery.backend.address);
  std::vector<std::string> pairs;
  pairs.reserve(addresses.size());
  for (const Ipv4 address : addresses) pairs.push_back(fmt::format("{0} . {0}", address.Text()));
  std::string rules;
  if (!pairs.empty())
    rules = fmt::format("ct status dnat ip saddr . ip daddr {{ {} }} masquerade\n", Join(pairs, ", "));
  for (const Ipv4Range& network : forwarding.pod_networks) {
    rules += fmt::format("ct status dnat meta iif != 0 ip saddr {0} ip daddr {0} masquerade\n", network.Text());
  }
  return rules;
}

std::string Chain(std::string_view name, std::string_view rules) {
  return fmt::format("chain {} {{\n{}}}\n", name, rules);
}

// Just after iptables' chains, so that a host port keeps its traffic.
std::string HookChain(std::string_view hook, int priority, std::string_view rules) {
  return Chain(hook, fmt::format("type nat hook {} priority {}; policy accept;\n{}", hook, priority, rules));
}

}  // namespace

TableState ReadTable(std::span<const KernelRule> rules) {
  TableState state{.exists = !rules.empty()};
  for (const KernelRule& rule : rules) {
    const std::vector<std::string_view> words = Words(rule.comment);
    if (words.size() == 2 && words[0] == "stamp") state.stamp = ParseNumber<uint64_t>(words[1]).value_or(0);
    if (const std::optional<Delivery> delivery = ParseDelivery(words)) state.deliveries.push_back(*delivery);
    if (!rule.chain.starts_with(kPortChain)) continue;
    if (const auto number = ParseNumber<uint16_t>(std::string_view(rule.chain).substr(kPortChain.size()))) {
      state.port_chains = std::max<size_t>(state.port_chains, *number + 1);
    }
  }
  return state;
}

TableText WriteTable(const Forwarding& forwarding) {
  if (forwarding.forwards.empty()) return {};
  TableState state{.exists = true};
  std::string chains;
  std::string by_address;
  std::string on_machine;
  std::set<Ipv4> addresses;
  for (const Forward& forward : forwarding.forwards) {
    const Front& front = forward.front;
    addresses.insert(front.address);
    for (const Backend& backend : forward.backends) state.deliveries.push_back({front, backend});
    if (front.port == 0) {
      for (const Backend& backend : forward.backends) {
        by_address += fmt::format("ip daddr {} dnat to {} {}\n", front.address.Text(), backend.address.Text(),
                                  DeliveryComment(front, backend));
      }
      continue;
    }
    const std::string chain = fmt::format("{}{}", kPortChain, state.port_chains++);
    chains += Chain(chain, BackendRules(forward));
    by_address += DoorRules(forward, {front.address, front.port}, chain);
    for (const Door& door : forward.doors) (door.address ? by_address : on_machine) += DoorRules(forward, door, chain);
  }
  for (const Ipv4 address : addresses) by_address += fmt::format("ip daddr {} goto refuse\n", address.Text());
  if (!on_machine.empty()) by_address += "ip daddr != 127.0.0.0/8 fib daddr type local goto machine\n";

  const bool remembers = std::ranges::any_of(forwarding.forwards, [](const Forward& f) { return f.affinity > 0s; });
  const std::string body = std::string(remembers ? kAffinitySet : "") +
                           Chain("refuse", "meta l4proto tcp reject with tcp reset\nreject\n") + chains +
                           Chain("machine", on_machine) + Chain("services", by_address) +
                           HookChain("output", -90, "jump services\n") +
                           HookChain("postrouting", 110, MasqueradeRules(forwarding, state.deliveries));
  state.stamp = Fingerprint(body);
  const std::string entry =
      HookChain("prerouting", -90, fmt::format("jump services comment \"stamp {}\"\n", state.stamp));
  return {fmt::format("table ip {} {{\n{}{}}}\n", kTableName, body, entry), std::move(state)};
}

// The block comes last, so a text that the agent's death cuts short does not parse.
std::string UpdateScript(const TableText& table, const TableState& before) {
  if (table.block.empty()) return ResetScript(table);
  std::string script = fmt::format("add table ip {0}\nflush table ip {0}\n", kTableName);
  for (size_t number = table.state.port_chains; number < before.port_chains; ++number) {
    script += fmt::format("delete chain ip {} {}{}\n", kTableName, kPortChain, number);
  }
  return script + table.block;
}

std::string ResetScript(const TableText& table) {
  return fmt::format("add table ip {0}\ndelete table ip {0}\n{1}", kTableName, table.block);
}

}  // namespace podloop::services
