#include "base/loop/record_writer.h"

#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kLongestRecordFlush = 5s;
constexpr Duration kRecordWriteRetry = 10s;

}  // namespace

uint64_t RecordWriter::NoteChange() {
  ++last_change_;
  retry_.Notify();
  if (writer_.empty()) writer_.Spawn(WriteUntilStored());
  return last_change_;
}

Task<Status> RecordWriter::Flush(uint64_t change) {
  const TimePoint deadline = loop_.Now() + kLongestRecordFlush;
  const uint64_t earlier_tries = tries_;
  if (!IsStored(change)) retry_.Notify();
  while (!IsStored(change)) {
    if (tries_ > earlier_tries && last_tried_ >= change) co_return last_outcome_;
    const bool tried = co_await tried_.WaitUntil(deadline);
    if (!tried) co_return Error{"its disk does not answer", Code::kTimeout};
  }
  co_return {};
}

Task<> RecordWriter::WriteUntilStored() {
  while (!IsStored(last_change_)) {
    const uint64_t change = last_change_;
    const Status outcome = co_await Offload(loop_, snapshot_(), Lane::kCheckpoint);
    if (!outcome && last_outcome_) log::Error("cannot store {}: {}; it is tried again", name_, outcome.error().message);
    last_outcome_ = outcome;
    ++tries_;
    last_tried_ = change;
    if (outcome) last_stored_ = change;
    tried_.Notify();
    if (!outcome && change == last_change_) co_await retry_.WaitFor(kRecordWriteRetry);
  }
}

}  // namespace podloop
