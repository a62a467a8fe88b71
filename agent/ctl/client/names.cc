#include "agent/ctl/client/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace podloop::ctl {
namespace {

struct KindSpelling {
  std::string_view kind;
  std::string_view short_name;
  std::string_view group;
};
constexpr auto kKindSpellings = std::to_array<KindSpelling>({{"Deployment", "deploy", ".apps"},
                                                             {"StatefulSet", "sts", ".apps"},
                                                             {"DaemonSet", "ds", ".apps"},
                                                             {"Job", "job", ".batch"},
                                                             {"CronJob", "cj", ".batch"}});

// Empty if kubectl would not take the word for a workload's kind.
std::string_view WorkloadKindOf(std::string_view word) {
  for (const auto& [kind, short_name, group] : kKindSpellings) {
    const std::string_view bare = word.ends_with(group) ? word.substr(0, word.size() - group.size()) : word;
    if (bare == short_name || EqualsIgnoringCase(bare, kind) || bare == Lower(kind) + "s") return kind;
  }
  return "";
}

PodAddress SplitAtSlash(std::string_view word, std::string_view default_ns) {
  const size_t slash = word.find('/');
  if (slash == std::string_view::npos) return {std::string(default_ns), std::string(word)};
  return {std::string(word.substr(0, slash)), std::string(word.substr(slash + 1))};
}

bool IsLeaving(JsonView pod) { return pod["status"].Text() == "Terminating"; }

}  // namespace

TypedName::Of NamedByWord(std::string_view word) {
  using enum TypedName::Of;
  if (word == "pod" || word == "pods" || word == "po") return kPod;
  if (word == "app" || word == "apps") return kApp;
  return WorkloadKindOf(word).empty() ? kAnything : kWorkload;
}

bool NamedWorkload::Has(JsonView pod) const {
  return pod["namespace"].Text() == ns && std::ranges::count(pods, pod["name"].Text()) > 0;
}

TypedName ParseName(std::string_view word, std::string_view default_ns) {
  using enum TypedName::Of;
  const PodAddress whole = SplitAtSlash(word, default_ns);
  if (word.find('/') == std::string_view::npos) return {kAnything, "", whole.ns, whole.name, whole};
  const TypedName::Of of = NamedByWord(whole.ns);
  if (of == kAnything) return {kPod, "", whole.ns, whole.name, whole};
  const PodAddress rest = SplitAtSlash(whole.name, default_ns);
  return {of, std::string(WorkloadKindOf(whole.ns)), rest.ns, rest.name, of == kPod ? rest : whole};
}

Result<std::optional<NamedWorkload>> FindNamedWorkload(JsonView apps, const TypedName& name) {
  std::optional<NamedWorkload> found;
  std::vector<std::string> choices;
  for (const JsonView app : apps["items"].Items()) {
    for (const JsonView workload : app["workloads"].Items()) {
      NamedWorkload each{app["name"].String(),      workload["kind"].String(),    workload["namespace"].String(),
                         workload["name"].String(), workload["runsToEnd"].Bool(), workload["pods"].Strings()};
      if (each.name != name.name || (!name.ns.empty() && each.ns != name.ns)) continue;
      if (!name.kind.empty() && each.kind != name.kind) continue;
      choices.push_back(fmt::format("{}/{}/{}", Lower(each.kind), each.ns, each.name));
      found = std::move(each);
    }
  }
  if (choices.size() <= 1) return found;
  return Error{fmt::format("{} names several workloads; say one of {}", name.name, Join(choices, ", "))};
}

std::vector<PodAddress> StayingPods(const std::vector<JsonView>& pods) {
  const bool all_leave = std::ranges::all_of(pods, IsLeaving);
  std::vector<PodAddress> staying;
  for (const JsonView pod : pods) {
    if (all_leave || !IsLeaving(pod)) staying.push_back({pod["namespace"].String(), pod["shortName"].String()});
  }
  return staying;
}

std::string BestPodOf(const NamedWorkload& workload, JsonView pods) {
  std::tuple<bool, bool, std::string, std::string> best;
  for (const JsonView pod : pods["items"].Items()) {
    const std::string name = pod["name"].String();
    if (!workload.Has(pod)) continue;
    const bool runs = pod["phase"].Text() == "Running" && !IsLeaving(pod);
    best = std::max(best, std::tuple(pod["ready"].Bool(), runs, pod["createdAt"].String(), name));
  }
  return std::get<3>(best);
}

}  // namespace podloop::ctl
