#include "agent/sources/catalogue.h"

#include <algorithm>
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

// A refused file's pods are still asked for, so they and their images must not pass for leftovers.
void NoteUnusedPods(FileReading& refused) {
  FileFindings& findings = refused.findings;
  for (const FileObject& object : refused.contents.objects) {
    if (!object.pod) continue;
    findings.unused_pods.push_back(object.pod->ns + "/" + object.pod->manifest_name);
    findings.mentions.marks.push_back(MarkOf(object.Key()));
    for (const ImageUse& use : ImagesOf(object.pod->spec)) findings.mentions.images.push_back(use.image);
  }
}

}  // namespace

void Catalogue::Restore(const std::string& path, FileContents good) {
  ManifestFile& file = files_[path];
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
  if (!HasErrors(reading.findings.problems) && uids_.NeedsRuntimeList(edited, reading.contents)) {
    SetUnsettled(path, FileState::kWriting, FileWait::kRuntime);
    return Answer::kAwaitsRuntime;
  }
  ManifestFile& file = files_[path];
  file.unsettled.reset();
  file.skip_reason.clear();
  const bool refused = RefuseTakenUids(path, earlier, reading);
  if (HasErrors(reading.findings.problems)) {
    NoteUnusedPods(reading);
    Touch(path, file);
  } else {
    SpareRunningPods(edited, reading.contents);
    if (file.good) {
      for (const FileObject& object : file.good->objects) objects_.NoteEdit(object.Key());
    }
    reading.contents.identity = file.identity;
    SetGood(path, file, std::move(reading.contents));
  }
  SetFindings(path, file, std::move(reading.findings));
  doubtful_.Update(path, file);
  return refused ? Answer::kUidInUse : Answer::kTaken;
}

void Catalogue::Skip(const std::string& path, std::string reason) {
  ManifestFile& file = files_[path];
  if (file.good) {
    Offer(path, Unreadable(path, "it is no longer read: " + reason));
    return;
  }
  file = {.skip_reason = std::move(reason)};
  doubtful_.Update(path, file);
}

void Catalogue::SetUnsettled(const std::string& path, std::optional<FileState> state, FileWait wait) {
  ManifestFile& file = files_[path];
  file.wait = wait;
  if (std::exchange(file.unsettled, state) != state) Touch(path, file);
  doubtful_.Update(path, file);
}

void Catalogue::Identify(const std::string& path, uint64_t identity) {
  ManifestFile& file = files_[path];
  if (identity == 0 || std::exchange(file.identity, identity) == identity) return;
  doubtful_.Update(path, file);
  if (!file.good) return;
  file.good->identity = identity;
  changes_.good_versions.insert(path);
}

void Catalogue::Forget(const std::string& path) {
  const auto found = files_.find(path);
  if (found == files_.end()) return;
  const FileContents good = found->second.good.value_or(FileContents());
  const std::vector<uint64_t> same_file = RenameMarks(path, found->second.identity);
  SetGood(path, found->second, std::nullopt);
  doubtful_.Erase(path);
  files_.erase(found);

  std::set<ManifestFile*> takers;
  for (const FileObject& object : good.objects) {
    if (ManifestFile* taker = MoveToFaultyFile(object, same_file)) takers.insert(taker);
  }
  for (ManifestFile* taker : takers) taker->good->tolerated.insert(good.tolerated.begin(), good.tolerated.end());
}

// Otherwise a file that is renamed or split, and broken on the way, would lose its last good version. The object goes
// to a file that mentions it, or else to one with any of `marks`. Null if it goes to none.
ManifestFile* Catalogue::MoveToFaultyFile(FileObject object, std::vector<uint64_t> marks) {
  marks.insert(marks.begin(), MarkOf(object.Key()));
  const std::string* found = doubtful_.FindFaulty(marks);
  if (found == nullptr || !objects_.OffersOf(object.Key()).empty()) return nullptr;
  auto& [path, file] = *files_.find(*found);
  if (!file.good) {
    file.good = FileContents{.identity = file.identity};
    doubtful_.Update(path, file);
  }
  object.line = 0;
  objects_.Offer(path, object);
  uids_.Add(path, object);
  file.good->objects.push_back(std::move(object));
  changes_.good_versions.insert(path);
  return &file;
}

std::string Catalogue::EarlierPath(const std::string& path, const FileContents& contents) const {
  if (GoodVersion(path) != nullptr) return path;
  const std::string* renamed = doubtful_.FindRenamed(path, contents.identity);
  return renamed != nullptr ? *renamed : "";
}

