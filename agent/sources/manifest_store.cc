#include "agent/sources/manifest_store.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/pod_facts.h"
#include "base/log.h"
#include "base/text.h"

namespace podloop {
namespace {

CheckpointKind LastGoodKind(Source source) {
  return {source == Source::kFile ? "last-good-files" : "last-good-url", kContentsFormat};
}

const char* ReadReason(const PodPtr& before, const Pod& after) {
  if (!before) return "ManifestSeen";
  return before->manifest_hash == after.manifest_hash ? "ManifestMoved" : "ManifestChanged";
}

size_t CountProblems(const SourceReport& report, Severity severity) {
  size_t count = 0;
  for (const FileReport& file : report.files) count += std::ranges::count(file.problems, severity, &Problem::severity);
  return count;
}

}  // namespace

ManifestStore::ManifestStore(Loop& loop, Source source, std::string node_name, Checkpoints& checkpoints,
                             Recorder& recorder)
    : source_(source),
      node_name_(std::move(node_name)),
      loop_(loop),
      checkpoints_(checkpoints),
      recorder_(recorder),
      expiry_(loop, [this] { Flush(); }) {
  checkpoints_.Load(LastGoodKind(source_), [this](Checkpoints::Record record) {
    if (auto contents = LoadContents(record.data, record.version)) {
      for (const FileObject& object : contents->objects) {
        if (object.pod) restored_pods_.insert(Fingerprint(Describe(object.Key())));
      }
      catalogue_.Restore(record.name, std::move(*contents));
    } else {
      log::Error("the last good version of {} cannot be used: {}", record.name, contents.error().message);
    }
  });
}

void EraseLastGoodVersions(Checkpoints& checkpoints, Source source) {
  const CheckpointKind kind = LastGoodKind(source);
  checkpoints.Load(kind, [&](const Checkpoints::Record& record) { checkpoints.Erase(kind, record.name); });
  checkpoints.KeepSetAsideOnly(kind, {});
}

bool ManifestStore::MayWantPod(const std::string& ns, const std::string& name, bool on_record) const {
  const std::string suffix = "-" + Lower(node_name_);
  if (!IsReadable() || !name.ends_with(suffix)) return true;
  const ObjectKey key{ObjectKey::Kind::kPod, ns, name.substr(0, name.size() - suffix.size())};
  if (catalogue_.Find(key) || catalogue_.doubtful().IsMentioned(NameMark(Name(key.kind), key.name))) return true;
  // A pod that podloop has run had a last good version, which went only because its manifest did.
  const bool known_removed = restored_pods_.contains(Fingerprint(Describe(key))) ||
                             (on_record && !checkpoints_.HasSetAside(LastGoodKind(source_)));
  const bool is_only_file = catalogue_.HasFile(location_);
  return catalogue_.doubtful().HasNameless() && (!known_removed || is_only_file);
}

bool ManifestStore::NamesUid(const PodUid& uid) const {
  return catalogue_.HasUid(uid) || catalogue_.doubtful().IsMentioned(UidMark(uid.value));
}

StaticOrigin ManifestStore::OriginOf(std::string path) const {
  return {node_name_, source_, std::move(path), loop_.WallNow()};
}

SourceReport ManifestStore::Report() const {
  return {location_, problem_, sent_complete_.value_or(false), catalogue_.Report()};
}

void ManifestStore::Publish(const std::string& location, const std::string& problem) {
  if (problem != problem_) {
    const std::string text = problem.empty()
                                 ? fmt::format("{} can be read again", location)
                                 : fmt::format("cannot read {}: {}; its pods stay as they are", location, problem);
    problem.empty() ? log::Info("{}", text) : log::Warn("{}", text);
    Record(nullptr, problem.empty() ? "SourceReadable" : "SourceUnreadable", text);
  }
  location_ = location;
  problem_ = problem;
  Flush();
}

void ManifestStore::Flush() {
  const Catalogue::Changes changes = catalogue_.TakeChanges(loop_.Now());
  if (const auto due = catalogue_.NextExpiry()) expiry_.StartAt(*due);
  Store(changes.good_versions);
  Tell(changes);
  SendPods(changes.objects);
  SendData(changes.objects);
}

void ManifestStore::Store(const std::set<std::string>& changed_paths) {
  const CheckpointKind kind = LastGoodKind(source_);
  // What has moved to another file is saved there before its old place is erased.
  for (const std::string& path : changed_paths) {
    if (const FileContents* good = catalogue_.GoodVersion(path)) checkpoints_.Save(kind, path, StoreContents(*good));
  }
  for (const std::string& path : changed_paths) {
    if (catalogue_.GoodVersion(path) == nullptr) checkpoints_.Erase(kind, path);
  }
  // A damaged copy may hold a Secret, so it stays only while its file is there and has no other good version.
  if (!problem_.empty() || !checkpoints_.HasSetAside(kind)) return;
  checkpoints_.KeepSetAsideOnly(kind, catalogue_.doubtful().PathsWithoutGoodVersion());
}

void ManifestStore::Tell(const Catalogue::Changes& changes) {
  for (const Problem& problem : changes.problems) {
    const bool is_error = problem.severity == Severity::kError;
    is_error ? log::Error("{}", Describe(problem)) : log::Warn("{}", Describe(problem));
    Record(nullptr, is_error ? "ManifestError" : "ManifestWarning", Describe(problem));
  }
  for (const std::string& path : changes.mended) {
    log::Info("{} is valid again", path);
    Record(nullptr, "ManifestMended", path + " is valid again");
  }
  for (const auto& [key, before, after] : changes.objects) {
    if (after.pod) {
      Record(after.pod.get(), ReadReason(before.pod, *after.pod), "read from " + after.pod->origin);
    } else if (before.pod) {
      Record(before.pod.get(), "ManifestRemoved", "no longer in " + before.pod->origin);
    } else if (before) {
      Record(nullptr, after ? "DataChanged" : "DataRemoved", Describe(key) + (after ? " has changed" : " is gone"));
    }
  }
}

// A file that is begun after all were heard owns no leftover pod, so it need not be waited for.
bool ManifestStore::IsComplete() const {
  return problem_.empty() && !catalogue_.doubtful().HasInvalid() &&
         (sent_complete_ == true || !catalogue_.doubtful().HasUnread());
}

// True if a pod gives up a UID that another has.
bool ManifestStore::NoteUids(const std::vector<Catalogue::Change>& changes) {
  for (const Catalogue::Change& change : changes) {
    if (change.after.pod) uids_.insert(Fingerprint(change.after.pod->uid.value));
  }
  bool shared = false;
  for (const auto& [key, before, after] : changes) {
    if (!before.pod) continue;
    const uint64_t uid = Fingerprint(before.pod->uid.value);
    uids_.erase(uids_.find(uid));
    shared = shared || ((!after.pod || after.pod->uid != before.pod->uid) && uids_.contains(uid));
  }
  return shared;
}

void ManifestStore::SendPods(const std::vector<Catalogue::Change>& changes) {
  // Put and Remove go by UID alone, which is not enough where two pods, or a file and the URL, may have the same one.
  const bool shared_uid = NoteUids(changes);
  if (sent_complete_ != IsComplete() || shared_uid || (source_ != Source::kFile && !changes.empty())) {
    sent_complete_ = IsComplete();
    sink_->Replace(source_, catalogue_.Pods(), IsComplete());
    return;
  }
  for (const auto& [key, before, after] : changes) {
    if (before.pod && !after) sink_->Remove(before.pod->uid);
  }
  // The new version goes first, so that the release stage sees an edit and not a removal.
  for (const auto& [key, before, after] : changes) {
    if (!after.pod) continue;
    sink_->Put(after.pod);
    if (before.pod && before.pod->uid != after.pod->uid) sink_->Remove(before.pod->uid);
  }
}

void ManifestStore::SendData(const std::vector<Catalogue::Change>& changes) {
  for (const auto& [key, before, after] : changes) {
    if (!before.pod) continue;
    for (const DataRef& ref : DataRefsOf(before.pod->spec)) {
      users_.erase({DataKey(ref.kind, key.ns, ref.name), before.pod->uid});
    }
  }
  for (const auto& [key, before, after] : changes) {
    if (!after.pod) continue;
    for (const DataRef& ref : DataRefsOf(after.pod->spec)) {
      users_.emplace(DataKey(ref.kind, key.ns, ref.name), after.pod->uid);
    }
  }
  for (const auto& [key, before, after] : changes) {
    const DataPtr& data = after ? after.data : before.data;
    if (!data) continue;
    for (auto user = users_.lower_bound({key, PodUid()}); user != users_.end() && user->first == key; ++user) {
      sink_->Resync(user->second);
    }
    data_changes_.Send(key.ns, {data->kind, key.name});
  }
}

void ManifestStore::Record(const Pod* pod, std::string reason, std::string message) {
  recorder_.Send(pod, {Event::Kind::kManifest, std::move(reason), std::move(message)});
}

Task<Result<DataPtr>> ManifestStore::Data(PodPtr pod, DataKind kind, std::string name) {
  if (const FileObject object = catalogue_.Find(DataKey(kind, pod->ns, name))) co_return object.data;
  co_return Error{fmt::format("{} \"{}\" not found", kind == DataKind::kSecret ? "secret" : "configmap", name),
                  Code::kNotFound};
}

Task<Result<BoundVolume>> ManifestStore::Claim(PodPtr /*pod*/, ClaimVolume /*claim*/) {
  co_return Error{"a static pod cannot use a PersistentVolumeClaim, which only a cluster provides", Code::kInvalid};
}

Task<Result<StringMap>> ManifestStore::ServiceVariables(PodPtr /*pod*/) { co_return StringMap(); }

void WriteManifestMetrics(MetricsWriter& writer, const std::vector<std::pair<Source, SourceReport>>& reports) {
  writer.Gauge("podloop_manifest_source_readable", "Whether the manifest folder or URL can be read.");
  for (const auto& [source, report] : reports) writer.Add(report.problem.empty(), {{"source", Name(source)}});
  writer.Gauge("podloop_manifest_errors", "Errors in the manifests as they are now.");
  for (const auto& [source, report] : reports) {
    writer.Add(CountProblems(report, Severity::kError), {{"source", Name(source)}});
  }
  writer.Gauge("podloop_manifest_warnings", "Warnings about the manifests as they are now.");
  for (const auto& [source, report] : reports) {
    writer.Add(CountProblems(report, Severity::kWarning), {{"source", Name(source)}});
  }
  writer.Gauge("podloop_manifest_files", "Manifest files by state.");
  for (const auto& [source, report] : reports) {
    using enum FileState;
    for (const FileState state : {kLoaded, kLastGood, kInvalid, kSkipped, kWriting, kRemoved}) {
      writer.Add(std::ranges::count(report.files, state, &FileReport::state),
                 {{"source", Name(source)}, {"state", Name(state)}});
    }
  }
}

}  // namespace podloop
