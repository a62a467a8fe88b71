#pragma once

// Grows a volume's file system once the cluster has grown its disk.

#include "agent/cluster/client/api_server.h"
#include "agent/plugins/csi/use.h"
#include "api/event.h"

namespace podloop::csi {

struct Growth {
  Quantity size;
  // Whether the claim is waiting for this. A volume that many nodes mount is grown on each, and the first one reports.
  bool reports = true;
  // Whether the cluster's resizer keeps allocatedResourceStatuses, as those from before 1.32 need not.
  bool has_state = true;
  bool operator==(const Growth&) const = default;
};

// `known` is the size that this node last saw the volume at, or zero. Pure.
std::optional<Growth> GrowthDue(JsonView claim, JsonView volume, Quantity known);
// Patches of the claim's status. Pure.
json::object GrownPatch(JsonView claim, const Growth& growth);
json::object FailedGrowthPatch(JsonView claim, const Growth& growth, const rpc::Failure& failure, WallTime now);

// One volume's expansions on this node.
class Expansion {
 public:
  Expansion(ApiServer& api, Recorder& recorder, const Layout& layout, const std::string& node_name)
      : api_(api), recorder_(recorder), layout_(layout), node_name_(node_name) {}

  // Does nothing unless growth is due. A failure is an Event, and holds up no pod. `in_use`: the pod has been running.
  Task<> GrowIfDue(DriverPtr driver, UsePtr use, Terms terms, bool in_use);

 private:
  Task<Status> Grow(DriverPtr driver, UsePtr use, Terms terms, json::value claim, Growth growth);
  Task<> Announce(UsePtr use, json::value claim, Event event);

  ApiServer& api_;
  Recorder& recorder_;
  const Layout& layout_;
  const std::string& node_name_;
  Quantity known_;
  bool refused_in_use_ = false;  // It waits for the next mount.
  LastFailure failure_;
};

}  // namespace podloop::csi
