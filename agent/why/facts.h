#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/cluster/cluster.h"
#include "agent/releases/report.h"
#include "agent/sources/report.h"
#include "api/event.h"
#include "probes/probe_manager.h"
#include "runtime/tracked_runtime.h"

namespace podloop::debug {

struct TimelineEntry {
  WallTime at;  // Of the last repeat.
  WallTime first_at;
  uint32_t count = 1;
  Event event;
};

// A running container whose image name has since been given to another image.
struct MovedTag {
  std::string container;
  std::string image;
  std::string running_id;
  std::string current_id;
};

// What is known of the node as a whole at one moment.
struct NodeState {
  TimePoint now;
  WallTime wall;
  RuntimeHealth runtime;
  std::vector<SourceReport> sources;
  std::optional<ClusterState> cluster;
  std::vector<Leftover> leftovers;
  std::vector<std::string> pod_names;     // As namespace/name, without the node suffix.
  std::vector<std::string> leaving_pods;  // Those of them that are stopping or being removed.
  bool shutting_down = false;
  std::vector<std::string> apps;
};

// Everything that bears on one name, whether or not a pod has it. Its pointers last until the loop next turns.
struct Facts {
  const NodeState& node;
  std::string ns = "default";
  std::string name{};                // Without the node suffix.
  bool for_root = false;             // Commands from the manifest may be quoted.
  std::optional<PodView> view{};     // The wanted version, or else the one that is being removed.
  std::optional<PodView> earlier{};  // A version that is still stopping, ahead of the wanted one.
  std::optional<ReleaseReport> release{};
  int app_revision = 0;                    // 0 unless its app still knows the pod.
  std::vector<const FileReport*> files{};  // Those that name the pod or did in their last good version.
  std::vector<ProbeReport> probes{};
  std::vector<CallInFlight> calls{};  // Oldest first.
  std::vector<TimelineEntry> timeline{};
  std::vector<std::string>
      provider_waits{};  // Each names an image and the credential provider that its pull waits for.

  // These take a look at the disk or the runtime, so lists go without them.
  std::vector<MovedTag> moved_tags{};
  std::vector<ExitEvidence> evidence{};  // Newest first.
  StringMap last_words{};                // By container: the end of the log of its last instance to have ended.
};

}  // namespace podloop::debug
