#pragma once

#include <string>

#include "agent/cluster/client/write_queue.h"
#include "agent/cluster/pods/pod_source.h"
#include "status/status_manager.h"

namespace podloop {

// Keeps each pod's status at the API server equal to the node's, whichever side moved, and removes a deleted pod's
// object once nothing is left of it here. It queues names, not statuses, so an outage costs no memory.
class StatusWriter {
 public:
  StatusWriter(ApiServer& api, PodSource& source, StatusManager& statuses);

  size_t backlog() const { return queue_.size(); }

 private:
  void Consider(const std::string& name);
  const StatusManager::Entry* LocalOf(const std::string& name) const;
  Task<Status> Write(std::string name);
  Task<Status> Patch(std::string name);
  Task<Status> DeleteIfFinished(std::string name);

  ApiServer& api_;
  PodSource& source_;
  const StatusManager& statuses_;
  std::vector<Subscription> subscriptions_;
  // Before Kubernetes 1.36 allocatedResourcesStatus needs a feature gate, and would be sent again without end.
  bool server_drops_health_ = false;
  WriteQueue queue_;
};

}  // namespace podloop
