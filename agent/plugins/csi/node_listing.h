#pragma once

#include <map>
#include <optional>

#include "agent/cluster/client/write_queue.h"
#include "agent/cluster/node/node_watch.h"

namespace podloop::csi {

// What a driver says of this node.
struct NodeInfo {
  std::string node_id;
  int64_t max_volumes = 0;  // 0 for no limit.
  StringMap topology;
  bool operator==(const NodeInfo&) const = default;
};

// The patch that lists the driver on the Node, or with no `info` takes it off. Empty if there is nothing to change.
// kInvalid if a topology label has another value. Pure.
Result<json::object> NodePatchFor(JsonView node, const std::string& driver, const std::optional<NodeInfo>& info);

// Keeps the CSINode in being, and lists the registered drivers there and in the Node's annotation and labels. Drivers
// that have not been heard of since the agent started are left as they are, since they may be about to register.
class NodeListing {
 public:
  NodeListing(ApiServer& api, NodeWatch& node, std::string node_name);

  // With no `info` the driver is taken off. It is tried until it succeeds.
  void Set(const std::string& driver, std::optional<NodeInfo> info);
  // Waits a while for that. It fails only if the server refuses: an outage must not keep a driver from registering.
  Task<Status> AwaitVerdict(std::string driver);

 private:
  struct Entry {
    std::optional<NodeInfo> info;
    std::optional<Status> verdict;
  };

  void FollowNode();
  Task<Status> Write(std::string driver);
  Task<Status> WriteNode(std::string driver, std::optional<NodeInfo> info);
  Task<Status> WriteCsiNode(std::string driver, std::optional<NodeInfo> info);
  Task<ApiServer::Answer> EnsureCsiNode();

  ApiServer& api_;
  NodeWatch& node_;
  std::string node_name_;
  std::string node_uid_;
  std::map<std::string, Entry> entries_;
  Condition judged_;
  WriteQueue queue_;  // By driver. The empty name stands for the CSINode alone.
  Subscription node_changes_;
};

}  // namespace podloop::csi
