#pragma once

#include <string>

#include "agent/cluster/client/list_watch.h"
#include "api/node.h"
#include "base/broadcast.h"
#include "base/loop/checkpoints.h"

namespace podloop {

// Follows this node's Node object, and copies its labels, taints and extended resources into the facts.
// Its addresses too, if the facts say that a cloud controller sets them.
class NodeWatch {
 public:
  static constexpr CheckpointKind kKind{"cluster-node", 1};

  // With `offline_copy` those three are kept on disk too, so that the local copy's pods are admitted as before.
  NodeWatch(ApiServer& api, NodeFacts& facts, Checkpoints* offline_copy);

  // Takes the answer to a write, unless the watch has shown something newer.
  void TakeAnswer(JsonView object);

  bool heard() const { return heard_; }
  // Empty if there is no such Node.
  JsonView object() const { return object_; }
  std::string uid() const { return object()["metadata"]["uid"].String(); }
  [[nodiscard]] Subscription OnChange(std::function<void()> listener) {
    return changes_.Subscribe(std::move(listener));
  }

 private:
  void Take(JsonView object);
  void Apply(json::value placement);

  NodeFacts& facts_;
  Checkpoints* offline_copy_;
  bool heard_ = false;
  json::value object_;
  json::value placement_;
  Broadcast<> changes_;
  SingleObject handler_;
  TaskGroup tasks_;
};

}  // namespace podloop
