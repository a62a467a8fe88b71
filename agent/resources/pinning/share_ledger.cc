#include "agent/resources/pinning/share_ledger.h"

#include "base/log.h"

namespace podloop::pinning {
namespace {

constexpr const char* kRecordName = "shares";
constexpr Duration kTakeoverRetry = 10s;

Status RemoveKubeletsFiles(CheckpointDisk& root) {
  Status status = root.Remove(ShareLedger::kKubeletsCpus);
  if (status) status = root.Remove(ShareLedger::kKubeletsMemory);
  return status ? root.Sync(".") : status;
}

}  // namespace

ShareLedger::ShareLedger(Loop& loop, Checkpoints& checkpoints, std::shared_ptr<CheckpointDisk> root, bool pins_cpus,
                         bool pins_memory)
    : loop_(loop), checkpoints_(checkpoints), root_(std::move(root)) {
  Load(pins_cpus, pins_memory);
  const ShareRecord loaded = record_;
  if (!pins_cpus) record_.DropCpus();
  if (!pins_memory) record_.DropMemory();
  record_.cpus_confined |= pins_cpus;
  record_.memory_confined |= pins_memory;
  if (record_.cpus_confined && !pins_cpus) {
    log::Warn("cpuManagerPolicy is no longer static, so running containers get every CPU back");
  }
  if (record_.memory_confined && !pins_memory) {
    log::Warn("memoryManagerPolicy is no longer Static, so running containers get every NUMA node's memory back");
  }
  // Where nothing is or was pinned, the kubelet's files hold nothing that could go out of date.
  has_kubelets_files_ &= record_ != ShareRecord();
  if (has_kubelets_files_ || record_ != loaded) Save();
  if (has_kubelets_files_) takeover_.Spawn(FlushUntilStored());
}

void ShareLedger::Load(bool pins_cpus, bool pins_memory) {
  bool found = false;
  bool damaged = false;
  checkpoints_.Load(kKind, [&](const Checkpoints::Record& stored) {
    Result<ShareRecord> read = DecodeShares(stored.data);
    (read ? found : damaged) = true;
    if (read) record_ = std::move(*read);
  });
  damaged |= !found && checkpoints_.HasSetAside(kKind);
  if (damaged && (pins_cpus || pins_memory)) {
    log::Warn("the record of pinned CPUs and memory is damaged, so running pods get theirs anew, with no restart");
  }
  for (const auto& [file, take] :
       {std::pair(kKubeletsCpus, &TakeKubeletsCpus), std::pair(kKubeletsMemory, &TakeKubeletsMemory)}) {
    const Result<std::string> text = root_->Read(file);
    if (text.Is(Code::kNotFound)) continue;
    has_kubelets_files_ = true;
    const Status taken = text ? take(*text, record_) : text.error();
    if (!taken) log::Warn("the kubelet's {} is not used: {}", file, taken.error().message);
  }
}

const Shares& ShareLedger::Of(const PodUid& uid) const {
  static const Shares kNone;
  const auto found = record_.pods.find(uid);
  return found == record_.pods.end() ? kNone : found->second;
}

void ShareLedger::Set(const PodUid& uid, Shares shares) {
  if (shares == Of(uid)) return;
  if (shares.empty()) {
    record_.pods.erase(uid);
  } else {
    record_.pods[uid] = std::move(shares);
  }
  Save();
}

void ShareLedger::NoteConfinement(bool cpus, bool memory) {
  if (cpus == record_.cpus_confined && memory == record_.memory_confined) return;
  record_.cpus_confined = cpus;
  record_.memory_confined = memory;
  Save();
}

void ShareLedger::Save() {
  if (record_ == ShareRecord()) return checkpoints_.Erase(kKind, kRecordName);
  checkpoints_.Save(kKind, kRecordName, EncodeShares(record_));
}

Task<Status> ShareLedger::Flush() {
  Status status = co_await checkpoints_.Flush(kKind, kRecordName);
  // The next agent would believe those files, and forget what has been given since.
  if (status && has_kubelets_files_) {
    status = co_await Offload(loop_, [root = root_] { return RemoveKubeletsFiles(*root); }, Lane::kCheckpoint);
    if (status) has_kubelets_files_ = false;
  }
  if (status) co_return status;
  co_return Reworded(status.error(),
                     "the record of pinned CPUs and memory cannot be written: " + status.error().message);
}

Task<> ShareLedger::FlushUntilStored() {
  while (true) {
    const Status stored = co_await Flush();
    if (stored) co_return;
    co_await Sleep(loop_, kTakeoverRetry);
  }
}

}  // namespace podloop::pinning
