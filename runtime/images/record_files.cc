#include "runtime/images/record_files.h"

#include "base/files.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kLongestRecordFlush = 30s;
constexpr Duration kRecordRetry = 10s;

Status WriteDurably(CheckpointDisk& disk, const std::string& path, const std::string& bytes) {
  if (Status written = disk.Write(path, bytes); !written) return written;
  const std::string folder = ParentOf(path);
  if (Status synced = disk.Sync(folder); !synced) return synced;
  // The folder itself may be new.
  return disk.Sync(ParentOf(folder));
}

}  // namespace

RecordFiles::RecordFiles(Loop& loop, std::shared_ptr<CheckpointDisk> disk)
    : loop_(loop), disk_(std::move(disk)), queued_(loop), written_(loop) {}

Status RecordFiles::Load(std::string_view folder,
                         const std::function<void(const std::string&, const Result<std::string>&)>& take) {
  const auto names = disk_->List(std::string(folder));
  if (!names) return names.Is(Code::kNotFound) ? Status() : names.error();
  for (const std::string& name : *names) {
    if (!name.starts_with("sha256-")) continue;
    const std::string path = fmt::format("{}/{}", folder, name);
    if (name.ends_with(kDraftSuffix)) {
      Remove(path);
    } else {
      take(path, disk_->Read(path));
    }
  }
  return {};
}

void RecordFiles::Put(const std::string& path, std::string bytes) { Queue(path, std::move(bytes)); }

void RecordFiles::Remove(const std::string& path) { Queue(path, std::nullopt); }

void RecordFiles::Queue(const std::string& path, std::optional<std::string> bytes) {
  pending_[path] = {std::move(bytes), ++turns_, {}};
  queued_.Notify();
  if (writer_.empty()) writer_.Spawn(WriteUntilDone());
}

Task<Status> RecordFiles::Flush(std::string path) {
  const TimePoint deadline = loop_.Now() + kLongestRecordFlush;
  while (pending_.contains(path)) {
    if (const std::optional<Error>& failure = pending_.at(path).failure) co_return *failure;
    if (!co_await written_.WaitUntil(deadline)) co_return Error{"the disk does not answer", Code::kTimeout};
  }
  co_return {};
}

// Off the loop. A removal is not synced: what a power cut brings back is only more cautious.
RecordFiles::Changes RecordFiles::Apply(CheckpointDisk& disk, Changes changes) {
  const auto failure_of = [](const Status& status) { return status ? std::nullopt : std::optional(status.error()); };
  std::optional<Error> failed_write;
  for (auto& [path, change] : changes) {
    if (!change.bytes) continue;
    change.failure = failure_of(WriteDurably(disk, path, *change.bytes));
    if (change.failure) failed_write = change.failure;
  }
  for (auto& [path, change] : changes) {
    if (!change.bytes) change.failure = failed_write ? failed_write : failure_of(disk.Remove(path));
  }
  return changes;
}

Task<> RecordFiles::WriteUntilDone() {
  while (!pending_.empty()) {
    const uint64_t last_turn = turns_;
    auto apply = [disk = disk_, changes = pending_]() mutable { return Apply(*disk, std::move(changes)); };
    const Changes applied = co_await Offload(loop_, std::move(apply), Lane::kCheckpoint);
    for (const auto& [path, change] : applied) {
      Change& newest = pending_.at(path);
      if (newest.turn != change.turn) continue;
      if (!change.failure) {
        pending_.erase(path);
      } else if (!std::exchange(newest.failure, change.failure) && change.bytes) {
        log::Error("cannot store {}: {}; it is tried again", path, change.failure->message);
      }
    }
    written_.Notify();
    if (!pending_.empty() && turns_ == last_turn) co_await queued_.WaitFor(kRecordRetry);
  }
}

}  // namespace podloop
