#include "agent/sources/catalogue.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace podloop {
namespace {

void AppendNew(const std::vector<Problem>& before, const std::vector<Problem>& now, std::vector<Problem>& out) {
  std::ranges::copy_if(now, std::back_inserter(out),
                       [&](const Problem& problem) { return std::ranges::find(before, problem) == before.end(); });
}

}  // namespace

std::string_view Name(FileState state) {
  static constexpr std::string_view kNames[] = {"loaded", "last-good", "invalid", "skipped", "writing", "removed"};
  return kNames[static_cast<size_t>(state)];
}

void Catalogue::Restore(const std::string& path, FileContents good) {
  SetGood(path, files_[path], std::move(good));
  changes_.good_versions.clear();
}

bool Catalogue::Offer(const std::string& path, FileReading reading) {
  File& file = files_[path];
  file.mark.reset();
  file.skip_reason.clear();
  if (!file.good) InheritIfRenamed(path, file, reading);
  if (const FileContents* earlier = file.good ? &*file.good : Rival(reading.contents))
    RefuseSuspectEdit(*earlier, reading);
  const bool refused = RefuseTakenUids(path, reading);
  if (HasErrors(reading.findings.problems)) {
    for (const FileObject& object : reading.contents.objects) {
      if (object.pod) reading.findings.unused_pods.push_back(object.pod->ns + "/" + object.pod->manifest_name);
    }
  } else {
    if (file.good)
      std::ranges::transform(file.good->objects, std::inserter(edited_out_, edited_out_.end()), &FileObject::Key);
    SetGood(path, file, std::move(reading.contents));
  }
  SetFindings(path, file, std::move(reading.findings));
  Classify(path, file);
  return !refused;
}

void Catalogue::Skip(const std::string& path, std::string reason) {
  File& file = files_[path];
  if (file.good) {
    Offer(path, Unreadable(path, "it is no longer read: " + reason));
    return;
  }
  file = {.skip_reason = std::move(reason)};
  Classify(path, file);
}

void Catalogue::Mark(const std::string& path, std::optional<FileState> state) {
  File& file = files_[path];
  if (std::exchange(file.mark, state) != state) Touch(file);
  Classify(path, file);
}

void Catalogue::Forget(const std::string& path) {
  const auto file = files_.find(path);
  if (file == files_.end()) return;
  SetGood(path, file->second, std::nullopt);
  for (auto* paths : {&invalid_, &unread_, &leaving_}) paths->erase(path);
  files_.erase(file);
}

// Otherwise renaming a broken file, or breaking it on the way, would lose its last good version.
void Catalogue::InheritIfRenamed(const std::string& path, File& file, const FileReading& reading) {
  for (const std::string& old_path : leaving_) {
    const File& old = files_.at(old_path);
    const auto was_in_old = [&](const FileObject& object) {
      const auto slot = slots_.find(object.Key());
      return slot != slots_.end() && slot->second.offers.contains(old_path);
    };
    const bool same_bytes = old.findings.fingerprint != 0 && old.findings.fingerprint == reading.findings.fingerprint;
    if (old.good && (same_bytes || std::ranges::any_of(reading.contents.objects, was_in_old))) {
      SetGood(path, file, old.good);
      return;
    }
  }
}

// A new file that names an object in use, such as a tool's draft, is as much an edit of that object.
const FileContents* Catalogue::Rival(const FileContents& contents) const {
  for (const FileObject& object : contents.objects) {
    const auto slot = slots_.find(object.Key());
    if (slot != slots_.end() && !slot->second.offers.empty()) return GoodVersion(slot->second.offers.begin()->first);
  }
  return nullptr;
}

// A copy of a dumped pod keeps its metadata.uid, and the node tells pods apart by that alone.
bool Catalogue::RefuseTakenUids(const std::string& path, FileReading& reading) const {
  std::map<PodUid, ObjectKey> owners;
  bool refused = false;
  for (const FileObject& object : reading.contents.objects) {
    if (!object.HasExplicitUid()) continue;
    const PodUid& uid = object.pod->uid;
    for (auto use = explicit_uids_.lower_bound({uid, ""}); use != explicit_uids_.end() && use->first == uid; ++use) {
      if (use->second == path) continue;
      for (const FileObject& other : files_.at(use->second).good->objects) {
        if (other.pod && other.pod->uid == uid) owners.emplace(uid, other.Key());
      }
    }
    const ObjectKey& owner = owners.emplace(uid, object.Key()).first->second;
    if (owner == object.Key()) continue;
    reading.findings.problems.push_back(
        {path, object.line, "metadata.uid", fmt::format("is already the UID of {}; leave it out", Describe(owner))});
    refused = true;
  }
  return refused;
}

void Catalogue::SetGood(const std::string& path, File& file, std::optional<FileContents> good) {
  if (file.good && good ? !file.good->SameAs(*good) : file.good || good) changes_.good_versions.push_back(path);
  Touch(file);
  if (file.good) {
    for (const FileObject& object : file.good->objects) {
      slots_[object.Key()].offers.erase(path);
      if (object.HasExplicitUid()) explicit_uids_.erase({object.pod->uid, path});
    }
  }
  file.good = std::move(good);
  if (!file.good) return;
  for (FileObject& object : file.good->objects) {
    Slot& slot = slots_[object.Key()];
    if (object.SameAs(slot.used)) object = {slot.used.pod, slot.used.data, object.line};
    slot.offers[path] = object;
    if (object.HasExplicitUid()) explicit_uids_.emplace(object.pod->uid, path);
  }
  Touch(file);
}

