#include "agent/releases/rollback_target.h"

#include <fmt/format.h>

#include "agent/releases/data_keeper.h"
#include "agent/releases/pinned_images.h"
#include "agent/releases/trial.h"

namespace podloop {
namespace {

constexpr Duration kLongestPinCheck = 2s;

}  // namespace

Task<bool> HasRevertTarget(ReleaseRecord& record, PodVersion version) {
  const Ledger& ledger = record.ledger();
  const int target = ledger.RollbackTarget(version);
  if (target == 0) co_return false;
  const Revision revision = *ledger.Find(target);
  if (target == ledger.running) co_return MayRevertTo(revision, *record.running());
  // If it cannot be read now, the revert looks for it again, or for the one before.
  const auto stored = co_await record.LoadManifest(target);
  co_return !stored || MayRevertTo(revision, **stored);
}

Task<Result<RestoredPod>> LoadToRunAgain(ReleaseParts& parts, ReleaseRecord& record, UidCheck check_uid, int number,
                                         bool automatic) {
  const Ledger& ledger = record.ledger();
  const auto stored = co_await record.LoadManifest(number);
  if (!stored) co_return stored.error();
  const PodPtr& pod = *stored;
  if (automatic && !MayRevertTo(*ledger.Find(number), *pod)) {
    co_return Error{fmt::format("revision {} is a job, which a revert would run again", number), Code::kInvalid};
  }
  if (const Status free = check_uid(*pod); !free) co_return free.error();
  DataSet files = co_await ReadData(parts.references, pod, DataNamesOf(pod->spec));
  if (const Status found = CheckData(*pod, WithCopies(std::move(files), ledger, number)); !found) {
    co_return Error{fmt::format("revision {} could not start: {}; put that back first", number, found.error().message),
                    Code::kInvalid};
  }
  Task<StringMap> check = ImagesToPin(parts, pod, ledger.Find(number)->image_ids);
  const StringMap pins = (co_await WithTimeout(parts.loop, kLongestPinCheck, std::move(check))).value_or(StringMap());
  co_return RestoredPod{WithImages(pod, pins), pins};
}

}  // namespace podloop
