#include "base/loop/checkpoints.h"

#include <cctype>
#include <map>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kLongestFlush = 5s;
constexpr Duration kWriteRetry = 10s;
constexpr size_t kLargestBatch = 16;
constexpr std::string_view kSuffix = ".ckpt";
constexpr std::string_view kAsideSuffix = ".damaged";

// The true name is inside the record, so the file's name only has to be safe and its own.
std::string RecordPath(CheckpointKind kind, std::string_view name) {
  std::string stem(name.substr(0, 120));
  for (char& c : stem) {
    if (std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '-') c = '_';
  }
  if (stem != name) stem += fmt::format(".{:016x}", Fingerprint(name));
  return fmt::format("{}/{}{}", kind.folder, stem, kSuffix);
}

std::string AsidePath(const std::string& record_path) { return record_path + std::string(kAsideSuffix); }

// A line with the checksum of the rest, then one JSON object.
std::string Sealed(std::string_view body) { return fmt::format("podloop {:016x}\n{}", Fingerprint(body), body); }

Result<Checkpoints::Record> Unseal(CheckpointKind kind, std::string_view bytes) {
  const std::string_view body = bytes.substr(bytes.find('\n') + 1);
  if (Sealed(body) != bytes) return Error{"its checksum does not match"};
  auto parsed = ParseJson(body);
  if (!parsed) return parsed.error();
  const JsonView record(*parsed);
  const int version = static_cast<int>(record["version"].Int());
  if (version < 1 || version > kind.version) {
    return Error{fmt::format("it has format {}, and this podloop reads up to {}", version, kind.version)};
  }
  return Checkpoints::Record{record["name"].String(), version, record["data"].Value()};
}

}  // namespace

struct Checkpoints::Change {
  std::string path;
  std::optional<std::string> bytes;
  uint64_t turn;
  Status outcome{};
};

Checkpoints::Checkpoints(Loop& loop, std::shared_ptr<CheckpointDisk> disk)
    : loop_(loop), disk_(std::move(disk)), queued_(loop), written_(loop) {
  tasks_.Spawn(WriteForever());
}

void Checkpoints::Load(CheckpointKind kind, const std::function<void(Record)>& take) {
  const auto report = [&](const std::string& path, const Error& error) {
    log::Error("cannot read checkpoint {}: {}", path, error.message);
    problems_[path] = error.message;
  };
  const std::string folder(kind.folder);
  const auto names = disk_->List(folder);
  if (!names) {
    if (!names.Is(Code::kNotFound)) report(folder, names.error());
    return;
  }
  for (const std::string& name : *names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (name.ends_with(kAsideSuffix)) set_aside_.insert(path);
    // A write that was cut short may have left a Secret in it.
    if (name.ends_with(kDraftSuffix)) Queue(path, std::nullopt);
    if (!name.ends_with(kSuffix)) continue;
    if (const auto bytes = disk_->Read(path); !bytes) {
      report(path, bytes.error());
    } else if (auto record = Unseal(kind, *bytes)) {
      take(std::move(*record));
    } else {
      SetAside(path, *bytes, record.error().message);
    }
  }
}

Task<Result<Checkpoints::Record>> Checkpoints::Read(CheckpointKind kind, std::string name) {
  const std::string path = RecordPath(kind, name);
  Result<std::string> bytes = Error{"it has been erased", Code::kNotFound};
  if (const auto pending = pending_.find(path); pending == pending_.end()) {
    bytes = co_await Offload(loop_, [disk = disk_, path] { return disk->Read(path); }, Lane::kCheckpoint);
  } else if (pending->second.bytes) {
    bytes = *pending->second.bytes;
  }
  if (!bytes) co_return bytes.error();
  auto record = Unseal(kind, *bytes);
  if (!record) co_return Error{record.error().message, Code::kInvalid};
  co_return record;
}

void Checkpoints::SetAside(const std::string& path, const std::string& bytes, const std::string& why) {
  const std::string aside = AsidePath(path);
  set_aside_.insert(aside);
  const bool moved = disk_->Write(aside, bytes) && disk_->Sync(ParentOf(aside)) && disk_->Remove(path);
  log::Error("checkpoint {} is not used because {}{}", path, why, moved ? "; it is kept as " + aside : "");
  problems_[moved ? aside : path] = why;
  if (moved) return;
  Queue(aside, bytes);
  Queue(path, std::nullopt);
}

void Checkpoints::Save(CheckpointKind kind, std::string_view name, const json::value& data) {
  Queue(RecordPath(kind, name),
        Sealed(ValidUtf8(fmt::format("{{\"version\":{},\"name\":{},\"data\":{}}}\n", kind.version,
                                     json::serialize(json::string_view(name)), json::serialize(data)))));
}

