#include "agent/releases/releases.h"

#include <algorithm>
#include <map>
#include <set>

#include "agent/releases/evidence.h"
#include "agent/releases/release.h"
#include "agent/releases/returning_pods.h"
#include "agent/releases/source_announcer.h"

namespace podloop {
namespace {

constexpr size_t kMostRemovedPods = 100;
constexpr Duration kLongestSettle = 5s;
// A file and the URL may name the same pod, and each has its own history.
constexpr std::string_view kUrlSuffix = "@url";

std::string ReleaseName(const Pod& pod) {
  return pod.ns + "/" + pod.manifest_name + std::string(pod.source == Source::kHttp ? kUrlSuffix : "");
}

Source SourceOfRelease(std::string_view name) { return name.ends_with(kUrlSuffix) ? Source::kHttp : Source::kFile; }

std::string PodNameOfRelease(std::string_view name) { return std::string(name.substr(0, name.find(kUrlSuffix))); }

}  // namespace

struct Releases::State {
  State(ReleaseParts parts, int64_t evidence_budget_bytes)
      : shared{std::move(parts), [this](Release& release) { NoteRest(release); },
               [this](const Pod& pod) { return CheckUidIsFree(pod, shared.parts.pods, returning); },
               RoomQueue(shared.parts, [this] { return returning.Wanted(); })},
        evidence(shared.parts, evidence_budget_bytes),
        rested(shared.parts.loop),
        trim(shared.parts.loop, [this] { TrimRemoved(); }) {
    for (auto& [name, stored] : shared.history.Load()) {
      Release& release = releases.try_emplace(name, shared, name, std::move(stored)).first->second;
      if (!release.running()) {
        removed.insert(name);
      } else if (shared.parts.sources.contains(SourceOfRelease(name))) {
        returning.Add(release);
      } else {
        release.Wake();
      }
    }
    status_changes = shared.parts.statuses.OnChange([this](const PodUid& uid) {
      const StatusManager::Entry* entry = shared.parts.statuses.Find(uid);
      if (entry == nullptr || !entry->pod->IsFromManifest()) return;
      Release* release = Find(ReleaseName(*entry->pod));
      if (release != nullptr && release->given()) release->Wake();
    });
  }

  Release* Find(const std::string& name) {
    const auto found = releases.find(name);
    return found == releases.end() ? nullptr : &found->second;
  }

  // The release that a pod's name means to a user. It may not exist.
  std::string Resolve(const std::string& name) {
    const std::string served = name + std::string(kUrlSuffix);
    const Release* from_file = Find(name);
    const Release* from_url = Find(served);
    if (from_url == nullptr) return name;
    return from_file == nullptr || (from_url->wanted() && !from_file->wanted()) ? served : name;
  }

  void Want(const std::string& name, const PodPtr& pod) {
    Release& release = releases.try_emplace(name, shared, name, StoredRelease()).first->second;
    if (release.wanted()) {
      const auto old = files_by_uid.find(release.wanted()->uid);
      if (old != files_by_uid.end() && old->second == &release) files_by_uid.erase(old);
    }
    if (pod) {
      if (pod->source == Source::kFile) files_by_uid[pod->uid] = &release;
      removed.erase(name);
      if (!release.given()) announcer.Await(pod->source, name);
    }
    release.SetWanted(pod);
  }

  void NoteRest(const Release& release) {
    rested.Notify();
    announcer.NoteRest(SourceOfRelease(release.name()), release);
    if (release.wanted() || release.ledger().running != 0) return;
    removed.insert(release.name());
    trim.Start(0s);
  }

  void TrimRemoved() {
    if (removed.size() <= kMostRemovedPods) return;
    std::vector<std::pair<WallTime, std::string>> oldest;
    oldest.reserve(removed.size());
    for (const std::string& name : removed) oldest.emplace_back(Find(name)->ledger().removed_at, name);
    std::ranges::sort(oldest);
    oldest.resize(oldest.size() - kMostRemovedPods);
    for (const auto& [removed_at, name] : oldest) {
      if (!Find(name)->IsIdle()) return;
      shared.history.Forget(name, Find(name)->ledger());
      evidence.Forget(name);
      removed.erase(name);
      releases.erase(name);
    }
  }

