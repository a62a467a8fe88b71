#include "agent/plugins/devices/device_ledger.h"

#include "base/files.h"
#include "base/log.h"

namespace podloop {
namespace {

Result<DeviceRecord> ReadDeviceRecord(CheckpointDisk& disk, const std::string& path) {
  const Result<std::string> text = disk.Read(path);
  return text ? DecodeDeviceRecord(*text) : text.error();
}

Status WriteDeviceRecord(const DeviceLedger::Disks& disks, const DeviceRecord& record) {
  const std::string text = EncodeDeviceRecord(record);
  const auto store = [&](CheckpointDisk& disk, const std::string& path) {
    const Status written = disk.Write(path, text);
    return written ? disk.Sync(ParentOf(path)) : written;
  };
  const Status copied = store(*disks.own, DeviceLedger::kCopy);
  return copied ? store(*disks.kubelets, DeviceLedger::kFile) : copied;
}

}  // namespace

DeviceLedger::DeviceLedger(Loop& loop, Disks disks, const std::string& boot_id)
    : disks_(std::move(disks)), writer_(loop, kFile, [this] {
        return [to = disks_, record = record_] { return WriteDeviceRecord(to, record); };
      }) {
  Load();
  // A grant names device nodes and folders, which a reboot may have renumbered or emptied.
  for (auto& [uid, assignments] : record_.pods) {
    if (record_.boot_id.empty()) of_unknown_boot_.insert(uid);
    if (record_.boot_id.empty() || record_.boot_id == boot_id) continue;
    for (Assignment& assignment : assignments) assignment.grant.reset();
  }
  if (of_unknown_boot_.empty()) record_.boot_id = boot_id;
  // This mends a damaged file, and a copy that a kubelet has left behind the times.
  if (was_lost_ || !record_.resources.empty()) writer_.NoteChange();
}

void DeviceLedger::Load() {
  Result<DeviceRecord> read = ReadDeviceRecord(*disks_.kubelets, kFile);
  if (!read) {
    const Error problem = read.error();
    read = ReadDeviceRecord(*disks_.own, kCopy);
    was_lost_ = !read && (problem.code != Code::kNotFound || !read.Is(Code::kNotFound));
    if (read) log::Warn("{} is not used ({}); its copy is", kFile, problem.message);
    if (was_lost_) {
      log::Error("{} is not used ({}) and has no sound copy; restart the pods that have devices", kFile,
                 problem.message);
    }
  }
  if (read) record_ = std::move(*read);
}

void DeviceLedger::DropGrantsOfUnknownBoot(const PodUid& uid) {
  if (of_unknown_boot_.erase(uid) == 0) return;
  Assignments assignments = Of(uid);
  for (Assignment& assignment : assignments) assignment.grant.reset();
  Set(uid, std::move(assignments));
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
    pod_changes_.erase(uid);
    of_unknown_boot_.erase(uid);
    writer_.NoteChange();
  } else {
    record_.pods[uid] = std::move(assignments);
    pod_changes_[uid] = writer_.NoteChange();
  }
}

void DeviceLedger::Set(const std::string& resource, KnownResource known) {
  const auto [entry, is_new] = record_.resources.try_emplace(resource);
  if (!is_new && entry->second == known) return;
  entry->second = std::move(known);
  const uint64_t change = writer_.NoteChange();
  if (is_new) name_changes_[resource] = change;
}

Task<Status> DeviceLedger::Flush(PodUid uid) {
  const auto found = pod_changes_.find(uid);
  return AwaitWrite(found == pod_changes_.end() ? 0 : found->second);
}

Task<Status> DeviceLedger::FlushName(std::string resource) {
  const auto found = name_changes_.find(resource);
  return AwaitWrite(found == name_changes_.end() ? 0 : found->second);
}

Task<Status> DeviceLedger::AwaitWrite(uint64_t change) {
  const Status stored = co_await writer_.Flush(change);
  if (stored) co_return {};
  co_return Reworded(stored.error(), "the device checkpoint cannot be written: " + stored.error().message);
}

}  // namespace podloop
