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
  // The kernel tracks connections only while some rule asks about them. Without this one, a table with no backend would
  // refuse nobody, and would cut the connections that its last pod still has.
  std::string rules = "ct status & dnat == 0 return\n";
  if (!pairs.empty()) rules += fmt::format("ip saddr . ip daddr {{ {} }} masquerade\n", Join(pairs, ", "));
  for (const Ipv4Range& network : forwarding.pod_networks) {
    rules += fmt::format("meta iif != 0 ip saddr {0} ip daddr {0} masquerade\n", network.Text());
  }
  return rules;
}

// Just after iptables' chains, so that a host port keeps its traffic.
ChainText HookChain(const std::string& hook, int priority, std::string rules) {
  return {hook, std::move(rules), fmt::format("type nat hook {} priority {}; policy accept;\n", hook, priority)};
}

void AddChain(TableText& table, ChainText chain) {
  const uint64_t stamp = Fingerprint(chain.hook + chain.rules);
  table.state.chain_stamps[chain.name] = stamp;
  table.state.stamp = Fingerprint(fmt::format("{} {} {}", table.state.stamp, chain.name, stamp));
  table.state.rules += std::ranges::count(chain.rules, '\n');
  table.chains.push_back(std::move(chain));
}

bool IsInPlace(const ChainText& chain, const TableText& table, const TableState& before) {
  const auto known = before.chain_stamps.find(chain.name);
  return known != before.chain_stamps.end() && known->second == table.state.chain_stamps.at(chain.name);
}

std::string TableBlock(const TableText& table, const TableState& before) {
  if (table.chains.empty()) return {};
  std::string block = fmt::format("table ip {} {{\n{}", kTableName, table.sets);
  for (const ChainText& chain : table.chains) {
    if (!IsInPlace(chain, table, before))
      block += fmt::format("chain {} {{\n{}{}}}\n", chain.name, chain.hook, chain.rules);
  }
  return block + "}\n";
}

}  // namespace

TableState ReadTable(std::span<const KernelRule> rules) {
  TableState state{.exists = !rules.empty(), .rules = rules.size()};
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
  TableText table{.state = {.exists = true}};
  TableState& state = table.state;
  AddChain(table, {"refuse", "meta l4proto tcp reject with tcp reset\nreject\n"});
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
    AddChain(table, {chain, BackendRules(forward)});
    if (forward.affinity > 0s) table.sets = kAffinitySet;
    by_address += DoorRules(forward, {front.address, front.port}, chain);
    for (const Door& door : forward.doors) (door.address ? by_address : on_machine) += DoorRules(forward, door, chain);
  }
  for (const Ipv4 address : addresses) by_address += fmt::format("ip daddr {} goto refuse\n", address.Text());
  if (!on_machine.empty()) by_address += "ip daddr != 127.0.0.0/8 fib daddr type local goto machine\n";

  AddChain(table, {"machine", std::move(on_machine)});
  AddChain(table, {"services", std::move(by_address)});
  AddChain(table, HookChain("output", -90, "jump services\n"));
  AddChain(table, HookChain("postrouting", 110, MasqueradeRules(forwarding, state.deliveries)));
  // The stamp is of all but the chain that bears it.
  const uint64_t stamp = state.stamp;
  AddChain(table, HookChain("prerouting", -90, fmt::format("jump services comment \"stamp {}\"\n", stamp)));
  state.stamp = stamp;
  return table;
}

// The block comes last, so a text that the agent's death cuts short does not parse.
std::string UpdateScript(const TableText& table, const TableState& before) {
  if (table.chains.empty()) return ResetScript(table);
  std::string script;
  if (before.chain_stamps.empty()) script = fmt::format("add table ip {0}\nflush table ip {0}\n", kTableName);
  for (const ChainText& chain : table.chains) {
    if (!before.chain_stamps.contains(chain.name) || IsInPlace(chain, table, before)) continue;
    script += fmt::format("flush chain ip {} {}\n", kTableName, chain.name);
  }
  for (size_t number = table.state.port_chains; number < before.port_chains; ++number) {
    script += fmt::format("delete chain ip {} {}{}\n", kTableName, kPortChain, number);
  }
  return script + TableBlock(table, before);
}

std::string ResetScript(const TableText& table) {
  return fmt::format("add table ip {0}\ndelete table ip {0}\n{1}", kTableName, TableBlock(table, {}));
}

}  // namespace podloop::services
