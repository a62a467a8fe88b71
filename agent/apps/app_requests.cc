// What the folder and the operator ask of an app.

#include <fmt/format.h>

#include "agent/apps/app.h"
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
    Record({true, "InvalidApp", "its folder is not released: " + Describe(*error)});
  }
  // After a restart the folder is read again, and one copy of its objects will do.
  for (const auto& [number, blueprint] : blueprints_) {
    if (folder_.app && folder_.app->hash == blueprint->spec().hash) folder_.app = blueprint->shared_spec();
  }
  if (folder_.app && folder_.app->hash != state_.folder_hash) ProposeFolder();
  Poke();
}

void App::ProposeFolder() {
  if (state_.salt.empty()) state_.salt = stage_.records.TakeRescuedSalt(name_);
  if (state_.salt.empty()) state_.salt = stage_.parts.new_salt();
  const int made = apps::ProposeFolder(state_, blueprints_, folder_.app->hash, stage_.parts.loop.WallNow());
  if (made == 0) return;
  AddRevision(made, folder_.app);
  for (const Problem& warning : folder_.problems) Record({true, "NoEffect", Describe(warning)});
}

void App::AddRevision(int number, AppPtr spec) {
  stage_.records.AddRevision(name_, number, *spec, state_.salt);
  blueprints_[number] = std::make_shared<Blueprint>(std::move(spec), state_.salt);
}

void App::Delete() {
  if (std::exchange(state_.deleting, true)) return;
  folder_ = {};
  Record({.reason = "Deleting", .message = "its folder has gone, so its pods stop"});
  Poke();
}

Task<Result<int>> App::Release() {
  if (const Problem* error = FirstError(folder_)) co_return Error{Describe(*error), Code::kInvalid};
  if (!folder_.app) co_return Error{fmt::format("the folder of app {} has not been read", name_), Code::kUnavailable};
  ProposeFolder();
  const int number = state_.folder_revision;
  if (const Status stored = co_await AwaitCommit(); !stored) co_return stored.error();
  co_return number;
}

Task<Result<int>> App::Rollback() {
  int target = RollbackTarget(state_);
  if (target == 0 || state_.deleting) {
    co_return Error{fmt::format("app {} has no earlier revision that was Ready", name_), Code::kInvalid};
  }
  Record({.reason = "RollingBack", .message = fmt::format("the operator goes back to revision {}", target)});
  if (state_.next != 0 || state_.running != state_.whole) {
    CallOff(state_, AppRevision::Outcome::kRolledBack);
    if (state_.running != state_.whole) GoBack(state_, blueprints_, AppRevision::Outcome::kRolledBack);
  } else {
    const int newest = state_.revisions.back().number;
    const Result<AppPtr> spec = co_await stage_.records.ReadRevision(name_, target);
    if (!spec)
      co_return Reworded(spec.error(), fmt::format("revision {} cannot be read: {}", target, spec.error().message));
    if (state_.revisions.back().number != newest || state_.deleting) co_return Error{"the app has changed meanwhile"};
    const int origin = state_.At(target).restores;
    target = Propose(state_, stage_.parts.loop.WallNow(), state_.Find(origin) != nullptr ? origin : target);
    AddRevision(target, *spec);
  }
  if (const Status stored = co_await AwaitCommit(); !stored) co_return stored.error();
  co_return target;
}

Task<Status> App::SetStopped(bool stopped) {
  if (state_.revisions.empty()) co_return Error{fmt::format("app {} has no revision yet", name_), Code::kInvalid};
  if (std::exchange(state_.stopped, stopped) != stopped) {
    Record({.reason = stopped ? "Stopped" : "Started", .message = "by the operator"});
  }
  co_return co_await AwaitCommit();
}

Task<Status> App::AwaitCommit() {
  Poke();
  const uint64_t mine = pokes_;
  while (committed_pokes_ < mine && !deleted_) {
    co_await committed_.Wait();
    if (!publisher_.problem().empty()) co_return Error{publisher_.problem() + "; it takes effect once the disk works"};
  }
  co_return {};
}

}  // namespace podloop::apps
