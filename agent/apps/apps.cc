#include "agent/apps/apps.h"

#include <fmt/format.h>

#include <ranges>

#include "agent/apps/app_metrics.h"
#include "agent/apps/look.h"
#include "agent/apps/plan/revisions.h"
#include "api/pod_facts.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kLongestDeletion = 2min;

// What no two apps may both declare.
std::set<std::string> NamesDeclaredBy(const apps::Blueprint& blueprint) {
  std::set<std::string> names;
  for (const Workload& workload : blueprint.spec().workloads) {
    names.insert(workload.Title());
    const Replication& rules = workload.replication;
    for (int i = 0; workload.kind == WorkloadKind::kStatefulSet && i < rules.replicas; ++i) {
      names.insert(fmt::format("Pod {}/{}-{}", workload.ns, workload.name, rules.first_ordinal + i));
    }
  }
  for (const ServicePtr& service : blueprint.spec().services) names.insert("Service " + service->FullName());
  for (const ClaimSpec& claim : blueprint.DeclaredClaims()) {
    names.insert(fmt::format("PersistentVolumeClaim {}/{}", claim.ns, claim.name));
  }
  return names;
}

}  // namespace

Apps::Apps(Loop& loop, Checkpoints& checkpoints)
    : loop_(loop),
      records_(loop, checkpoints),
      stored_(records_.Load()),
      sweep_(loop, [this] { SweepDeleted(); }),
      swept_(loop) {}

Apps::~Apps() = default;

void Apps::Start(AppParts parts) {
  const auto on_change = [this](const std::string& name) {
    if (const auto app = Find(name); app && (*app)->controller().is_deleted()) sweep_.Start(0s);
    changes_.Send(name);
  };
  const auto is_any_deleting = [this] {
    return std::ranges::any_of(apps_, [](const auto& entry) { return entry.second->controller().is_deleting(); });
  };
  stage_ = std::make_unique<apps::Stage>(
      std::move(parts), records_, std::bind_front(&Apps::CheckRivals, this), is_any_deleting, [this] { SendPods(); },
      on_change);
  references_.Connect(stage_->parts);
  for (auto& [name, stored] : std::exchange(stored_, {})) {
    // The loop would run a Job's pod again whose end it has forgotten.
    for (apps::AppPod& pod : stored.state.pods) pod.leaving |= pod.counted && !stage_->parts.holders.HolderOf(pod.uid);
    apps_[name] = std::make_shared<apps::App>(*stage_, name, std::move(stored));
  }
  stage_->parts.services.HeardAll();
  status_changes_ = stage_->parts.statuses.OnChange([this](const PodUid& uid) { OnStatus(uid); });
  SendPods();
  for (const auto& [name, app] : apps_) app->controller().Start();
}

void Apps::OnStatus(const PodUid& uid) {
  const StatusManager::Entry* entry = stage_->parts.statuses.Find(uid);
  if (entry != nullptr && !entry->pod->IsFromApp()) return;
  for (const auto& [name, app] : apps_) {
    if (entry != nullptr ? name == entry->pod->origin : app->controller().state().FindPod(uid) != nullptr)
      app->controller().Poke();
  }
}

void Apps::SendPods() {
  std::vector<PodPtr> pods;
  for (const auto& [name, app] : apps_) {
    for (const auto& [uid, pod] : app->controller().pods()) pods.push_back(pod);
  }
  stage_->parts.next.Replace(Source::kApp, std::move(pods), doubts_.IsReadable());
}

void Apps::Put(const std::string& name, AppReading reading) {
  if (listed_) listed_->insert(name);
  AppHandle& app = apps_[name];
  if (!app) {
    app = std::make_shared<apps::App>(*stage_, name, apps::StoredApp());
    app->controller().Start();
  }
  if (!app->controller().is_deleting()) return app->Read(std::move(reading));
  after_deletion_[name] = std::move(reading);
}

void Apps::Listed(const std::set<std::string>& names) {
  listed_ = names;
  std::erase_if(after_deletion_, [&](const auto& entry) { return !names.contains(entry.first); });
  for (const auto& [name, app] : apps_) {
    if (!names.contains(name)) app->Delete();
  }
  SendPods();
}

void Apps::SweepDeleted() {
  std::vector<std::string> deleted;
  for (const auto& [name, app] : apps_) {
    if (app->controller().is_deleted()) deleted.push_back(name);
  }
  for (const std::string& name : deleted) {
    apps_.erase(name);
    if (auto returned = after_deletion_.extract(name)) Put(name, std::move(returned.mapped()));
    changes_.Send(name);
  }
  swept_.Notify();
}

Status Apps::CheckRivals(const std::string& name, const apps::Blueprint& blueprint) const {
  for (const std::string& claim : blueprint.ClaimsInUse()) {
    if (claims_in_removal_.contains(claim))
      return Error{fmt::format("PersistentVolumeClaim {} is being removed", claim)};
  }
  const std::set<std::string> own = NamesDeclaredBy(blueprint);
  for (const auto& [rival, app] : apps_) {
    if (rival == name) continue;
    for (const apps::Blueprint* other : app->controller().ClearedBlueprints()) {
      for (const std::string& taken : NamesDeclaredBy(*other)) {
        if (!own.contains(taken)) continue;
        return Error{fmt::format("{} belongs to app {}; rename it, or give it another namespace", taken, rival),
                     Code::kInvalid};
      }
    }
  }
  return {};
}

