#include "agent/app/static_pods.h"

#include "agent/sources/manifest_images.h"
#include "runtime/host/gather_facts.h"

namespace podloop {

StaticPods::StaticPods(NodeBasics& basics) : basics_(basics) {
  const SourceSettings& settings = basics.settings.sources;
  std::map<Source, References*> held;
  for (const Source source : {Source::kFile, Source::kHttp}) {
    const std::string& location = source == Source::kFile ? settings.static_pod_path : settings.static_pod_url;
    if (location.empty()) {
      EraseLastGoodVersions(basics.checkpoints, source);
    } else {
      stores_.try_emplace(source, basics.loop, source, basics.node.name, basics.checkpoints, basics.recorder);
      held[source] = &stores_.at(source);
    }
  }
  source_references_.emplace(held);
  revision_references_.emplace(
      held, [this](const Pod& pod, const DataName& object) { return releases_->CopyToServe(pod, object); });
}

void StaticPods::AddTo(CoreParts& core) {
  for (const auto& [source, store] : stores_) {
    core.sources[source] = &*revision_references_;
    core.doubts[source] = &store;
  }
  core.keep_evidence = [this](PodPtr pod, Instance instance) {
    return releases_->Keep(std::move(pod), std::move(instance));
  };
}

void StaticPods::Start(RuntimeParts& runtime, Core& core) {
  const SourceSettings& settings = basics_.settings.sources;
  releases_.emplace(PartsForReleases(runtime, core), settings.evidence_budget_bytes);
  adoption_.emplace(basics_.loop, runtime.tracked, basics_.checkpoints, basics_.node,
                    GatherHostFacts(basics_.settings, runtime.cgroups), *releases_,
                    std::bind_front(GrantedBy, std::cref(core.allocators())));
  for (auto& [source, store] : stores_) {
    store.Connect(*adoption_, core.uid_holders());
    data_changes_.push_back(store.OnDataChange(std::bind_front(&Releases::DataChanged, &*releases_)));
    if (source == Source::kFile) {
      file_source_.emplace(basics_.loop, settings, store);
    } else {
      url_source_.emplace(basics_.loop, settings, store);
    }
  }
}

ReleaseParts StaticPods::PartsForReleases(RuntimeParts& runtime, Core& core) {
  ReleaseHost host = runtime.HostFor(*source_references_, core);
  host.is_leaving = [this](const Pod& pod, DataKind kind, const std::string& name) {
    return stores_.at(pod.source).catalogue().IsLeaving(DataKey(kind, pod.ns, name));
  };
  host.is_being_written = [this](const Pod& pod) {
    return stores_.at(pod.source).catalogue().IsBeingWritten({ObjectKey::Kind::kPod, pod.ns, pod.manifest_name});
  };
  host.may_be_wanted = [this](const Pod& pod) {
    return stores_.at(pod.source).MayWantPod(pod.ns, pod.name, /*on_record=*/true);
  };
  std::set<Source> configured;
  for (const auto& [source, store] : stores_) configured.insert(source);
  return {.loop = basics_.loop,
          .checkpoints = basics_.checkpoints,
          .recorder = basics_.recorder,
          .next = core.sink(),
          .pods = core,
          .statuses = basics_.statuses,
          .references = *source_references_,
          .host = std::move(host),
          .sources = std::move(configured)};
}

std::optional<std::vector<std::string>> StaticPods::ImagesToSpare() const {
  const auto store = [this](Source source) { return stores_.contains(source) ? &stores_.at(source) : nullptr; };
  return WithManifestImages(releases_->ImagesToSpare(), {store(Source::kFile), store(Source::kHttp)});
}

std::vector<SourceReport> StaticPods::Reports() const {
  std::vector<SourceReport> reports;
  reports.reserve(stores_.size());
  for (const auto& [source, store] : stores_) reports.push_back(store.Report());
  return reports;
}

void StaticPods::WriteMetrics(MetricsWriter& writer) const {
  releases_->WriteMetrics(writer);
  std::vector<std::pair<Source, SourceReport>> reports;
  reports.reserve(stores_.size());
  for (const auto& [source, store] : stores_) reports.emplace_back(source, store.Report());
  WriteManifestMetrics(writer, reports);
}

}  // namespace podloop