void Catalogue::SetFindings(const std::string& path, File& file, FileFindings findings) {
  AppendNew(file.findings.problems, findings.problems, changes_.problems);
  if (HasErrors(file.findings.problems) && !HasErrors(findings.problems)) changes_.mended.push_back(path);
  file.findings = std::move(findings);
}

void Catalogue::Touch(const File& file) {
  if (!file.good) return;
  for (const FileObject& object : file.good->objects) touched_.insert(object.Key());
}

void Catalogue::Classify(const std::string& path, const File& file) {
  for (auto* paths : {&invalid_, &unread_, &leaving_}) paths->erase(path);
  if (!file.good && file.skip_reason.empty() && !file.findings.stray) {
    (file.findings.problems.empty() ? unread_ : invalid_).insert(path);
  }
  if (file.mark == FileState::kRemoved) leaving_.insert(path);
}

Catalogue::Changes Catalogue::TakeChanges(TimePoint now) {
  // It may be on its way to another file.
  for (const ObjectKey& key : std::exchange(edited_out_, {})) {
    const Slot& slot = slots_[key];
    if (slot.used && slot.offers.empty()) lingering_.emplace(key, now + kSettleTime);
  }
  std::erase_if(lingering_, [&](const auto& entry) {
    const bool over = entry.second <= now || !slots_[entry.first].offers.empty();
    if (over) touched_.insert(entry.first);
    return over;
  });
  for (const ObjectKey& key : std::exchange(touched_, {})) {
    if (!lingering_.contains(key)) Resolve(key);
  }
  return std::exchange(changes_, {});
}

void Catalogue::Resolve(const ObjectKey& key) {
  Slot& slot = slots_[key];
  const FileObject winner = slot.offers.empty() ? FileObject() : slot.offers.begin()->second;
  if (!winner.SameAs(slot.used)) changes_.objects.push_back({key, std::exchange(slot.used, winner), winner});
  NoteClashes(key, slot);
  if (!winner) slots_.erase(key);
}

void Catalogue::NoteClashes(const ObjectKey& key, const Slot& slot) {
  std::vector<Problem> clashes;
  const std::string* first = nullptr;
  for (const auto& [path, object] : slot.offers) {
    if (leaving_.contains(path)) continue;
    if (first == nullptr) {
      first = &path;
      continue;
    }
    clashes.push_back({
        .file = path,
        .line = object.line,
        .message = fmt::format("{} is also in {}, which is used because its name sorts first", Describe(key), *first),
        .object = Describe(key),
    });
  }
  AppendNew(clashes_[key], clashes, changes_.problems);
  clashes_[key] = std::move(clashes);
  if (clashes_[key].empty()) clashes_.erase(key);
}

std::optional<TimePoint> Catalogue::NextExpiry() const {
  if (lingering_.empty()) return std::nullopt;
  return std::ranges::min_element(lingering_, {}, [](const auto& entry) { return entry.second; })->second;
}

std::vector<std::string> Catalogue::Paths() const {
  std::vector<std::string> paths;
  paths.reserve(files_.size());
  for (const auto& [path, file] : files_) paths.push_back(path);
  return paths;
}

const FileContents* Catalogue::GoodVersion(const std::string& path) const {
  const auto file = files_.find(path);
  return file != files_.end() && file->second.good ? &*file->second.good : nullptr;
}

FileObject Catalogue::Find(const ObjectKey& key) const {
  const auto slot = slots_.find(key);
  return slot == slots_.end() ? FileObject() : slot->second.used;
}

std::vector<PodPtr> Catalogue::Pods() const {
  std::vector<PodPtr> pods;
  for (const auto& [key, slot] : slots_) {
    if (slot.used.pod) pods.push_back(slot.used.pod);
  }
  return pods;
}

std::vector<FileReport> Catalogue::Report() const {
  std::vector<FileReport> reports;
  reports.reserve(files_.size());
  for (const auto& [path, file] : files_) reports.push_back(ReportOf(path, file));
  return reports;
}

FileReport Catalogue::ReportOf(const std::string& path, const File& file) const {
  const FileState state = !file.skip_reason.empty()           ? FileState::kSkipped
                          : !file.good                        ? FileState::kInvalid
                          : HasErrors(file.findings.problems) ? FileState::kLastGood
                                                              : FileState::kLoaded;
  FileReport report{
      .path = path,
      .state = file.mark.value_or(state),
      .skip_reason = file.skip_reason,
      .problems = file.findings.problems,
      .skipped_objects = file.findings.skipped,
      .unused_pods = file.findings.unused_pods,
  };
  if (!file.good) return report;
  for (const FileObject& object : file.good->objects) {
    const ObjectKey key = object.Key();
    const std::string& winner = slots_.at(key).offers.begin()->first;
    report.objects.push_back(
        {std::string(Name(key.kind)), key.ns, key.name, object.line, winner == path ? "" : winner});
    if (const auto clashes = clashes_.find(key); clashes != clashes_.end()) {
      std::ranges::copy_if(clashes->second, std::back_inserter(report.problems),
                           [&](const Problem& clash) { return clash.file == path; });
    }
  }
  return report;
}

}  // namespace podloop