  Release::Shared shared;
  EvidenceStore evidence;
  Condition rested;
  ReleasesByName releases;
  std::map<PodUid, Release*> files_by_uid;  // By the UID that the file has.
  std::set<std::string> removed;
  ReturningPods returning{releases};
  SourceAnnouncer announcer{shared.parts.loop, shared.parts.next, releases};
  Timer trim;
  Subscription status_changes;
};

Releases::Releases(ReleaseParts parts, int64_t evidence_budget_bytes)
    : state_(std::make_unique<State>(std::move(parts), evidence_budget_bytes)) {}

Releases::~Releases() = default;

void Releases::Replace(Source source, std::vector<PodPtr> pods, bool complete) {
  std::map<std::string, PodPtr> by_name;
  for (PodPtr& pod : pods) by_name[ReleaseName(*pod)] = std::move(pod);
  for (auto& [name, release] : state_->releases) {
    if (SourceOfRelease(name) != source || by_name.contains(name)) continue;
    const auto& may_be_wanted = state_->shared.parts.host.may_be_wanted;
    const bool known_unwanted = release.running() && may_be_wanted && !may_be_wanted(*release.running());
    if (release.wanted() || complete || known_unwanted) {
      state_->Want(name, nullptr);
    } else if (release.running()) {
      // It ran before the agent started, and may be in a file that cannot be read yet. Its Secrets may have gone.
      release.Wake();
    }
  }
  for (const auto& [name, pod] : by_name) state_->Want(name, pod);
  state_->announcer.NoteReplace(source, complete);
}

void Releases::Put(PodPtr pod) { state_->Want(ReleaseName(*pod), pod); }

// The UID of a pod that has been edited since is not found.
void Releases::Remove(const PodUid& uid) {
  if (const auto found = state_->files_by_uid.find(uid); found != state_->files_by_uid.end()) {
    state_->Want(found->second->name(), nullptr);
  }
}

void Releases::Resync(const PodUid& uid) {
  if (const auto found = state_->files_by_uid.find(uid); found != state_->files_by_uid.end()) {
    found->second->RecheckEdit();
  }
  state_->shared.parts.next.Resync(uid);
}

void Releases::DataChanged(const std::string& ns, const DataRef& object) {
  for (const std::string& name : state_->shared.data_users.Of(ns, NameOf(object)))
    state_->releases.at(name).DataChanged();
}

std::optional<DataPtr> Releases::CopyToServe(const Pod& pod, const DataName& object) const {
  const Release* release = state_->Find(ReleaseName(pod));
  return release != nullptr ? release->CopyToServe(pod, object) : std::nullopt;
}

Task<> Releases::Keep(PodPtr pod, Instance instance) {
  if (!pod->IsFromManifest()) co_return;
  const std::string name = ReleaseName(*pod);
  const Release* release = state_->Find(name);
  if (release == nullptr) co_return;
  const int number = release->RevisionOf(*pod, instance.id);
  co_await state_->evidence.Keep(name, number, std::move(pod), std::move(instance));
}

std::vector<std::string> Releases::ImagesToSpare() const {
  std::set<std::string> images;
  const auto add = [&](const PodPtr& pod) {
    if (!pod) return;
    for (const ImageUse& use : ImagesOf(pod->spec)) images.insert(use.image);
  };
  for (const auto& [name, release] : state_->releases) {
    add(release.wanted());
    add(release.running());
    add(release.given());
    for (std::string& id : release.ledger().ImageIds()) images.insert(std::move(id));
  }
  return {images.begin(), images.end()};
}

void Releases::WriteMetrics(MetricsWriter& writer) const {
  writer.Counter("podloop_release_reverts_total", "Revisions rolled back because they were not Ready in time.")
      .Add(state_->shared.reverts);
  writer.Counter("podloop_release_rollbacks_total", "Rollbacks on request.").Add(state_->shared.rollbacks);
  std::map<ReleaseState, size_t> counts;
  for (const auto& [name, release] : state_->releases) ++counts[release.State()];
  writer.Gauge("podloop_releases_behind", "Static pods that do not run what their file or URL says.");
  writer.Add(counts[ReleaseState::kWaiting], {{"state", "waiting"}});
  writer.Add(counts[ReleaseState::kRolledBack], {{"state", "rolled-back"}});
  writer.Gauge("podloop_evidence_bytes", "Disk space taken by kept exit causes and last logs.")
      .Add(state_->evidence.used_bytes());
}

std::vector<std::string> Releases::Names() const {
  std::set<std::string> names;
  for (const auto& [name, release] : state_->releases) names.insert(PodNameOfRelease(name));
  return {names.begin(), names.end()};
}

std::optional<ReleaseReport> Releases::Report(const std::string& name) const {
  const Release* release = state_->Find(state_->Resolve(name));
  if (release == nullptr) return std::nullopt;
  ReleaseReport report = release->Report();
  report.ns = name.substr(0, name.find('/'));
  report.name = name.substr(name.find('/') + 1);
  return report;
}

Task<> Releases::Settle(std::string name) {
  const TimePoint deadline = state_->shared.parts.loop.Now() + kLongestSettle;
  while (const Release* release = state_->Find(state_->Resolve(name))) {
    if (release->State() != ReleaseState::kChecking) break;
    if (!co_await state_->rested.WaitUntil(deadline)) break;
  }
}

Task<Result<PodPtr>> Releases::LoadRevision(std::string name, int number) {
  name = state_->Resolve(name);
  const Release* release = state_->Find(name);
  if (release != nullptr && release->running() && release->ledger().running == number) co_return release->running();
  co_return co_await state_->shared.history.LoadManifest(std::move(name), number);
}

Task<std::vector<ExitEvidence>> Releases::LoadEvidence(std::string name) {
  return state_->evidence.Load(state_->Resolve(name));
}

Task<Result<int>> Releases::Rollback(std::string name) {
  Release* release = state_->Find(state_->Resolve(name));
  if (release == nullptr || !release->wanted()) co_return Error{"no file names the pod " + name, Code::kNotFound};
  const Release::Answer answer = release->AskRollback();
  while (!*answer) co_await state_->rested.Wait();
  co_return **answer;
}

}  // namespace podloop
