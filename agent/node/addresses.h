#pragma once

#include <functional>

#include "agent/node/network_view.h"
#include "api/node.h"
#include "api/settings.h"
#include "base/loop/async.h"

namespace podloop {

// Keeps NodeFacts::ips and NodeFacts::stand_in_ip true, from its construction on.
class NodeAddresses {
 public:
  struct Hooks {
    std::function<void()> on_new_addresses;
    std::function<void()> on_new_hosts_file;
    std::function<NetworkView()> view = ViewNetwork;  // It is called off the loop too.
  };

  NodeAddresses(Loop& loop, NodeFacts& node, const NodeSettings& settings, Hooks hooks);

  // The machine's network may have changed. Many calls cause one look.
  void LookSoon();
  // NodeFacts::cloud_addresses may have changed.
  void NodeObjectChanged();

 private:
  Task<> Look();
  bool Apply(const NetworkView& network);

  Loop& loop_;
  NodeFacts& node_;
  std::vector<std::string> wanted_;
  Hooks hooks_;
  std::optional<std::vector<NodeAddress>> cloud_addresses_;
  uint64_t hosts_fingerprint_ = 0;
  bool stale_ = false;
  TaskGroup looking_;
};

}  // namespace podloop
