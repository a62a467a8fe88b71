#pragma once

// The text that nft is given, and what can be read back from the rules that it made. Pure.

#include <map>
#include <span>

#include "agent/services/forwarding.h"

namespace podloop::services {

inline constexpr std::string_view kTableName = "podloop";

// Rules carry comments, by which an agent knows what an earlier one has left.
struct TableState {
  bool exists = false;
  uint64_t stamp = 0;  // Of the rules' text.
  size_t rules = 0;
  size_t port_chains = 0;
  std::vector<Delivery> deliveries{};
  std::map<std::string, uint64_t> chain_stamps{};  // Known only of a table that this agent has written.

  bool Matches(const TableState& other) const { return stamp == other.stamp && rules == other.rules; }
};

struct KernelRule {
  std::string chain;
  std::string comment;
};
TableState ReadTable(std::span<const KernelRule> rules);

struct ChainText {
  std::string name;
  std::string rules;
  std::string hook{};
};
struct TableText {
  std::string sets;
  std::vector<ChainText> chains;  // None if there is nothing to forward.
  TableState state;               // Once the kernel has it.
};
TableText WriteTable(const Forwarding& forwarding);

// One transaction that keeps the hooks, so that no packet slips between an old one and a new one, and the clients'
// affinities. It leaves out the chains that are known to be right.
std::string UpdateScript(const TableText& table, const TableState& before);
// One that works whatever the table holds.
std::string ResetScript(const TableText& table);

}  // namespace podloop::services
