#include "agent/sources/catalogue.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "api/pod_facts.h"

namespace podloop {
namespace {

void AppendNew(const std::vector<Problem>& before, const std::vector<Problem>& now, std::vector<Problem>& out) {
  std::set<std::string> known;
  for (const Problem& problem : before) known.insert(Describe(problem));
  std::ranges::copy_if(now, std::back_inserter(out),
                       [&](const Problem& problem) { return !known.contains(Describe(problem)); });
}

uint64_t MarkOf(const ObjectKey& key) { return NameMark(Name(key.kind), key.name); }

}  // namespace

std::string_view Name(FileState state) {
  static constexpr std::string_view kNames[] = {"loaded", "last-good", "invalid", "skipped", "writing", "removed"};
  return kNames[static_cast<size_t>(state)];
}

void Catalogue::Restore(const std::string& path, FileContents good) {
  File& file = files_[path];
  file.identity = good.identity;
  SetGood(path, file, std::move(good));
  changes_.good_versions.clear();
}

Catalogue::Answer Catalogue::Offer(const std::string& path, FileReading reading) {
  const std::string earlier = EarlierPath(path, reading.contents);
  // A new file that names an object in use, such as a tool's draft, is as much an edit of that object.
  const std::string edited = earlier.empty() ? RivalPath(reading.contents) : earlier;
  if (!edited.empty()) RefuseSuspectEdit(*GoodVersion(edited), reading);
  Identify(path, reading.contents.identity);
  if (!HasErrors(reading.findings.problems) && DependsOnRuntime(edited, reading.contents)) {
    Mark(path, FileState::kWriting, FileWait::kRuntime);
    return Answer::kAwaitsRuntime;
  }
  File& file = files_[path];
  file.mark.reset();
  file.skip_reason.clear();
  const bool refused = RefuseTakenUids(path, earlier, reading);
  if (HasErrors(reading.findings.problems)) {
    for (const FileObject& object : reading.contents.objects) {
      if (!object.pod) continue;
      reading.findings.unused_pods.push_back(object.pod->ns + "/" + object.pod->manifest_name);
      reading.findings.mentions.marks.push_back(MarkOf(object.Key()));
      for (const ImageUse& use : ImagesOf(object.pod->spec)) reading.findings.mentions.images.push_back(use.image);
    }
    Touch(path, file);
  } else {
    SpareRunningPods(edited, reading.contents);
    if (file.good)
      std::ranges::transform(file.good->objects, std::inserter(edited_out_, edited_out_.end()), &FileObject::Key);
    reading.contents.identity = file.identity;
    SetGood(path, file, std::move(reading.contents));
  }
  SetFindings(path, file, std::move(reading.findings));
  Classify(path, file);
  return refused ? Answer::kUidInUse : Answer::kTaken;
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

void Catalogue::Mark(const std::string& path, std::optional<FileState> state, FileWait wait) {
  File& file = files_[path];
  file.wait = wait;
  if (std::exchange(file.mark, state) != state) Touch(path, file);
  Classify(path, file);
}

void Catalogue::Identify(const std::string& path, uint64_t identity) {
  File& file = files_[path];
  if (identity == 0 || std::exchange(file.identity, identity) == identity) return;
  Classify(path, file);
  if (!file.good) return;
  file.good->identity = identity;
  changes_.good_versions.insert(path);
}

void Catalogue::Forget(const std::string& path) {
  const auto found = files_.find(path);
  if (found == files_.end()) return;
  const FileContents good = found->second.good.value_or(FileContents());
  const std::vector<uint64_t> kin = KinMarks(path, found->second.identity);
  SetGood(path, found->second, std::nullopt);
  for (auto* paths : {&invalid_, &unread_, &nameless_, &awaiting_runtime_}) paths->erase(path);
  for (FileIndex* index : {&leaving_, &faulty_}) index->Set(path, {});
  files_.erase(found);

  std::set<std::string> heirs;
  for (const FileObject& object : good.objects) {
    const std::string* found_heir = faulty_.Find(MarkOf(object.Key()));
    if (found_heir == nullptr) found_heir = faulty_.Find(kin);
    if (found_heir == nullptr) continue;
    if (const std::string heir = *found_heir; Bequeath(object, heir)) heirs.insert(heir);
  }
  for (const std::string& heir : heirs)
    files_.at(heir).good->oddities.insert(good.oddities.begin(), good.oddities.end());
}

// Otherwise a file that is renamed or split, and broken on the way, would lose its last good version.
bool Catalogue::Bequeath(FileObject object, const std::string& heir) {
  if (!slots_[object.Key()].offers.empty()) return false;
  File& file = files_.at(heir);
  if (!file.good) {
    file.good = FileContents{.identity = file.identity};
    Classify(heir, file);
  }
  object.line = 0;
  AddOffer(heir, file.good->objects.emplace_back(std::move(object)));
  changes_.good_versions.insert(heir);
  return true;
}

std::string Catalogue::EarlierPath(const std::string& path, const FileContents& contents) const {
  if (GoodVersion(path) != nullptr) return path;
  const std::string* renamed = leaving_.Find(KinMarks(path, contents.identity));
  return renamed != nullptr ? *renamed : "";
}

const FileContents* Catalogue::EarlierVersion(const std::string& path, const FileReading& reading) const {
  return GoodVersion(EarlierPath(path, reading.contents));
}

std::string Catalogue::RivalPath(const FileContents& contents) const {
  for (const FileObject& object : contents.objects) {
    const auto slot = slots_.find(object.Key());
    if (slot != slots_.end() && !slot->second.offers.empty()) return slot->second.offers.begin()->first;
  }
  return "";
}

bool Catalogue::DependsOnRuntime(const std::string& earlier, const FileContents& contents) const {
  if (holders_ == nullptr || holders_->HasListedRuntime()) return false;
  return std::ranges::any_of(contents.objects, [&](const FileObject& object) {
    return object.pod && !uids_.Has(earlier, object) && (object.HasExplicitUid() || !LostFieldsOf(*object.pod).empty());
  });
}

std::optional<UidHolder> Catalogue::HolderOf(const PodUid& uid) const {
  return holders_ != nullptr ? holders_->HolderOf(uid) : std::nullopt;
}

// A lost field holds back only a new pod. One that is new in an edit of `earlier` has been refused by now.
void Catalogue::SpareRunningPods(const std::string& earlier, FileContents& contents) const {
  for (FileObject& object : contents.objects) {
    if (!object.pod || object.pod->unsupported.empty()) continue;
    const auto slot = slots_.find(object.Key());
    const bool is_edit = slot != slots_.end() && slot->second.offers.contains(earlier);
    const std::optional<UidHolder> holder = HolderOf(object.pod->uid);
    if (is_edit ? LostFieldsOf(*slot->second.offers.at(earlier).pod).empty() : holder && holder->left_running) {
      object.pod = WithoutLostFields(object.pod);
    }
  }
}

bool Catalogue::RefuseTakenUids(const std::string& path, const std::string& earlier, FileReading& reading) {
  std::map<PodUid, ObjectKey> in_this_file;
  for (const FileObject& object : reading.contents.objects) {
    if (object.pod && (!object.HasExplicitUid() || uids_.Has(earlier, object))) {
      in_this_file.emplace(object.pod->uid, object.Key());
    }
  }
  bool refused = false;
  std::set<ObjectKey> in_use_by_mistake;
  for (const FileObject& object : reading.contents.objects) {
    if (!object.pod) continue;
    const ObjectKey& first = in_this_file.emplace(object.pod->uid, object.Key()).first->second;
    const std::string owner =
        first != object.Key() ? Describe(first) : uids_.OwnerOf(object, earlier, HolderOf(object.pod->uid));
    if (owner.empty()) continue;
    reading.findings.problems.push_back(
        {path, object.line, "metadata.uid",
         object.HasExplicitUid() ? fmt::format("is already the UID of {}; leave it out", owner)
                                 : fmt::format("{} has taken this pod's UID; take it out of that manifest", owner)});
    refused = true;
    if (uids_.Has(path, object)) in_use_by_mistake.insert(object.Key());
  }
  // An earlier release stored such copies as good.
  if (!in_use_by_mistake.empty()) {
    File& file = files_.at(path);
    FileContents good = *file.good;
    std::erase_if(good.objects, [&](const FileObject& object) { return in_use_by_mistake.contains(object.Key()); });
    SetGood(path, file, good.objects.empty() ? std::nullopt : std::optional(std::move(good)));
  }
  return refused;
}

void Catalogue::SetGood(const std::string& path, File& file, std::optional<FileContents> good) {
  if (file.good && good ? !file.good->SameAs(*good) : file.good || good) changes_.good_versions.insert(path);
  Touch(path, file);
  if (file.good) {
    for (const FileObject& object : file.good->objects) {
      slots_[object.Key()].offers.erase(path);
      uids_.Remove(path, object);
    }
  }
  file.good = std::move(good);
  if (!file.good) return;
  for (FileObject& object : file.good->objects) AddOffer(path, object);
}

void Catalogue::AddOffer(const std::string& path, FileObject& object) {
  ObjectSlot& slot = slots_[object.Key()];
  if (object.SameAs(slot.used)) object = {slot.used.pod, slot.used.data, object.line};
  slot.offers[path] = object;
  uids_.Add(path, object);
  touched_[object.Key()].insert(path);
}

void Catalogue::SetFindings(const std::string& path, File& file, FileFindings findings) {
  AppendNew(file.findings.problems, findings.problems, changes_.problems);
  if (HasErrors(file.findings.problems) && !HasErrors(findings.problems)) changes_.mended.push_back(path);
  file.findings = std::move(findings);
}

void Catalogue::Touch(const std::string& path, const File& file) {
  if (!file.good) return;
  for (const FileObject& object : file.good->objects) touched_[object.Key()].insert(path);
}

void Catalogue::Classify(const std::string& path, const File& file) {
  for (auto* paths : {&invalid_, &unread_, &nameless_, &awaiting_runtime_}) paths->erase(path);
  const bool leaving = file.mark == FileState::kRemoved;
  const bool writing = file.mark == FileState::kWriting;
  const bool faulty = !leaving && (writing || HasErrors(file.findings.problems));
  if (!file.good && file.skip_reason.empty() && !file.findings.stray) {
    (file.findings.problems.empty() ? unread_ : invalid_).insert(path);
    if (faulty && (writing || file.findings.mentions.nameless)) nameless_.insert(path);
  }
  if (writing && file.wait == FileWait::kRuntime) awaiting_runtime_.insert(path);
  leaving_.Set(path, leaving && file.good ? KinMarks(path, file.identity) : std::vector<uint64_t>());

  std::vector<uint64_t> marks;
  if (faulty && !file.findings.stray) {
    marks = KinMarks(path, file.identity);
    marks.insert(marks.end(), file.findings.mentions.marks.begin(), file.findings.mentions.marks.end());
    if (nameless_.contains(path)) marks.push_back(NameMark("Pod", std::filesystem::path(path).stem().native()));
  } else if (faulty && file.identity != 0) {
    marks = {file.identity};
  }
  faulty_.Set(path, std::move(marks));
}

Catalogue::Changes Catalogue::TakeChanges(TimePoint now) {
  // It may be on its way to another file.
  for (const ObjectKey& key : std::exchange(edited_out_, {})) {
    const ObjectSlot& slot = slots_[key];
    if (slot.used && slot.offers.empty()) lingering_.emplace(key, now + kSettleTime);
  }
  std::erase_if(lingering_, [&](const auto& entry) {
    const auto& [key, until] = entry;
    if (until > now && slots_[key].offers.empty()) return false;
    touched_[key];
    if (const std::string* heir = faulty_.Find(MarkOf(key))) Bequeath(slots_[key].used, std::string(*heir));
    return true;
  });
  for (const auto& [key, paths] : std::exchange(touched_, {})) {
    ObjectSlot& slot = slots_[key];
    // Those that have gone come first, so that a renamed file does not clash with itself.
    for (const bool gone : {true, false}) {
      for (const std::string& path : paths) {
        const bool has_gone = !slot.offers.contains(path) || files_.at(path).mark == FileState::kRemoved;
        if (has_gone == gone) slot.NoteChange(path, gone, changes_.problems);
      }
    }
    if (!lingering_.contains(key)) Resolve(key);
  }
  return std::exchange(changes_, {});
}

void Catalogue::Resolve(const ObjectKey& key) {
  ObjectSlot& slot = slots_[key];
  const FileObject winner = slot.offers.empty() ? FileObject() : slot.offers.begin()->second;
  if (!winner.SameAs(slot.used)) changes_.objects.push_back({key, std::exchange(slot.used, winner), winner});
  if (!winner) slots_.erase(key);
}

std::set<std::string> Catalogue::Images() const {
  std::set<std::string> images;
  for (const auto& [path, file] : files_) {
    images.insert(file.findings.mentions.images.begin(), file.findings.mentions.images.end());
    if (!file.good) continue;
    for (const FileObject& object : file.good->objects) {
      if (!object.pod) continue;
      for (const ImageUse& use : ImagesOf(object.pod->spec)) images.insert(use.image);
    }
  }
  return images;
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

std::vector<std::string> Catalogue::PathsWithoutGoodVersion() const {
  std::vector<std::string> paths(invalid_.begin(), invalid_.end());
  paths.insert(paths.end(), unread_.begin(), unread_.end());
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

bool Catalogue::IsLeaving(const ObjectKey& key) const {
  const auto slot = slots_.find(key);
  const auto removed = [&](const auto& offer) { return files_.at(offer.first).mark == FileState::kRemoved; };
  return slot != slots_.end() && std::ranges::all_of(slot->second.offers, removed);
}

bool Catalogue::IsBeingWritten(const ObjectKey& key) const {
  const auto slot = slots_.find(key);
  const auto writing = [&](const auto& offer) { return files_.at(offer.first).mark == FileState::kWriting; };
  return slot != slots_.end() && std::ranges::any_of(slot->second.offers, writing);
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
      .wait = file.wait,
  };
  if (!file.good) return report;
  for (const FileObject& object : file.good->objects) {
    const ObjectKey key = object.Key();
    const std::string& winner = slots_.at(key).offers.begin()->first;
    report.objects.push_back(
        {std::string(Name(key.kind)), key.ns, key.name, object.line, winner == path ? "" : winner});
    if (std::optional<Problem> clash = slots_.at(key).ClashOf(path)) report.problems.push_back(std::move(*clash));
  }
  return report;
}

}  // namespace podloop
