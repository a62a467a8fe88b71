#include "agent/releases/releases.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "agent/releases/evidence.h"
#include "agent/releases/history.h"
#include "agent/releases/release.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr size_t kMostRemovedPods = 100;
constexpr Duration kLongestSettle = 5s;
constexpr Duration kUrlRecheckPeriod = 2s;

std::string ReleaseName(const Pod& pod) { return pod.ns + "/" + pod.manifest_name; }

}  // namespace

struct Releases::State {
  State(ReleaseParts parts, int64_t evidence_budget_bytes)
      : shared{std::move(parts), [this](Release& release) { NoteRest(release); }},
        evidence(shared.parts, evidence_budget_bytes),
        rested(shared.parts.loop),
        announce(shared.parts.loop, [this] { Announce(); }),
        trim(shared.parts.loop, [this] { TrimRemoved(); }),
        url_recheck(shared.parts.loop, [this] { PassUrlPodsOn(); }) {
    shared.parts.checkpoints.Load(kLedgers, [this](Checkpoints::Record record) {
      const auto added = releases.try_emplace(record.name, shared, record.name, LoadRelease(record.data)).first;
      if (added->second.ledger().running == 0) removed.insert(record.name);
    });
    status_changes = shared.parts.statuses.OnChange([this](const PodUid& uid) {
      const StatusManager::Entry* entry = shared.parts.statuses.Find(uid);
      if (entry == nullptr || entry->pod->source != Source::kFile) return;
      Release* release = Find(ReleaseName(*entry->pod));
      if (release != nullptr && release->given()) release->Wake();
    });
  }

  Release* Find(const std::string& name) {
    const auto found = releases.find(name);
    return found == releases.end() ? nullptr : &found->second;
  }

  void Want(const std::string& name, const PodPtr& pod) {
    Release& release = releases.try_emplace(name, shared, name, StoredRelease()).first->second;
    if (release.wanted()) {
      const auto old = by_wanted_uid.find(release.wanted()->uid);
      if (old != by_wanted_uid.end() && old->second == &release) by_wanted_uid.erase(old);
    }
    if (pod) {
      by_wanted_uid[pod->uid] = &release;
      removed.erase(name);
      if (!release.given()) undecided.insert(name);
      if (url_pods.contains(pod->uid)) PassUrlPodsOn();
    }
    release.SetWanted(pod);
  }

  void NoteRest(const Release& release) {
    rested.Notify();
    if (release.given() || !release.wanted()) undecided.erase(release.name());
    if (owes_complete && undecided.empty()) announce.Start(0s);
    if (release.wanted() || release.ledger().running != 0) return;
    removed.insert(release.name());
    trim.Start(0s);
  }

  // Until each pod has been given in some revision, its sandbox must not be taken for a leftover.
  void Announce() {
    std::vector<PodPtr> pods;
    for (const auto& [name, release] : releases) {
      if (release.given()) pods.push_back(release.given());
    }
    owes_complete = files_complete && !undecided.empty();
    shared.parts.next.Replace(Source::kFile, std::move(pods), files_complete && undecided.empty());
  }

  // The loop tells pods apart by UID alone, so of a file's pod and the URL's with the same one, only the file's runs.
  void PassUrlPodsOn() {
    const std::set<PodUid> held_before = std::exchange(url_pods_held, {});
    std::vector<PodPtr> pods;
    for (const auto& [uid, pod] : url_pods) {
      const std::optional<PodView> holder = shared.parts.pods.Find(uid);
      if (!by_wanted_uid.contains(uid) && (!holder || holder->pod->source != Source::kFile)) {
        pods.push_back(pod);
        continue;
      }
      url_pods_held.insert(uid);
      if (held_before.contains(uid)) continue;
      const std::string text =
          fmt::format("{}: pod {} does not run while a file's pod has its metadata.uid", pod->origin, pod->FullName());
      log::Error("{}", text);
      shared.parts.recorder.Send(nullptr, {Event::Kind::kManifest, "ManifestError", text});
    }
    if (!url_pods_held.empty()) url_recheck.Start(kUrlRecheckPeriod);
    shared.parts.next.Replace(Source::kHttp, std::move(pods), url_complete);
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
      for (const Revision& revision : Find(name)->ledger().revisions) {
        shared.parts.checkpoints.Erase(kManifests, ManifestRecord(name, revision.number));
      }
      shared.parts.checkpoints.Erase(kLedgers, name);
      evidence.Forget(name);
      removed.erase(name);
      releases.erase(name);
    }
  }

  Release::Shared shared;
  EvidenceStore evidence;
  Condition rested;
  std::map<std::string, Release> releases;
  std::map<PodUid, Release*> by_wanted_uid;
  std::set<std::string> undecided;
  std::set<std::string> removed;
  std::map<PodUid, PodPtr> url_pods;
  std::set<PodUid> url_pods_held;
  bool url_complete = false;
  bool files_heard = false;
  bool files_complete = false;
  bool owes_complete = false;
  Timer announce;
  Timer trim;
  Timer url_recheck;
  Subscription status_changes;
};

Releases::Releases(ReleaseParts parts, int64_t evidence_budget_bytes)
    : state_(std::make_unique<State>(std::move(parts), evidence_budget_bytes)) {}

Releases::~Releases() = default;

