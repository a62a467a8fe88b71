#include "agent/apps/app_records.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "agent/apps/plan/jobs.h"
#include "agent/apps/plan/revisions.h"
#include "agent/apps/plan/state_codec.h"
#include "api/apps/read_app.h"
#include "base/log.h"

namespace podloop::apps {
namespace {

constexpr CheckpointKind kStates{"apps", kStateFormat};
constexpr CheckpointKind kRevisions{"app-revisions", 1};

std::string RevisionKey(std::string_view app, int number) { return fmt::format("{}.{}", app, number); }

bool HasUnusableState(const Checkpoints& checkpoints) {
  const std::string folder = fmt::format("{}/", kStates.folder);
  const auto is_state = [&](const auto& problem) { return problem.first.starts_with(folder); };
  return checkpoints.HasSetAside(kStates) || std::ranges::any_of(checkpoints.problems(), is_state);
}

// With its salt, the same folder gives the same pods again.
void Recover(AppState& state, JsonView revision, WallTime now) {
  state.salt = revision["salt"].String();
  state.revisions.push_back({.number = static_cast<int>(revision["number"].Int()),
                             .outcome = AppRevision::Outcome::kSuperseded,
                             .created_at = now,
                             .cause = "the app's record was lost, so its folder is released anew"});
  std::ranges::sort(state.revisions, {}, &AppRevision::number);
}

}  // namespace

std::map<std::string, StoredApp> AppRecords::Load() {
  std::map<std::string, StoredApp> apps;
  checkpoints_.Load(kStates,
                    [&](const Checkpoints::Record& record) { apps[record.name].state = LoadState(record.data); });
  // Otherwise a revision has no state because a power cut came before the app's first step or after its last.
  const bool jobs_may_have_run = HasUnusableState(checkpoints_);
  std::map<std::string, StoredApp> recovered;
  checkpoints_.Load(kRevisions, [&](const Checkpoints::Record& record) {
    const JsonView data(record.data);
    const std::string name = data["app"].String();
    const auto app = apps.find(name);
    if (app == apps.end()) {
      Recover(recovered[name].state, data, loop_.WallNow());
      const Result<AppPtr> spec = LoadApp(name, data["objects"].Text());
      if (spec && jobs_may_have_run) DoubtJobs(recovered[name].state, **spec);
      return;
    }
    auto& [state, blueprints] = app->second;
    const int number = static_cast<int>(data["number"].Int());
    if (state.Find(number) == nullptr) return checkpoints_.Erase(kRevisions, record.name);
    if (!state.RevisionsInUse().contains(number)) return;
    const Result<AppPtr> spec = LoadApp(name, data["objects"].Text());
    if (spec) blueprints[number] = std::make_shared<Blueprint>(*spec, state.salt);
  });
  apps.merge(recovered);
  for (auto& [name, app] : apps) {
    for (const AppRevision& revision : app.state.revisions) revisions_[name].insert(revision.number);
    std::set<int> lost = app.state.RevisionsInUse();
    for (const auto& [number, blueprint] : app.blueprints) lost.erase(number);
    if (!lost.empty()) log::Warn("app {}: a revision cannot be read, so its folder is released anew", name);
    ForgetRevisions(app.state, lost);
  }
  return apps;
}

void AppRecords::AddRevision(const std::string& app, int number, const AppSpec& spec, const std::string& salt) {
  revisions_[app].insert(number);
  checkpoints_.Save(kRevisions, RevisionKey(app, number),
                    json::object{{"app", app}, {"number", number}, {"salt", salt}, {"objects", spec.objects}});
}

Task<Result<AppPtr>> AppRecords::ReadRevision(std::string app, int number) {
  const auto record = co_await checkpoints_.Read(kRevisions, RevisionKey(app, number));
  if (!record) co_return record.error();
  co_return co_await Offload(
      loop_, [app, objects = JsonView(record->data)["objects"].String()] { return LoadApp(app, objects); });
}

Task<Status> AppRecords::Store(std::string app, AppState state) {
  for (const AppRevision& revision : state.revisions) {
    const Status stored = co_await checkpoints_.Flush(kRevisions, RevisionKey(app, revision.number));
    if (!stored && state.RevisionsInUse().contains(revision.number)) co_return stored;
  }
  checkpoints_.Save(kStates, app, StoreState(state));
  const Status stored = co_await checkpoints_.Flush(kStates, app);
  // One that was added meanwhile has a higher number.
  if (stored) EraseRevisions(app, state, state.revisions.back().number);
  co_return stored;
}

Task<Status> AppRecords::Erase(std::string app) {
  checkpoints_.Erase(kStates, app);
  const Status erased = co_await checkpoints_.Flush(kStates, app);
  if (!erased) co_return erased;
  EraseRevisions(app, {}, INT_MAX);
  revisions_.erase(app);
  // A damaged revision may hold Secrets, and does not say whose it was.
  std::vector<std::string> kept;
  for (const auto& [other, numbers] : revisions_) {
    for (const int number : numbers) kept.push_back(RevisionKey(other, number));
  }
  checkpoints_.KeepSetAsideOnly(kRevisions, kept);
  co_return erased;
}

void AppRecords::EraseRevisions(const std::string& app, const AppState& kept, int below) {
  std::erase_if(revisions_[app], [&](int number) {
    const bool unwanted = number < below && kept.Find(number) == nullptr;
    if (unwanted) checkpoints_.Erase(kRevisions, RevisionKey(app, number));
    return unwanted;
  });
}

}  // namespace podloop::apps
