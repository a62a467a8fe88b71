#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/cluster/client/list_watch.h"
#include "agent/loop/interfaces/pod_sink.h"
#include "base/broadcast.h"

namespace podloop {

inline constexpr std::string_view kMirrorAnnotation = "kubernetes.io/config.mirror";

// What the API server holds of a pod that is bound to this node.
struct ServerPod {
  PodUid uid;
  std::string path;
  bool deleting = false;
  PodStatus status;
  uint64_t status_version = 0;
  std::optional<PodUid> mirror_of;
  // The rest is not set for a mirror, which is never run.
  PodPtr pod;
  uint64_t fingerprint = 0;  // Of all that the sync loop acts on.
};

// The order in which pods are admitted, which matters when not all of them fit.
std::vector<PodPtr> OldestFirst(std::vector<PodPtr> pods);

// Lists and watches this node's pods, and feeds them to the sink. Pods are named "<namespace>/<name>".
class PodSource final : private WatchHandler {
 public:
  PodSource(ApiServer& api, std::string node_name, PodSink& sink)
      : api_(api), node_name_(std::move(node_name)), sink_(sink) {}

  // Only the first call counts.
  void Start();
  // Takes the status from the answer to a patch, which usually arrives before the watch shows it.
  void TakeStatus(JsonView object);
  // Deletes the object at once, unless the name has passed to another pod.
  Task<Status> Delete(const ServerPod& pod);

  bool listed() const { return listed_; }
  const ServerPod* Find(const std::string& name) const;
  const std::map<std::string, ServerPod>& pods() const { return pods_; }
  // Not called for the echo of a status that TakeStatus() has taken.
  [[nodiscard]] Subscription OnChange(std::function<void(const std::string& name)> listener) {
    return changes_.Subscribe(std::move(listener));
  }
  [[nodiscard]] Subscription OnList(std::function<void()> listener) { return lists_.Subscribe(std::move(listener)); }

 private:
  void BeginList() override { listing_.clear(); }
  void Listed(JsonView object) override;
  void EndList() override;
  void Changed(JsonView object) override;
  void Deleted(JsonView object) override;
  std::optional<ServerPod> Read(JsonView object) const;

  ApiServer& api_;
  std::string node_name_;
  PodSink& sink_;
  std::map<std::string, ServerPod> pods_;
  std::map<std::string, ServerPod> listing_;
  bool listed_ = false;
  Broadcast<const std::string&> changes_;
  Broadcast<> lists_;
  TaskGroup tasks_;
};

}  // namespace podloop