void Releases::Replace(Source source, std::vector<PodPtr> pods, bool complete) {
  if (source != Source::kFile) {
    state_->url_pods.clear();
    for (const PodPtr& pod : pods) state_->url_pods[pod->uid] = pod;
    state_->url_complete = complete;
    state_->PassUrlPodsOn();
    return;
  }
  std::map<std::string, PodPtr> by_name;
  for (PodPtr& pod : pods) by_name[ReleaseName(*pod)] = std::move(pod);
  for (const auto& [name, release] : state_->releases) {
    // A pod that ran before the agent started may be in a file that cannot be read yet.
    if (!by_name.contains(name) && (release.wanted() || complete)) state_->Want(name, nullptr);
  }
  for (const auto& [name, pod] : by_name) state_->Want(name, pod);
  state_->files_heard = true;
  state_->files_complete = complete;
  state_->announce.Start(0s);
}

void Releases::Put(PodPtr pod) { state_->Want(ReleaseName(*pod), pod); }

// The UID of a pod that has been edited since is not found.
void Releases::Remove(const PodUid& uid) {
  if (const auto found = state_->by_wanted_uid.find(uid); found != state_->by_wanted_uid.end()) {
    state_->Want(found->second->name(), nullptr);
  }
}

void Releases::Resync(const PodUid& uid) {
  if (const auto found = state_->by_wanted_uid.find(uid); found != state_->by_wanted_uid.end()) {
    found->second->RecheckEdit();
  }
  state_->shared.parts.next.Resync(uid);
}

void Releases::DataChanged(const std::string& ns, const DataRef& object) {
  const auto& users = state_->shared.data_users;
  for (auto use = users.lower_bound({ns, object.kind, object.name, ""});
       use != users.end() && use->ns == ns && use->kind == object.kind && use->object == object.name; ++use) {
    state_->Find(use->release)->DataChanged();
  }
}

Task<> Releases::Keep(PodPtr pod, Instance instance) {
  if (pod->source != Source::kFile) co_return;
  const std::string name = ReleaseName(*pod);
  const Release* release = state_->Find(name);
  if (release == nullptr) co_return;
  int number = 0;
  for (const Revision& revision : release->ledger().revisions) {
    if (revision.hash != pod->manifest_hash) continue;
    number = revision.number;
    if (number == release->ledger().running) break;
  }
  co_await state_->evidence.Keep(name, number, std::move(pod), std::move(instance));
}

std::optional<std::vector<std::string>> Releases::ImagesToSpare() const {
  // An agent with no manifest path never hears of files, but then it has no running revisions either.
  if (!state_->files_heard && state_->releases.size() > state_->removed.size()) return std::nullopt;
  std::set<std::string> images;
  const auto add = [&](const PodPtr& pod) {
    if (!pod) return;
    for (const Container& container : pod->spec.containers) images.insert(container.image);
  };
  for (const auto& [name, release] : state_->releases) {
    add(release.wanted());
    add(release.given());
    for (std::string& id : release.ledger().ImageIds()) images.insert(std::move(id));
  }
  for (const auto& [uid, pod] : state_->url_pods) add(pod);
  return std::vector(images.begin(), images.end());
}

void Releases::WriteMetrics(MetricsWriter& writer) const {
  writer.Counter("podloop_release_reverts_total", "Revisions rolled back because they were not Ready in time.")
      .Add(state_->shared.reverts);
  writer.Counter("podloop_release_rollbacks_total", "Rollbacks on request.").Add(state_->shared.rollbacks);
  std::map<ReleaseState, size_t> counts;
  for (const auto& [name, release] : state_->releases) ++counts[release.State()];
  writer.Gauge("podloop_releases_behind", "File pods that do not run what their file says.");
  writer.Add(counts[ReleaseState::kWaiting], {{"state", "waiting"}});
  writer.Add(counts[ReleaseState::kRolledBack], {{"state", "rolled-back"}});
  writer.Gauge("podloop_evidence_bytes", "Disk space taken by kept exit causes and last logs.")
      .Add(state_->evidence.used_bytes());
}

std::vector<std::string> Releases::Names() const {
  std::vector<std::string> names;
  names.reserve(state_->releases.size());
  for (const auto& [name, release] : state_->releases) names.push_back(name);
  return names;
}

std::optional<ReleaseReport> Releases::Report(const std::string& name) const {
  const Release* release = state_->Find(name);
  return release != nullptr ? std::optional(release->Report()) : std::nullopt;
}

Task<> Releases::Settle(std::string name) {
  const TimePoint deadline = state_->shared.parts.loop.Now() + kLongestSettle;
  while (const Release* release = state_->Find(name)) {
    if (release->State() != ReleaseState::kChecking) break;
    if (!co_await state_->rested.WaitUntil(deadline)) break;
  }
}

Task<Result<PodPtr>> Releases::LoadRevision(std::string name, int number) {
  const Release* release = state_->Find(name);
  if (release != nullptr && release->running() && release->ledger().running == number) co_return release->running();
  co_return co_await LoadManifest(state_->shared.parts.checkpoints, std::move(name), number);
}

Task<std::vector<ExitEvidence>> Releases::LoadEvidence(std::string name) {
  return state_->evidence.Load(std::move(name));
}

Task<Result<int>> Releases::Rollback(std::string name) {
  Release* release = state_->Find(name);
  if (release == nullptr || !release->wanted()) co_return Error{"no file names the pod " + name, Code::kNotFound};
  const Release::Answer answer = release->AskRollback();
  while (!*answer) co_await state_->rested.Wait();
  co_return **answer;
}

}  // namespace podloop