Result<Apps::AppHandle> Apps::Find(const std::string& name) const {
  const auto found = apps_.find(name);
  if (found == apps_.end()) return Error{fmt::format("there is no app {}", name), Code::kNotFound};
  return found->second;
}

std::vector<std::string> Apps::Names() const {
  const auto names = std::views::keys(apps_);
  return {names.begin(), names.end()};
}

std::optional<AppReport> Apps::Report(const std::string& name) const {
  const auto app = Find(name);
  return app ? std::optional((*app)->Report(/*explained=*/true)) : std::nullopt;
}

Task<Result<AppPtr>> Apps::LoadRevision(std::string name, int number) {
  const auto app = Find(name);
  if (!app) co_return app.error();
  const apps::AppController& controller = (*app)->controller();
  if (controller.blueprints().contains(number)) co_return controller.blueprints().at(number)->shared_spec();
  if (controller.state().Find(number) != nullptr) co_return co_await records_.ReadRevision(name, number);
  co_return Error{fmt::format("app {} has no revision {}", name, number), Code::kNotFound};
}

Task<Result<int>> Apps::Release(std::string name) {
  for (const TimePoint limit = loop_.Now() + kLongestDeletion; after_deletion_.contains(name);) {
    const bool swept = co_await swept_.WaitUntil(limit);
    if (!swept)
      co_return Error{fmt::format("app {} is released once its deleted pods have gone", name), Code::kTimeout};
  }
  const auto app = Find(name);
  if (!app) co_return app.error();
  co_return co_await (*app)->Release();
}

Task<Result<int>> Apps::Rollback(std::string name) {
  const auto app = Find(name);
  if (!app) co_return app.error();
  co_return co_await (*app)->Rollback();
}

Task<Status> Apps::SetStopped(std::string name, bool stopped) {
  const auto app = Find(name);
  if (!app) co_return app.error();
  co_return co_await (*app)->SetStopped(stopped);
}

Task<Result<std::vector<ClaimReport>>> Apps::Claims() { return stage_->parts.claims.List(); }

std::vector<std::string> Apps::UsersOfClaim(const std::string& ns, const std::string& name) const {
  std::vector<std::string> users;
  const auto mounts_it = [&](const Volume& volume) {
    const auto* claim = std::get_if<ClaimVolume>(&volume.source);
    return claim != nullptr && claim->claim_name == name;
  };
  for (const auto& [uid, entry] : stage_->parts.statuses.entries()) {
    const Pod& pod = *entry.pod;
    if (pod.ns == ns && !entry.finished && std::ranges::any_of(pod.spec.volumes, mounts_it))
      users.push_back("pod " + pod.name);
  }
  const std::string claim = ns + "/" + name;
  for (const auto& [app_name, app] : apps_) {
    if (app->controller().MayUseClaim(claim)) users.push_back("app " + app_name);
  }
  return users;
}

Task<Status> Apps::RemoveClaim(std::string ns, std::string name) {
  const std::string claim = ns + "/" + name;
  if (const auto users = UsersOfClaim(ns, name); !users.empty()) {
    co_return Error{fmt::format("claim {} is in use by {}", claim, Join(users, ", ")), Code::kInvalid};
  }
  // What a pod mounts whose app has lost its record is not known.
  if (const auto strays = apps::FindStrays(stage_->parts); !strays || !strays->empty() || !listed_) {
    co_return Error{fmt::format("it is not yet known what uses claim {}", claim), Code::kUnavailable};
  }
  const Subscription removal(
      this, [place = claims_in_removal_.insert(claim)](Apps* apps) { apps->claims_in_removal_.erase(place); });
  co_return co_await stage_->parts.claims.Remove(ns, name);
}

std::vector<std::string> Apps::ImagesToSpare() const {
  std::set<std::string> images;
  for (const auto& [name, app] : apps_) {
    for (const auto& [number, blueprint] : app->controller().blueprints()) {
      for (const Workload& workload : blueprint->spec().workloads) {
        for (const ImageUse& use : ImagesOf(workload.pod->spec)) images.insert(use.image);
      }
    }
    const apps::AppState& state = app->controller().state();
    for (const int number : {state.whole, apps::RollbackTarget(state)}) {
      if (!state.clearances.contains(number)) continue;
      for (const auto& [image, id] : state.clearances.at(number).image_ids) images.insert(id);
    }
  }
  return {images.begin(), images.end()};
}

void Apps::WriteMetrics(MetricsWriter& writer) const {
  std::vector<AppReport> reports;
  reports.reserve(apps_.size());
  for (const auto& [name, app] : apps_) reports.push_back(app->Report(/*explained=*/false));
  apps::WriteAppMetrics(writer, reports, problem_.empty());
}

}  // namespace podloop
