#include "runtime/groups/placement.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/pod_facts.h"
#include "api/restart_policy.h"
#include "api/schema/annotations.h"
#include "base/text.h"

namespace podloop {
namespace {

// containerd's older way to ask for another handler.
constexpr std::string_view kUntrustedAnnotation = "io.kubernetes.cri.untrusted-workload";

bool AsksFor(const Pod& pod, std::string_view annotation) {
  const auto found = pod.annotations.find(annotation);
  return found != pod.annotations.end() && found->second != "false";
}

struct GroupTally {
  size_t size = 0;
  size_t starts = 0;
  bool has_replica = false;
  bool has_starting = false;
  bool has_overdue = false;
  SandboxId witness;
};

}  // namespace

bool MayShareShim(const Pod& pod) {
  const auto starts_again = [&](const Container& container) {
    return container.role == ContainerRole::kEphemeral || PolicyOf(pod.spec, container) != RestartPolicy::kNever;
  };
  return RunsOnlyServers(pod.spec) && std::ranges::all_of(pod.spec.containers, starts_again) &&
         PriorityOf(pod) < kSystemPriority && pod.spec.runtime_class.empty() && !AsksFor(pod, kOwnShimAnnotation) &&
         !AsksFor(pod, kUntrustedAnnotation);
}

std::string WorkloadKeyOf(const Pod& pod) {
  const Result<json::value> metadata = ParseJson("{" + pod.metadata_json + "}");
  if (!metadata) return "";
  for (const JsonView owner : JsonView(*metadata)["ownerReferences"].Items()) {
    if (!owner["controller"].Bool() || owner["kind"].Text() == "Node") continue;
    std::string_view name = owner["name"].Text();
    // A Deployment has a ReplicaSet for each version, and names it by both.
    const auto version = pod.labels.find("pod-template-hash");
    if (version != pod.labels.end() && name.ends_with("-" + version->second))
      name.remove_suffix(version->second.size() + 1);
    return fmt::format("{:016x}", Fingerprint(fmt::format("{}/{}", owner["kind"].Text(), name)));
  }
  return "";
}

Placement PlaceInGroup(const Seat& newcomer, std::span<const GroupMember> members, const std::set<std::string>& avoided,
                       size_t behind) {
  std::map<std::string, GroupTally> groups;
  for (const GroupMember& member : members) {
    if (member.seat.ns != newcomer.ns || avoided.contains(member.seat.group)) continue;
    GroupTally& group = groups[member.seat.group];
    ++group.size;
    if (member.sandbox.empty() && !member.overdue) ++group.starts;
    group.has_replica |= !newcomer.workload.empty() && member.seat.workload == newcomer.workload;
    group.has_starting |= member.state == GroupMember::State::kStarting;
    group.has_overdue |= member.overdue;
    if (member.state == GroupMember::State::kReady) group.witness = member.sandbox;
  }
  Placement best;
  std::pair<bool, size_t> best_rank;
  size_t room_in_busy_groups = 0;
  for (const auto& [name, group] : groups) {
    const bool established = !group.witness.empty();
    if (group.size >= kMostPodsInGroup || group.has_replica || (!established && !group.has_starting)) continue;
    if (group.starts >= kMostStartsInShim) {
      room_in_busy_groups += kMostPodsInGroup - group.size;
    } else if (const std::pair rank(established, group.size); rank > best_rank) {
      best_rank = rank;
      best = {established ? Placement::Verb::kJoin : Placement::Verb::kWait, name, group.witness};
    }
  }
  const bool founder_hangs = best.verb == Placement::Verb::kWait && groups.at(best.group).has_overdue;
  return (best.group.empty() || founder_hangs) && room_in_busy_groups > behind ? Placement{Placement::Verb::kBusy}
                                                                               : best;
}

}  // namespace podloop
