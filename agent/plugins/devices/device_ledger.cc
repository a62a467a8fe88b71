#include "agent/plugins/devices/device_ledger.h"

#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kLongestLedgerFlush = 5s;
constexpr Duration kLedgerWriteRetry = 10s;

Result<DeviceRecord> ReadDeviceRecord(CheckpointDisk& disk, const std::string& path) {
  const Result<std::string> text = disk.Read(path);
  return text ? DecodeDeviceRecord(*text) : text.error();
}

Status WriteDeviceRecord(CheckpointDisk& disk, const DeviceRecord& record) {
  const std::string text = EncodeDeviceRecord(record);
  for (const char* path : {DeviceLedger::kCopy, DeviceLedger::kFile}) {
    if (Status written = disk.Write(path, text); !written) return written;
  }
  return disk.Sync(DeviceLedger::kFolder);
}

}  // namespace

DeviceLedger::DeviceLedger(Loop& loop, std::shared_ptr<CheckpointDisk> disk, const std::string& boot_id)
    : loop_(loop), disk_(std::move(disk)), retry_(loop), tried_(loop) {
  Load();
  // A grant names device nodes and folders, which a reboot may have renumbered or emptied.
  if (!record_.boot_id.empty() && record_.boot_id != boot_id) {
    for (auto& [uid, assignments] : record_.pods) {
      for (Assignment& assignment : assignments) assignment.grant.reset();
    }
  }
  record_.boot_id = boot_id;
  // This mends a damaged file, and a copy that a kubelet has left behind the times.
  if (!record_.resources.empty()) NoteChange();
}

void DeviceLedger::Load() {
  Result<DeviceRecord> read = ReadDeviceRecord(*disk_, kFile);
  if (!read) {
    const Error problem = read.error();
    read = ReadDeviceRecord(*disk_, kCopy);
    if (read) {
      log::Warn("{} is not used ({}); its copy is", kFile, problem.message);
    } else if (problem.code != Code::kNotFound) {
      log::Error("{} is not used ({}) and has no sound copy; restart the pods that have devices", kFile,
                 problem.message);
    }
  }
  if (read) record_ = std::move(*read);
}

const Assignments& DeviceLedger::Of(const PodUid& uid) const {
  static const Assignments kNone;
  const auto found = record_.pods.find(uid);
  return found == record_.pods.end() ? kNone : found->second;
}

DeviceIds DeviceLedger::Taken(std::string_view resource) const {
  DeviceIds taken;
  for (const auto& [uid, assignments] : record_.pods) {
    for (const Assignment& assignment : assignments) {
      if (assignment.resource == resource) taken.merge(assignment.Ids());
    }
  }
  return taken;
}

void DeviceLedger::Set(const PodUid& uid, Assignments assignments) {
  if (assignments == Of(uid)) return;
  if (assignments.empty()) {
    record_.pods.erase(uid);
    unwritten_pods_.erase(uid);
    NoteChange();
  } else {
    record_.pods[uid] = std::move(assignments);
    unwritten_pods_[uid] = NoteChange();
  }
}

void DeviceLedger::Set(const std::string& resource, KnownResource known) {
  const auto [entry, is_new] = record_.resources.try_emplace(resource);
  if (!is_new && entry->second == known) return;
  entry->second = std::move(known);
  const uint64_t change = NoteChange();
  if (is_new) unwritten_names_[resource] = change;
}

uint64_t DeviceLedger::NoteChange() {
  ++last_change_;
  if (writer_.empty()) writer_.Spawn(WriteChanges());
  retry_.Notify();
  return last_change_;
}

Task<Status> DeviceLedger::Flush(PodUid uid) {
  const auto found = unwritten_pods_.find(uid);
  return AwaitWrite(found == unwritten_pods_.end() ? 0 : found->second);
}

Task<Status> DeviceLedger::FlushName(std::string resource) {
  const auto found = unwritten_names_.find(resource);
  return AwaitWrite(found == unwritten_names_.end() ? 0 : found->second);
}

Task<Status> DeviceLedger::AwaitWrite(uint64_t change) {
  const TimePoint deadline = loop_.Now() + kLongestLedgerFlush;
  while (last_tried_ < change) {
    const bool tried = co_await tried_.WaitUntil(deadline);
    if (!tried) co_return Error{"the device checkpoint cannot be written: its disk does not answer", Code::kTimeout};
  }
  if (last_written_ >= change) co_return {};
  co_return Reworded(last_outcome_.error(),
                     "the device checkpoint cannot be written: " + last_outcome_.error().message);
}

Task<> DeviceLedger::WriteChanges() {
  while (last_written_ < last_change_) {
    if (last_tried_ == last_change_) co_await retry_.WaitFor(kLedgerWriteRetry);
    const uint64_t change = last_change_;
    const Status outcome =
        co_await Offload(loop_, [disk = disk_, record = record_] { return WriteDeviceRecord(*disk, record); });
    if (!outcome && last_outcome_) log::Error("cannot store {}: {}; it is tried again", kFile, outcome.error().message);
    last_outcome_ = outcome;
    last_tried_ = change;
    if (outcome) last_written_ = change;
    const auto is_written = [this](const auto& entry) { return entry.second <= last_written_; };
    std::erase_if(unwritten_pods_, is_written);
    std::erase_if(unwritten_names_, is_written);
    tried_.Notify();
  }
}

}  // namespace podloop