void Checkpoints::Erase(CheckpointKind kind, std::string_view name) {
  std::string path = RecordPath(kind, name);
  if (set_aside_.erase(AsidePath(path)) > 0) Queue(AsidePath(path), std::nullopt);
  Queue(std::move(path), std::nullopt);
}

void Checkpoints::KeepSetAsideOnly(CheckpointKind kind, const std::vector<std::string>& names) {
  std::set<std::string> kept;
  for (const std::string& name : names) kept.insert(AsidePath(RecordPath(kind, name)));
  const std::string folder = fmt::format("{}/", kind.folder);
  std::erase_if(set_aside_, [&](const std::string& path) {
    if (!path.starts_with(folder) || kept.contains(path)) return false;
    Queue(path, std::nullopt);
    return true;
  });
}

bool Checkpoints::HasSetAside(CheckpointKind kind) const {
  const std::string folder = fmt::format("{}/", kind.folder);
  const auto first = set_aside_.lower_bound(folder);
  return first != set_aside_.end() && first->starts_with(folder);
}

void Checkpoints::Queue(std::string path, std::optional<std::string> bytes) {
  const auto [entry, added] = pending_.try_emplace(path);
  // A newer value takes over the turn of one that still waits, so a busy record is not put off for ever.
  const uint64_t turn = !added && queue_.contains(entry->second.turn) ? entry->second.turn : ++turns_;
  entry->second = {std::move(bytes), turn};
  queue_[turn] = std::move(path);
  queued_.Notify();
}

Task<Status> Checkpoints::Flush(CheckpointKind kind, std::string name) {
  const std::string path = RecordPath(kind, name);
  const TimePoint deadline = loop_.Now() + kLongestFlush;
  while (pending_.contains(path)) {
    if (pending_.at(path).failed) co_return Error{problems_.at(path)};
    if (!co_await written_.WaitUntil(deadline)) co_return Error{"the state disk does not answer", Code::kTimeout};
  }
  co_return {};
}

Task<> Checkpoints::FlushAll() {
  const TimePoint deadline = loop_.Now() + kLongestFlush;
  while (writing_ || !queue_.empty()) {
    if (!co_await written_.WaitUntil(deadline)) co_return;
  }
}

Task<> Checkpoints::WriteForever() {
  TimePoint retry_at;
  while (true) {
    if (!queue_.empty()) {
      co_await WriteBatch();
    } else if (pending_.empty()) {
      co_await queued_.Wait();
    } else if (loop_.Now() < retry_at) {
      co_await queued_.WaitUntil(retry_at);
    } else {
      retry_at = loop_.Now() + kWriteRetry;
      for (const auto& [path, pending] : pending_) queue_.emplace(pending.turn, path);
    }
  }
}

// Off the loop. The changes in a folder share one sync of it.
void Checkpoints::Apply(CheckpointDisk& disk, std::vector<Change>& changes) {
  CheckpointDisk::Files files;
  for (const Change& change : changes) {
    if (change.bytes) files[change.path] = *change.bytes;
  }
  const bool drafted = disk.WriteDrafts(files);
  for (Change& change : changes) {
    if (drafted && change.bytes && disk.PlaceDraft(change.path)) continue;
    change.outcome = change.bytes ? disk.Write(change.path, *change.bytes) : disk.Remove(change.path);
  }
  std::map<std::string, Status> synced;
  for (Change& change : changes) {
    if (!change.outcome) continue;
    const auto [folder, first] = synced.try_emplace(ParentOf(change.path));
    if (first) folder->second = disk.Sync(folder->first);
    change.outcome = folder->second;
  }
}

Task<> Checkpoints::WriteBatch() {
  std::vector<Change> changes;
  while (!queue_.empty() && changes.size() < kLargestBatch) {
    std::string path = std::move(queue_.extract(queue_.begin()).mapped());
    const Pending& pending = pending_.at(path);
    changes.push_back({std::move(path), pending.bytes, pending.turn});
  }
  auto write = [disk = disk_, changes = std::move(changes)]() mutable {
    Apply(*disk, changes);
    return std::move(changes);
  };
  writing_ = true;
  const std::vector<Change> written = co_await Offload(loop_, std::move(write), Lane::kCheckpoint);
  writing_ = false;
  for (const Change& change : written) Settle(change);
  written_.Notify();
}

void Checkpoints::Settle(const Change& change) {
  if (change.outcome) {
    problems_.erase(change.path);
  } else if (problems_.insert_or_assign(change.path, change.outcome.error().message).second) {
    log::Error("cannot store checkpoint {}: {}; pods keep running and it is tried again", change.path,
               change.outcome.error().message);
  }
  // A value that came during the write has a new turn.
  if (pending_.at(change.path).turn != change.turn) return;
  if (change.outcome) {
    pending_.erase(change.path);
  } else {
    pending_.at(change.path).failed = true;
  }
}

}  // namespace podloop
