#pragma once

// The text that nft is given, and what can be read back from the rules that it made. Pure.

#include <span>

#include "agent/services/forwarding.h"

namespace podloop::services {

inline constexpr std::string_view kTableName = "podloop";

// Rules carry comments, by which an agent knows what an earlier one has left.
struct TableState {
  bool exists = false;
  uint64_t stamp = 0;  // Of the rules' text.
  size_t port_chains = 0;
  std::vector<Delivery> deliveries{};
};

struct KernelRule {
  std::string chain;
  std::string comment;
};
TableState ReadTable(std::span<const KernelRule> rules);

struct TableText {
  std::string block;  // Empty if there is nothing to forward.
  TableState state;   // Once the kernel has it.
};
TableText WriteTable(const Forwarding& forwarding);

// One transaction that keeps the hooks, so that no packet slips between an old one and a new one, and the clients'
// affinities.
std::string UpdateScript(const TableText& table, const TableState& before);
// One that works whatever the table holds.
std::string ResetScript(const TableText& table);

}  // namespace podloop::services
