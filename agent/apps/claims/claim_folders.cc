#include "agent/apps/claims/claim_folders.h"

#include <fmt/format.h>

#include "base/log.h"
#include "runtime/volumes/tree.h"

namespace podloop {
namespace {

constexpr Duration kLongestClaimWork = 20s;
constexpr Duration kLongestMeasuring = 5s;  // For all claims together.
constexpr size_t kMeasuredAtOnce = 2;
constexpr const char* kSweepQueue = "removed claims";

ClaimWriter WriterOf(const PodSpec& spec) {
  std::optional<int64_t> user = spec.security.run_as_user;
  if (!spec.containers.empty() && spec.containers.front().security.run_as_user)
    user = spec.containers.front().security.run_as_user;
  return {user.value_or(-1), spec.security.fs_group};
}

}  // namespace

ClaimFolders::ClaimFolders(Loop& loop, const PathSettings& paths)
    : loop_(loop), places_(PlacesOfClaims(paths)), jobs_(loop), measuring_(loop, kMeasuredAtOnce) {}

template <class Work, class T>
Task<T> ClaimFolders::Run(std::string queue, Duration limit, Work work) {
  auto outcome = co_await WithTimeout(loop_, limit, jobs_.Run(PodUid(queue), std::move(work)));
  if (outcome) co_return std::move(*outcome);
  co_return Error{fmt::format("the disk has not finished its work on {} in {}", queue, FormatDuration(limit)),
                  Code::kTimeout};
}

template <class Work, class T>
Task<T> ClaimFolders::RunOn(std::string ns, std::string name, Work work) {
  const auto claim = ClaimOnDisk::At(places_, std::move(ns), std::move(name));
  if (!claim) co_return claim.error();
  auto job = [claim = *claim, work = std::move(work)] { return work(claim); };
  co_return co_await Run("claim " + claim->FullName(), kLongestClaimWork, std::move(job));
}

Task<Result<std::string>> ClaimFolders::OwnerOf(std::string ns, std::string name) {
  return RunOn(std::move(ns), std::move(name), [](const ClaimOnDisk& claim) -> Result<std::string> {
    const auto report = claim.Inspect();
    if (!report) return report.error();
    return report->app;
  });
}

Task<Status> ClaimFolders::Provide(std::string app, ClaimSpec claim) {
  return RunOn(claim.ns, claim.name,
               [app = std::move(app), bytes = claim.requested_bytes, now = loop_.WallNow()](const ClaimOnDisk& disk) {
                 return disk.Provide(app, bytes, now);
               });
}

Task<Result<BoundVolume>> ClaimFolders::Bind(PodPtr pod, ClaimVolume claim) {
  const std::optional<ClaimWriter> writer = claim.read_only ? std::nullopt : std::optional(WriterOf(pod->spec));
  auto volume =
      co_await RunOn(pod->ns, claim.claim_name, [writer](const ClaimOnDisk& disk) { return disk.Bind(writer); });
  if (volume) volume->read_only = claim.read_only;
  co_return volume;
}

Task<> ClaimFolders::Report(ClaimSpec claim, TimePoint deadline, std::optional<ClaimReport>& report) {
  const ClaimOnDisk disk = *ClaimOnDisk::At(places_, claim.ns, claim.name);
  auto found = co_await Run("claim " + disk.FullName(), kLongestMeasuring, [disk] { return disk.Inspect(); });
  if (found.Is(Code::kNotFound)) co_return;
  report = found ? std::move(*found)
                 : ClaimReport{.claim = claim, .path = disk.DataFolder(), .problem = found.error().message};
  if (!report->problem.empty()) co_return;

  const Semaphore::Permit permit = co_await measuring_.Acquire();
  if (loop_.Now() >= deadline) co_return;
  // In a queue of its own, so that a large claim's pods do not wait for it.
  const auto usage = co_await Run("the size of " + disk.FullName(), deadline - loop_.Now(),
                                  [path = report->path] { return MeasureTree(path); });
  if (usage) report->used_bytes = usage->bytes;
}

Task<Result<std::vector<ClaimReport>>> ClaimFolders::List() {
  if (sweeps_.empty()) sweeps_.Spawn(Sweep());
  const auto claims =
      co_await Run(places_.claims, kLongestMeasuring, [places = places_] { return FindClaims(places); });
  if (!claims) co_return claims.error();
  const TimePoint deadline = loop_.Now() + kLongestMeasuring;
  std::vector<std::optional<ClaimReport>> found(claims->size());
  std::vector<Task<>> tasks;
  tasks.reserve(found.size());
  for (size_t i = 0; i < found.size(); ++i) tasks.push_back(Report((*claims)[i], deadline, found[i]));
  co_await WhenAll(loop_, std::move(tasks));
  std::vector<ClaimReport> reports;
  for (std::optional<ClaimReport>& report : found) {
    if (report) reports.push_back(std::move(*report));
  }
  co_return reports;
}

// Finishes a removal that a power cut or a deadline has cut short.
Task<> ClaimFolders::Sweep() {
  const Status swept =
      co_await jobs_.Run(PodUid(kSweepQueue), [places = places_] { return SweepRemovedClaims(places); });
  if (!swept) log::Warn("some of a removed claim's data is left: {}", swept.error().message);
}

Task<Status> ClaimFolders::Remove(std::string ns, std::string name) {
  Status removed =
      co_await RunOn(std::move(ns), std::move(name), [](const ClaimOnDisk& disk) { return disk.Remove(); });
  if (!removed) co_return removed;
  const Status swept =
      co_await Run(kSweepQueue, kLongestClaimWork, [places = places_] { return SweepRemovedClaims(places); });
  if (swept.Is(Code::kTimeout)) {
    sweeps_.Spawn(Sweep());
  } else if (!swept) {
    co_return Reworded(swept.error(), "the claim is removed, but some of its data is left: " + swept.error().message);
  }
  co_return {};
}

}  // namespace podloop
