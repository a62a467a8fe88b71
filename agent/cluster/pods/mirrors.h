#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "agent/cluster/client/write_queue.h"
#include "agent/cluster/pods/pod_source.h"
#include "agent/loop/interfaces/pod_directory.h"
#include "status/status_manager.h"

namespace podloop {

// The object that shows a static pod to the cluster. References to ConfigMaps, Secrets and accounts are left out:
// they name local files, and NodeRestriction refuses a mirror that has any.
json::object MirrorOf(const Pod& pod, std::string_view node_name, std::string_view node_uid);

// Keeps one mirror pod for each static pod. It never touches containers.
class Mirrors {
 public:
  Mirrors(ApiServer& api, std::string node_name, PodSource& source, StatusManager& statuses,
          const PodDirectory& directory);

  // Mirrors belong to the Node, so none is made while `uid` is empty.
  void SetNodeUid(const std::string& uid);

 private:
  void OnStatus(const PodUid& uid);
  void ConsiderAll();
  Task<Status> Write(std::string name);
  Task<Status> Create(std::string name, PodUid uid);
  bool IsOutdated(const std::string& name, const ServerPod& mirror);
  bool MayStillTurnUp(const PodUid& uid) const;

  ApiServer& api_;
  std::string node_name_;
  std::string node_uid_;
  PodSource& source_;
  const StatusManager& statuses_;
  const PodDirectory& directory_;
  TimePoint started_at_;
  std::map<PodUid, std::string> names_;
  std::map<std::string, std::vector<PodUid>> versions_;  // Oldest first: during an edit a name has two pods.
  std::set<std::string> unseen_;                         // Created, and not yet shown by the watch.
  std::vector<Subscription> subscriptions_;
  Timer recheck_;
  WriteQueue queue_;
};

}  // namespace podloop
