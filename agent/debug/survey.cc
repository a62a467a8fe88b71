#include "agent/debug/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace podloop::debug {
namespace {

PodName ParsePodName(std::string_view text, bool lacks_manifest) {
  const size_t slash = text.find('/');
  return {std::string(text.substr(0, slash)), std::string(text.substr(slash + 1)), lacks_manifest};
}

std::set<std::string> PodsNamedIn(const FileReport& file) {
  std::set<std::string> names(file.unused_pods.begin(), file.unused_pods.end());
  for (const ObjectReport& object : file.objects) {
    if (object.kind == "Pod") names.insert(object.ns + "/" + object.name);
  }
  for (const Problem& problem : file.problems) {
    if (problem.object.starts_with("Pod ")) names.insert(problem.object.substr(4));
  }
  return names;
}

// Only then has the timeline anything to add, and most pods are spared the copy.
bool HasExited(const PodView& view) {
  return view.observed != nullptr &&
         std::ranges::count(view.observed->instances, InstanceState::kExited, &Instance::state) > 0;
}

}  // namespace

PodName NameOf(const Pod& pod) {
  return {pod.ns, pod.IsFromManifest() ? pod.manifest_name : pod.name, !pod.IsFromManifest()};
}

Survey::Survey(const DebugParts& parts, const Timeline& timeline, bool for_root)
    : parts_(parts),
      timeline_(timeline),
      for_root_(for_root),
      suffix_("-" + parts.node.name),
      node_{.now = parts.loop.Now(),
            .wall = parts.loop.WallNow(),
            .runtime = parts.runtime_health,
            .sources = parts.manifests(),
            .cluster = parts.cluster ? std::optional(parts.cluster()) : std::nullopt,
            .leftovers = parts.pods.Leftovers(),
            .shutting_down = parts.node.shutting_down,
            .apps = parts.apps != nullptr ? parts.apps->Names() : std::vector<std::string>()} {
  for (const PodUid& uid : parts.pods.Uids()) {
    std::optional<PodView> view = parts.pods.Find(uid);
    if (!view || !view->pod) continue;
    Versions& versions = pods_[NameOf(*view->pod)];
    if (view->stage == PodStage::kStopping || view->stage == PodStage::kRemoving) {
      node_.leaving_pods.push_back(NameOf(*view->pod).Text());
    }
    (view->wanted ? versions.wanted : versions.leaving) = std::move(view);
  }
  for (const auto& [name, versions] : pods_) node_.pod_names.push_back(name.Text());
  for (const SourceReport& source : node_.sources) {
    for (const FileReport& file : source.files) {
      for (const std::string& name : PodsNamedIn(file)) files_[name].push_back(&file);
    }
  }
  for (const CallInFlight& call : parts.calls.InFlight()) {
    if (call.pod) calls_[NameOf(*call.pod)].push_back(call);
  }
  if (!parts.provider_waits) return;
  for (auto& [pod, wait] : parts.provider_waits()) provider_waits_[NameOf(*pod)].push_back(std::move(wait));
}

std::vector<PodName> Survey::Pods() const {
  std::vector<PodName> names;
  names.reserve(pods_.size());
  for (const auto& [name, versions] : pods_) names.push_back(name);
  return names;
}

std::vector<PodName> Survey::AbsentPods() const {
  std::set<PodName> names;
  for (const auto& [name, files] : files_) names.insert(ParsePodName(name, false));
  for (const std::string& name : parts_.releases.Names()) names.insert(ParsePodName(name, false));
  for (std::string name : timeline_.Pods()) {
    const bool is_static = name.ends_with(suffix_);
    if (is_static) name.resize(name.size() - suffix_.size());
    names.insert(ParsePodName(name, !is_static));
  }
  return {names.begin(), names.end()};
}

Result<PodName> Survey::Resolve(std::string_view ns, std::string_view name) const {
  const std::string_view first_ns = ns.empty() ? "default" : ns;
  const auto best_of = [&](const std::vector<PodName>& candidates) {
    std::map<int, std::vector<PodName>> by_rank;
    for (const PodName& pod : candidates) {
      const bool exact = pod.lacks_manifest ? pod.name == name : pod.name + suffix_ == name;
      if ((exact || pod.name == name) && (ns.empty() || pod.ns == ns)) {
        by_rank[(pod.ns == first_ns ? 0 : 2) + (exact ? 0 : 1)].push_back(pod);
      }
    }
    return by_rank.empty() ? std::vector<PodName>() : by_rank.begin()->second;
  };
  std::vector<PodName> found = best_of(Pods());
  if (found.empty()) found = best_of(AbsentPods());
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    if (name.ends_with(suffix_) && name.size() > suffix_.size()) name.remove_suffix(suffix_.size());
    return PodName{std::string(first_ns), std::string(name)};
  }
  std::vector<std::string> namespaces(found.size());
  std::ranges::transform(found, namespaces.begin(), &PodName::ns);
  return Error{
      fmt::format("{} names a pod in each of the namespaces {}; choose one with -n", name, Join(namespaces, ", ")),
      Code::kInvalid};
}

const Pod* Survey::Find(const PodName& pod) const {
  const auto found = pods_.find(pod);
  if (found == pods_.end()) return nullptr;
  const auto& [wanted, leaving] = found->second;
  return (wanted ? wanted : leaving)->pod.get();
}

bool Survey::Has(const PodName& pod) const {
  return pods_.contains(pod) || (!pod.lacks_manifest && files_.contains(pod.Text()));
}

Facts Survey::FactsOf(const PodName& pod) const {
  Facts facts{.node = node_, .ns = pod.ns, .name = pod.name, .for_root = for_root_};
  if (const auto found = pods_.find(pod); found != pods_.end()) {
    const auto& [wanted, leaving] = found->second;
    facts.view = wanted ? wanted : leaving;
    if (wanted) facts.earlier = leaving;
    facts.probes = parts_.probes.Reports(facts.view->pod->uid);
  }
  if (const auto found = calls_.find(pod); found != calls_.end()) facts.calls = found->second;
  if (const auto found = provider_waits_.find(pod); found != provider_waits_.end())
    facts.provider_waits = found->second;
  if (!pod.lacks_manifest) {
    facts.release = parts_.releases.Report(pod.Text());
    if (const auto found = files_.find(pod.Text()); found != files_.end()) facts.files = found->second;
  }
  if (!facts.view || HasExited(*facts.view)) facts.timeline = TimelineOf(pod);
  return facts;
}

Facts Survey::FactsWithRevisionOf(const PodName& name) const {
  Facts facts = FactsOf(name);
  if (!facts.view || !facts.view->pod->IsFromApp() || parts_.apps == nullptr) return facts;
  const Pod& pod = *facts.view->pod;
  const auto [app, fresh] = revisions_by_app_.try_emplace(pod.origin);
  if (fresh) app->second = parts_.apps->Report(pod.origin).value_or(AppReport()).pod_revisions;
  if (const auto found = app->second.find(pod.uid); found != app->second.end()) facts.app_revision = found->second;
  return facts;
}

std::vector<TimelineEntry> Survey::TimelineOf(const PodName& pod) const {
  return timeline_.Of(pod.lacks_manifest ? pod.Text() : pod.Text() + suffix_);
}

}  // namespace podloop::debug
