#include "agent/releases/release_record.h"

#include <algorithm>

namespace podloop {
namespace {

constexpr Duration kFirstSaveDelay = 1s;

bool HasStartedAny(const PodStatus& status) {
  const auto has_started = [](const ContainerStatus& container) {
    return container.last_state || !std::holds_alternative<Waiting>(container.state);
  };
  return std::ranges::any_of(status.init_containers, has_started) ||
         std::ranges::any_of(status.containers, has_started);
}

}  // namespace

ReleaseRecord::ReleaseRecord(RevisionHistory& history, std::string name, StoredRelease stored)
    : history_(history),
      name_(std::move(name)),
      ledger_(std::move(stored.ledger)),
      running_(std::move(stored.running)) {}

void ReleaseRecord::Save() {
  first_save_at_.reset();
  history_.Save(name_, ledger_, running_);
}

void ReleaseRecord::EnsureMirrored() {
  if (ledger_.generation != 0) return;
  ledger_.generation = 1;
  Save();
}

TimePoint ReleaseRecord::SaveFirstIfDue(const PodStatus& status, TimePoint now) {
  if (!first_save_at_ || !HasStartedAny(status)) return TimePoint::max();
  first_save_at_ = std::min(*first_save_at_, now + kFirstSaveDelay);
  if (*first_save_at_ <= now) Save();
  return first_save_at_.value_or(TimePoint::max());
}

void ReleaseRecord::Archive() {
  if (!running_) return;
  const Revision& revision = *ledger_.Find(ledger_.running);
  const std::pair now(revision.number, revision.WasReady());
  if (std::exchange(archived_, now) != now) history_.SaveManifest(name_, revision, *running_);
}

Task<Status> ReleaseRecord::ArchiveAndFlush() {
  Archive();
  co_return co_await history_.FlushRevision(name_, ledger_.running);
}

}  // namespace podloop
