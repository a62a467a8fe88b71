#include "agent/apps/app.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/apps/look.h"
#include "agent/apps/plan/revisions.h"

namespace podloop::apps {
namespace {

const Problem* FirstError(const AppReading& reading) {
  const auto found = std::ranges::find(reading.problems, Severity::kError, &Problem::severity);
  return found == reading.problems.end() ? nullptr : &*found;
}

}  // namespace

void App::Read(AppReading reading) {
  const bool other_problems = reading.problems != folder_.problems;
  folder_ = std::move(reading);
  if (const Problem* error = FirstError(folder_); error != nullptr && other_problems) {
    controller_.Record({true, "InvalidApp", "its folder is not released: " + Describe(*error)});
  }
  // After a restart the folder is read again, and one copy of its objects will do.
  for (const auto& [number, blueprint] : controller_.blueprints()) {
    if (folder_.app && folder_.app->hash == blueprint->spec().hash) folder_.app = blueprint->shared_spec();
  }
  if (folder_.app && folder_.app->hash != controller_.draft().folder_hash) ProposeFolder();
  controller_.Poke();
}

void App::ProposeFolder() {
  AppState& draft = controller_.draft();
  if (draft.salt.empty()) draft.salt = stage_.parts.new_salt();
  const int made = apps::ProposeFolder(draft, controller_.blueprints(), folder_.app->hash, stage_.parts.loop.WallNow());
  if (made == 0) return;
  controller_.AddRevision(made, folder_.app);
  for (const Problem& warning : folder_.problems) controller_.Record({true, "NoEffect", Describe(warning)});
}

void App::Delete() {
  if (std::exchange(controller_.draft().deleting, true)) return;
  folder_ = {};
  controller_.Record({.reason = "Deleting", .message = "its folder has gone, so its pods stop"});
  controller_.Poke();
}

Task<Result<int>> App::Release() {
  if (const Problem* error = FirstError(folder_)) co_return Error{Describe(*error), Code::kInvalid};
  if (!folder_.app) co_return Error{fmt::format("the folder of app {} has not been read", name_), Code::kUnavailable};
  ProposeFolder();
  const int number = controller_.draft().folder_revision;
  if (const Status stored = co_await controller_.AwaitCommit(); !stored) co_return stored.error();
  co_return number;
}

Task<Result<int>> App::Rollback() {
  AppState& draft = controller_.draft();
  int target = RollbackTarget(draft);
  if (target == 0 || draft.deleting) {
    co_return Error{fmt::format("app {} has no earlier revision that was Ready", name_), Code::kInvalid};
  }
  controller_.Record(
      {.reason = "RollingBack", .message = fmt::format("the operator goes back to revision {}", target)});
  if (draft.next != 0 || draft.running != draft.whole) {
    CallOff(draft, AppRevision::Outcome::kRolledBack);
    if (draft.running != draft.whole) GoBack(draft, controller_.blueprints(), AppRevision::Outcome::kRolledBack);
  } else {
    const Result<int> copy = co_await ProposeCopyOf(target);
    if (!copy) co_return copy.error();
    target = *copy;
  }
  if (const Status stored = co_await controller_.AwaitCommit(); !stored) co_return stored.error();
  co_return target;
}

Task<Result<int>> App::ProposeCopyOf(int revision) {
  AppState& draft = controller_.draft();
  const int newest = draft.revisions.back().number;
  const Result<AppPtr> spec = co_await stage_.records.ReadRevision(name_, revision);
  if (!spec) {
    co_return Reworded(spec.error(), fmt::format("revision {} cannot be read: {}", revision, spec.error().message));
  }
  if (draft.revisions.back().number != newest || draft.deleting) co_return Error{"the app has changed meanwhile"};
  const int origin = draft.At(revision).restores;
  const int copy = Propose(draft, stage_.parts.loop.WallNow(), draft.Find(origin) != nullptr ? origin : revision);
  controller_.AddRevision(copy, *spec);
  co_return copy;
}

Task<Status> App::SetStopped(bool stopped) {
  AppState& draft = controller_.draft();
  if (draft.revisions.empty()) co_return Error{fmt::format("app {} has no revision yet", name_), Code::kInvalid};
  if (std::exchange(draft.stopped, stopped) != stopped) {
    controller_.Record({.reason = stopped ? "Stopped" : "Started", .message = "by the operator"});
  }
  // A replica may have been stopped by itself, or under a record of the app that has been lost.
  draft.starts_strays = !stopped && draft.whole == 0;
  for (AppPod& pod : draft.pods)
    pod.parked |= pod.run.empty() && (draft.starts_strays || LookAt(stage_.parts, pod).stopped);
  co_return co_await controller_.AwaitCommit();
}

AppReport App::Report(bool explained) const {
  AppReport report = controller_.Report(explained);
  report.problems = folder_.problems;
  return report;
}

}  // namespace podloop::apps