const FileContents* Catalogue::EarlierVersion(const std::string& path, const FileReading& reading) const {
  return GoodVersion(EarlierPath(path, reading.contents));
}

std::string Catalogue::RivalPath(const FileContents& contents) const {
  for (const FileObject& object : contents.objects) {
    const ObjectTable::Offers& offers = objects_.OffersOf(object.Key());
    if (!offers.empty()) return offers.begin()->first;
  }
  return "";
}

// A lost field holds back only a new pod. One that is new in an edit of `earlier` has been refused by now.
void Catalogue::SpareRunningPods(const std::string& earlier, FileContents& contents) const {
  for (FileObject& object : contents.objects) {
    if (!object.pod || object.pod->unsupported.empty()) continue;
    const ObjectTable::Offers& offers = objects_.OffersOf(object.Key());
    const auto edited = offers.find(earlier);
    const std::optional<UidHolder> holder = uids_.HolderOf(object.pod->uid);
    const bool runs =
        edited != offers.end() ? LostFieldsOf(*edited->second.pod).empty() : holder && holder->left_running;
    if (runs) object.pod = WithoutLostFields(object.pod);
  }
}

// True if there are any.
bool Catalogue::RefuseTakenUids(const std::string& path, const std::string& earlier, FileReading& reading) {
  const std::vector<UidClaims::Refusal> refusals = uids_.Check(earlier, reading.contents);
  std::set<ObjectKey> in_use_by_mistake;
  for (const auto& [object, message] : refusals) {
    reading.findings.problems.push_back({path, object.line, "metadata.uid", message});
    if (uids_.Has(path, object)) in_use_by_mistake.insert(object.Key());
  }
  // An earlier release stored such copies as good.
  if (!in_use_by_mistake.empty()) {
    ManifestFile& file = files_.at(path);
    FileContents good = *file.good;
    std::erase_if(good.objects, [&](const FileObject& object) { return in_use_by_mistake.contains(object.Key()); });
    SetGood(path, file, good.objects.empty() ? std::nullopt : std::optional(std::move(good)));
  }
  return !refusals.empty();
}

void Catalogue::SetGood(const std::string& path, ManifestFile& file, std::optional<FileContents> good) {
  const bool same = file.good && good ? file.good->SameAs(*good) : !file.good && !good;
  if (!same) changes_.good_versions.insert(path);
  if (file.good) {
    for (const FileObject& object : file.good->objects) {
      objects_.Withdraw(path, object.Key());
      uids_.Remove(path, object);
    }
  }
  file.good = std::move(good);
  if (!file.good) return;
  for (FileObject& object : file.good->objects) {
    objects_.Offer(path, object);
    uids_.Add(path, object);
  }
}

void Catalogue::SetFindings(const std::string& path, ManifestFile& file, FileFindings findings) {
  AppendNew(file.findings.problems, findings.problems, changes_.problems);
  if (HasErrors(file.findings.problems) && !HasErrors(findings.problems)) changes_.mended.push_back(path);
  file.findings = std::move(findings);
}

void Catalogue::Touch(const std::string& path, const ManifestFile& file) {
  if (!file.good) return;
  for (const FileObject& object : file.good->objects) objects_.Touch(path, object.Key());
}

Catalogue::Changes Catalogue::TakeChanges(TimePoint now) {
  for (FileObject& object : objects_.Expire(now)) MoveToFaultyFile(std::move(object), {});
  const auto has_just_gone = [this](const std::string& path) { return files_.at(path).HasJustGone(); };
  changes_.objects = objects_.Resolve(has_just_gone, changes_.problems);
  return std::exchange(changes_, {});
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

bool Catalogue::IsLeaving(const ObjectKey& key) const {
  const auto gone = [this](const auto& offer) { return files_.at(offer.first).HasJustGone(); };
  return Find(key) && std::ranges::all_of(objects_.OffersOf(key), gone);
}

bool Catalogue::IsBeingWritten(const ObjectKey& key) const {
  const auto writing = [this](const auto& offer) { return files_.at(offer.first).IsBeingWritten(); };
  return std::ranges::any_of(objects_.OffersOf(key), writing);
}

std::vector<FileReport> Catalogue::Report() const {
  std::vector<FileReport> reports;
  reports.reserve(files_.size());
  for (const auto& [path, file] : files_) reports.push_back(file.Report(path, objects_));
  return reports;
}

}  // namespace podloop
