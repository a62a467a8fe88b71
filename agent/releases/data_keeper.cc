#include "agent/releases/data_keeper.h"

#include <algorithm>

#include "api/pod_facts.h"
#include "base/text.h"

namespace podloop {
namespace {

using Fate = KeptObject::Fate;

// Files that are copied or removed by one command reach the agent within this time of each other.
constexpr Duration kOneCommand = 5s;
constexpr Duration kLongestEdit = 1min;
// How long a pod must stay Ready with new files in a volume to count as having been Ready with them.
constexpr Duration kVolumeProof = 1min;

uint64_t InstancesOf(const PodStatus& status) {
  std::string ids;
  for (const auto* containers : {&status.init_containers, &status.containers}) {
    for (const ContainerStatus& container : *containers) ids += container.container_id;
  }
  return Fingerprint(ids);
}

// The objects that are part of the running revision, since a change of them makes a new one.
std::set<DataName> PartsOfRevision(const Ledger& ledger, const Pod& pod) {
  return ledger.RunningVersion().config.empty() ? std::set<DataName>() : DataOfContainers(pod.spec);
}

bool IsEditWaiting(const Ledger& ledger, const Pod& wanted) {
  return ledger.PlanFor(wanted.manifest_hash, "") == Ledger::Plan::kStage;
}

bool RunsAsFilesSay(const Ledger& ledger, const Pod& wanted) {
  return ledger.RunningVersion().hash == wanted.manifest_hash && ledger.refused_config.empty();
}

bool HasSettled(const Ledger& ledger, const Pod& wanted) {
  return RunsAsFilesSay(ledger, wanted) && !ledger.trial_left && ledger.Find(ledger.running)->WasReady();
}

// True if that is news. The lack of an object that is needed is nothing to go back to.
bool KeepCopy(KeptData& data, const DataRef& ref, const DataPtr& object) {
  if (!object && !ref.optional) return false;
  const auto [kept, added] = data.try_emplace(NameOf(ref));
  return !SameData(std::exchange(kept->second.object, object), object) || added;
}

bool IsSecret(const KeptData::value_type& entry) { return entry.first.kind == DataKind::kSecret; }

}  // namespace

void DataKeeper::SetFiles(DataSet files, TimePoint now) {
  std::erase_if(changed_at_, [&](const auto& entry) { return !files.contains(entry.first); });
  for (const auto& [name, object] : files) {
    if (!files_.contains(name) || !SameData(files_.at(name), object)) changed_at_[name] = now;
  }
  files_ = std::move(files);
}

TimePoint DataKeeper::ChangedAt(const DataName& object) const {
  const auto found = changed_at_.find(object);
  return found == changed_at_.end() ? TimePoint() : found->second;
}

// Data that lacks something does not end a rollback, since it may only be on its way to another file.
std::string DataKeeper::RunningConfig(const Ledger& ledger, const Pod& running) const {
  if (!ledger.refused_config.empty() && !CheckData(running, files_)) return ledger.refused_config;
  return ConfigOf(running, files_);
}

void DataKeeper::Begin(Ledger& ledger, const Pod& pod, int before) {
  KeptData data;
  for (const DataRef& ref : DataRefsOf(pod.spec)) KeepCopy(data, ref, FindIn(files_, NameOf(ref)));
  if (const auto earlier = ledger.data.find(before); earlier != ledger.data.end()) {
    for (const auto& [name, kept] : earlier->second) {
      if (!data.contains(name) || SameData(data.at(name).object, kept.object)) continue;
      ledger.Find(ledger.running)->changed_data.push_back(Describe(name));
    }
  }
  if (!data.empty()) ledger.data[ledger.running] = std::move(data);
  started_with_.reset();
}

DataKeeper::Finding DataKeeper::Observe(Ledger& ledger, const Pod& pod, const PodStatus& status, bool steady,
                                        std::string_view config, TimePoint now) {
  Finding finding;
  const std::vector<DataRef> refs = DataRefsOf(pod.spec);
  if (refs.empty()) return finding;
  const uint64_t instances = InstancesOf(status);
  if (std::exchange(instances_, instances).value_or(instances) != instances) started_with_ = files_;
  steady_since_ = steady ? std::optional(steady_since_.value_or(now)) : std::nullopt;
  const bool start_counts = started_with_ && (steady || !ledger.Find(ledger.running)->WasReady());
  const std::set<DataName> parts = PartsOfRevision(ledger, pod);
  KeptData& data = ledger.data[ledger.running];
  for (const DataRef& ref : refs) {
    const DataName name = NameOf(ref);
    const DataPtr in_files = FindIn(files_, name);
    const auto kept = data.find(name);
    if (kept == data.end()) {
      if (parts.contains(name) && config != ledger.RunningVersion().config) continue;
      finding.ledger_changed |= KeepCopy(data, ref, in_files);
      continue;
    }
    if (parts.contains(name) || kept->second.fate != Fate::kUntouched) continue;
    if (start_counts) finding.ledger_changed |= KeepCopy(data, ref, FindIn(*started_with_, name));
    if (!steady || SameData(kept->second.object, in_files) || DataOfEnvironment(pod.spec).contains(name)) continue;
    const TimePoint proven_at = std::max(*steady_since_, ChangedAt(name)) + kVolumeProof;
    if (proven_at <= now) {
      finding.ledger_changed |= KeepCopy(data, ref, in_files);
    } else {
      finding.next_look = std::min(finding.next_look, proven_at);
    }
  }
  if (start_counts) started_with_.reset();
  return finding;
}

TimePoint DataKeeper::EditLastsUntil(const Ledger& ledger, const Pod* wanted) const {
  if (wanted == nullptr) return {};
  if (!IsEditWaiting(ledger, *wanted)) {
    if (ledger.trial_left) return TimePoint::max();
    if (ledger.restored) return {};
  }
  return edited_at_ ? *edited_at_ + (HasSettled(ledger, *wanted) ? kOneCommand : kLongestEdit) : TimePoint();
}

DataKeeper::Finding DataKeeper::Review(Ledger& ledger, const Pod* wanted, TimePoint now) const {
  Finding finding;
  if (ledger.data.empty() || ledger.running == 0) return finding;
  const int fallback = ledger.RollbackTarget(ledger.RunningVersion());
  const int replaced = wanted != nullptr && IsEditWaiting(ledger, *wanted) ? ledger.running : fallback;
  const int by_request = wanted != nullptr ? ledger.RollbackTarget({wanted->manifest_hash}) : 0;
  const bool edit_lasts = now < EditLastsUntil(ledger, wanted);
  const bool settled = wanted != nullptr && HasSettled(ledger, *wanted);
  const std::set<DataName> in_use = settled ? DataNamesOf(wanted->spec) : std::set<DataName>();
  for (auto& [number, data] : ledger.data) {
    if (number == ledger.running && wanted != nullptr && RunsAsFilesSay(ledger, *wanted)) {
      for (auto& [name, kept] : data) {
        finding.ledger_changed |= std::exchange(kept.fate, Fate::kUntouched) != Fate::kUntouched;
      }
    } else {
      NoteFates(data, edit_lasts && number == replaced ? std::optional(EditBegan()) : std::nullopt, finding);
    }
    const bool may_run = number == ledger.running || number == fallback ||
                         (number == by_request && ledger.RunningVersion().hash != wanted->manifest_hash);
    if (!may_run) finding.ledger_changed |= std::erase_if(data, IsSecret) > 0;
    DropRemovedSecrets(data, in_use, now, finding);
  }
  return finding;
}

TimePoint DataKeeper::EditBegan() const { return edited_at_ ? *edited_at_ - kLongestEdit - kOneCommand : TimePoint(); }

void DataKeeper::NoteFates(KeptData& data, std::optional<TimePoint> since, Finding& finding) const {
  for (auto& [name, kept] : data) {
    const DataPtr in_files = FindIn(files_, name);
    const bool part_of_edit = since && (!in_files || ChangedAt(name) >= *since);
    const bool is_back = kept.fate == Fate::kDropped && in_files;
    if (!part_of_edit && !is_back) continue;
    const Fate fate = SameData(kept.object, in_files) ? Fate::kUntouched : in_files ? Fate::kChanged : Fate::kDropped;
    finding.ledger_changed |= std::exchange(kept.fate, fate) != fate;
  }
}

// A Secret that no edit has dropped has been withdrawn, and so has one that the file's pod still runs with.
void DataKeeper::DropRemovedSecrets(KeptData& data, const std::set<DataName>& in_use, TimePoint now,
                                    Finding& finding) const {
  const size_t dropped = std::erase_if(data, [&](const KeptData::value_type& entry) {
    const auto& [name, kept] = entry;
    if (!IsSecret(entry) || !kept.object || FindIn(files_, name)) return false;
    if (kept.fate == Fate::kDropped && !in_use.contains(name)) return false;
    // An edit that is still being written may yet account for it.
    const TimePoint removed_at = ChangedAt(name);
    const TimePoint due = std::clamp(writing_seen_at_, removed_at, removed_at + kLongestEdit) + kOneCommand;
    if (now < due) finding.next_look = std::min(finding.next_look, due);
    return due <= now;
  });
  finding.ledger_changed |= dropped > 0;
}

void DataKeeper::Restore(Ledger& ledger) {
  Finding unused;
  if (ledger.data.contains(ledger.running)) NoteFates(ledger.data.at(ledger.running), /*since=*/TimePoint(), unused);
  started_with_.reset();
}

std::optional<DataPtr> DataKeeper::CopyToServe(const Ledger& ledger, const Pod& running, const Pod* wanted,
                                               const DataName& object, TimePoint now) const {
  const auto data = ledger.data.find(ledger.running);
  if (data == ledger.data.end() || !data->second.contains(object)) return std::nullopt;
  const KeptObject& kept = data->second.at(object);
  // The worker may ask before Review has seen what came with the edit.
  const bool being_edited = wanted != nullptr && IsEditWaiting(ledger, *wanted) &&
                            now < EditLastsUntil(ledger, wanted) &&
                            (!FindIn(files_, object) || ChangedAt(object) >= EditBegan());
  const bool serves =
      kept.fate != Fate::kUntouched || being_edited || PartsOfRevision(ledger, running).contains(object);
  return serves ? std::optional(kept.object) : std::nullopt;
}

DataSet WithCopies(DataSet files, const Ledger& ledger, int number) {
  if (const auto data = ledger.data.find(number); data != ledger.data.end()) {
    for (const auto& [name, kept] : data->second) files[name] = kept.object;
  }
  return files;
}

void KeepForReturn(Ledger& ledger) {
  std::erase_if(ledger.data, [last = ledger.RollbackTarget({})](const auto& entry) { return entry.first != last; });
  for (auto& [number, data] : ledger.data) std::erase_if(data, IsSecret);
}

}  // namespace podloop
