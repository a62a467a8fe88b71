#include "runtime/images/pull_records.h"

#include <algorithm>

#include "base/log.h"

namespace podloop {
namespace {

// Runtimes give a pull up when its caller has gone, but not at once.
constexpr Duration kLongestOrphanPull = 10min;

}  // namespace

PullRecords::Pull::Pull(PullRecords& records, std::string image) : records_(records), image_(std::move(image)) {
  Intent& intent = records_.intents_[image_];
  intent.name = *ParseImageName(image_);
  ++intent.pulls;
  records_.files_.Put(IntentPath(image_), EncodeIntent(image_));
}

PullRecords::Pull::~Pull() {
  Intent& intent = records_.intents_.at(image_);
  if (!ended_) intent.doubted_at = records_.loop_.Now();
  if (--intent.pulls > 0 || intent.doubted_at) return;
  records_.intents_.erase(image_);
  records_.files_.Remove(IntentPath(image_));
}

PullRecords::PullRecords(Loop& loop, std::shared_ptr<CheckpointDisk> disk, bool keep_preloaded_open)
    : loop_(loop), keep_preloaded_open_(keep_preloaded_open), files_(loop, std::move(disk)) {
  for (const Status& listed : {files_.Load(kIntentFolder, std::bind_front(&PullRecords::LoadIntent, this)),
                               files_.Load(kRecordFolder, std::bind_front(&PullRecords::LoadRecord, this))}) {
    if (listed) continue;
    log::Error("cannot read who pulled the images, so each is pulled again: {}", listed.error().message);
    unlisted_ = true;
  }
}

void PullRecords::LoadIntent(const std::string& path, const Result<std::string>& bytes) {
  const Result<std::string> image = bytes ? DecodeIntent(*bytes) : bytes.error();
  if (image && IntentPath(*image) == path && ParseImageName(*image)) return Inherit(*image);
  unreadable_intents_.insert(path);
}

void PullRecords::LoadRecord(const std::string& path, const Result<std::string>& bytes) {
  Result<PullRecord> record = bytes ? DecodePullRecord(*bytes) : bytes.error();
  if (record && PullRecordPath(record->image_id) == path) {
    Entry& entry = entries_[record->image_id];
    entry.record = std::move(*record);
    return;
  }
  log::Warn("cannot read {}, so its image is pulled again before it is used: {}", path,
            record ? "it is about another image" : record.error().message);
  unreadable_records_.insert(path);
}

void PullRecords::Inherit(const std::string& spelled) {
  Intent& intent = intents_[spelled];
  intent.name = *ParseImageName(spelled);
  intent.inherited = true;
  intent.doubted_at = loop_.Now();
}

// The kubelet does not sync its files, so a power cut can leave one empty.
void PullRecords::RecogniseIntents(const cri::Image& image, std::string_view spelled) {
  if (unreadable_intents_.empty()) return;
  std::vector<std::string> names = image.tags;
  names.insert(names.end(), image.digests.begin(), image.digests.end());
  names.emplace_back(spelled);
  for (const std::string& name : names) {
    if (ParseImageName(name) && unreadable_intents_.erase(IntentPath(name)) > 0) Inherit(name);
  }
}

// A pull that nobody saw end has brought the image. Whose login did it is not known, so the record names nobody.
void PullRecords::SettleIntents(const cri::Image& image) {
  if (IsUnreadable(image)) return;
  for (auto next = intents_.begin(); next != intents_.end();) {
    const auto current = next++;
    const auto& [spelled, intent] = *current;
    if (intent.pulls > 0 || !GoesBy(image, intent.name)) continue;
    if (!intent.inherited && !HasDigestIn(image, intent.name)) continue;
    // Then this may be the tag's earlier image, with the new one yet to come.
    const auto entry = entries_.find(image.id);
    if (entry != entries_.end() && entry->second.record.by_repository.contains(intent.name.Repository())) continue;
    Grant(image, intent.name, {});
    files_.Remove(IntentPath(spelled));
    intents_.erase(current);
  }
}

std::vector<ImageName> PullRecords::IntentsOf(const cri::Image& image) const {
  std::vector<ImageName> names;
  for (const auto& [spelled, intent] : intents_) {
    if (GoesBy(image, intent.name)) names.push_back(intent.name);
  }
  return names;
}

bool PullRecords::IsUnreadable(const cri::Image& image) const {
  if (entries_.contains(image.id)) return false;
  if (unlisted_ && !image.digests.empty()) return true;
  return !unreadable_records_.empty() && unreadable_records_.contains(PullRecordPath(image.id));
}

PullEvidence PullRecords::Look(const cri::Image& image, std::string_view spelled) {
  RecogniseIntents(image, spelled);
  SettleIntents(image);
  PullEvidence evidence{.unreadable = IsUnreadable(image), .intents = IntentsOf(image)};
  const auto found = entries_.find(image.id);
  if (found == entries_.end()) return evidence;
  Entry& entry = found->second;
  for (const auto& [repository, access] : entry.record.by_repository) {
    if (access.everyone) continue;
    const Result<ImageName> name = ParseImageName(repository);
    if (name && HasDigestIn(image, *name)) entry.had_digest_in.insert(repository);
  }
  evidence.record = &entry.record;
  evidence.had_digest_in = entry.had_digest_in;
  return evidence;
}

void PullRecords::NoteAbsent(const std::string& spelled) {
  RecogniseIntents({}, spelled);
  if (const auto intent = intents_.find(spelled); intent != intents_.end()) intent->second.inherited = false;
}

void PullRecords::Grant(const cri::Image& image, const ImageName& name, const Access& access) {
  const bool was_preloaded = !entries_.contains(image.id) && !IsUnreadable(image);
  Entry& entry = entries_[image.id];
  entry.granted_at = loop_.Now();
  auto by_repository = entry.record.by_repository;
  if (was_preloaded && keep_preloaded_open_) {
    for (const std::string& repository : EarlierRepositories(image, name, IntentsOf(image))) {
      by_repository[repository].everyone = true;
    }
  }
  Access& granted = by_repository[name.Repository()];
  granted = Merged(std::move(granted), access);
  if (!granted.everyone && HasDigestIn(image, name)) entry.had_digest_in.insert(name.Repository());
  if (by_repository == entry.record.by_repository) return;
  entry.record = {image.id, loop_.WallNow(), std::move(by_repository)};
  const std::string path = PullRecordPath(image.id);
  unreadable_records_.erase(path);
  files_.Put(path, EncodePullRecord(entry.record));
}

Task<> PullRecords::Flush(std::string image_id) { std::ignore = co_await files_.Flush(PullRecordPath(image_id)); }

void PullRecords::KeepOnly(const std::vector<cri::Image>& images, TimePoint asked_at) {
  std::set<std::string_view> present;
  std::set<std::string> unreadable;
  for (const cri::Image& image : images) {
    present.insert(image.id);
    if (Look(image, "").unreadable) unreadable.insert(PullRecordPath(image.id));
  }
  std::erase_if(entries_, [&](const auto& entry) {
    const bool gone = !present.contains(entry.first) && entry.second.granted_at < asked_at;
    if (gone) files_.Remove(PullRecordPath(entry.first));
    return gone;
  });
  std::erase_if(unreadable_records_, [&](const std::string& path) {
    if (!unreadable.contains(path)) files_.Remove(path);
    return !unreadable.contains(path);
  });
  for (auto& [spelled, intent] : intents_) {
    if (intent.pulls == 0) intent.inherited = false;
  }
  std::erase_if(intents_, [&](const auto& entry) {
    const bool spent = entry.second.pulls == 0 && *entry.second.doubted_at + kLongestOrphanPull < asked_at;
    if (spent) files_.Remove(IntentPath(entry.first));
    return spent;
  });
}

}  // namespace podloop
