#include "agent/sources/adoption.h"

#include <sys/stat.h>

#include <algorithm>

#include "api/schema/pod_codec.h"
#include "base/log.h"
#include "base/proc.h"
#include "runtime/spec/sandbox_config.h"

namespace podloop {
namespace {

constexpr CheckpointKind kAdopted{"adopted", 1};
constexpr Duration kFirstAdoptionRetry = 20ms;
constexpr Duration kLongestAdoptionRetry = 1s;
// How long the pods of a source wait for one about which the runtime does not answer.
constexpr Duration kPatience = 5s;

// A UID of any other form was written in a manifest, so it is the same for both agents.
bool IsComputed(const PodUid& uid) {
  return uid.value.size() == 32 && uid.value.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// By the inode's time of change, which no copy can set back. A link and its target both count.
bool IsUnchangedSince(const std::string& path, WallTime time) {
  const auto is_older = [&](const struct stat& file) {
    return WallTime(Seconds(file.st_ctim.tv_sec) + Duration(file.st_ctim.tv_nsec)) <= time;
  };
  struct stat link{};
  struct stat target{};
  return lstat(path.c_str(), &link) == 0 && stat(path.c_str(), &target) == 0 && is_older(link) && is_older(target);
}

Task<Result<std::vector<PodInRuntime::Part>>> ReadContainers(Runtime& runtime, PodUid uid) {
  auto listed = co_await runtime.ListContainers(uid);
  if (!listed) co_return listed.error();
  std::ranges::sort(*listed, std::greater(), &cri::ContainerEntry::attempt);
  std::set<std::string> seen;
  std::vector<PodInRuntime::Part> parts;
  for (const cri::ContainerEntry& entry : *listed) {
    if (!seen.insert(entry.name).second) continue;
    auto status = co_await runtime.ContainerStatus(entry.id, true);
    if (!status) co_return status.error();
    auto image = co_await runtime.ImageStatus(entry.image_ref);
    if (!image && !image.Is(Code::kNotFound)) co_return image.error();
    parts.push_back({std::move(*status), image ? std::move(*image) : cri::Image()});
  }
  co_return parts;
}

}  // namespace

Adoption::Adoption(Loop& loop, Runtime& runtime, Checkpoints& checkpoints, const NodeFacts& node, HostFacts host,
                   PodSink& next, GrantedTo granted_to)
    : loop_(loop),
      runtime_(runtime),
      checkpoints_(checkpoints),
      node_(node),
      host_(std::move(host)),
      next_(next),
      granted_to_(std::move(granted_to)),
      release_(loop, [this] { Release(); }) {
  checkpoints_.Load(kAdopted, [this](Checkpoints::Record record) {
    const JsonView data(record.data);
    const Alias alias{PodUid(data["uid"].String()), data["source"].Text() == "http" ? Source::kHttp : Source::kFile};
    if (IsComputed(alias.uid)) aliases_.emplace(PodUid(std::move(record.name)), alias);
  });
  tasks_.Spawn(ListSandboxes());
}

void Adoption::Replace(Source source, std::vector<PodPtr> pods, bool complete) {
  const auto held = held_.find(source);
  if (held == held_.end()) return PassOn(source, std::move(pods), complete);
  std::list<PodPtr>& list = held->second.pods.emplace();
  held->second.places.clear();
  for (const PodPtr& pod : pods) held->second.places[pod->uid] = list.insert(list.end(), pod);
  held->second.complete = complete;
  Review();
}

void Adoption::Put(PodPtr pod) {
  const auto found = held_.find(pod->source);
  if (found == held_.end()) return next_.Put(Renamed(std::move(pod)));
  Held& held = found->second;
  std::list<PodPtr>& list = held.pods ? *held.pods : held.pods.emplace();
  if (const auto old = held.places.extract(pod->uid)) list.erase(old.mapped());
  held.places[pod->uid] = list.insert(list.end(), pod);
  if (listed_) Review(held, pod);
  ReleaseSoon();
}

void Adoption::Remove(const PodUid& uid) {
  for (auto& [source, held] : held_) {
    if (const auto place = held.places.extract(uid)) {
      held.pods->erase(place.mapped());
      return ReleaseSoon();
    }
  }
  next_.Remove(Renamed(uid));
  Forget(uid);
}

void Adoption::Resync(const PodUid& uid) { next_.Resync(Renamed(uid)); }

Task<> Adoption::ListSandboxes() {
  auto listed = co_await runtime_.ListSandboxes({});
  for (Duration pause = kFirstAdoptionRetry; !listed; pause = std::min(2 * pause, kLongestAdoptionRetry)) {
    co_await Sleep(loop_, pause);
    listed = co_await runtime_.ListSandboxes({});
  }
  for (auto& [source, held] : held_) {
    for (const cri::SandboxEntry& entry : *listed) {
      if (entry.source == Name(source)) held.sandboxes[entry.metadata.ns + "/" + entry.metadata.name].push_back(entry);
    }
  }
  listed_ = true;
  Review();
}

void Adoption::Review() {
  if (!listed_) return;
  for (auto& [source, held] : held_) {
    if (!held.pods) continue;
    for (const PodPtr& pod : *held.pods) Review(held, pod);
  }
  ReleaseSoon();
}

void Adoption::Review(Held& held, const PodPtr& pod) {
  const auto namesakes = held.sandboxes.find(pod->FullName());
  if (namesakes == held.sandboxes.end() || judging_.contains(pod->uid)) return;
  if (const cri::SandboxEntry* sandbox = ChooseSandbox(*pod, namesakes->second)) {
    judging_.insert(pod->uid);
    tasks_.Spawn(Judge(pod, *sandbox));
  } else {
    held.sandboxes.erase(namesakes);
  }
}

void Adoption::ReleaseSoon() {
  if (listed_) release_.StartNoLaterThan(loop_.Now() + (judging_.empty() ? 0s : kPatience));
}

const cri::SandboxEntry* Adoption::ChooseSandbox(const Pod& pod,
                                                 const std::vector<cri::SandboxEntry>& namesakes) const {
  const PodUid own = Renamed(pod.uid);
  const cri::SandboxEntry& best = *std::ranges::max_element(namesakes, {}, [&](const cri::SandboxEntry& entry) {
    return std::tuple(entry.ready, entry.metadata.uid == own, entry.metadata.attempt);
  });
  const PodUid& theirs = best.metadata.uid;
  if (theirs == own || !IsComputed(pod.uid) || !IsComputed(theirs)) return nullptr;
  // It was adopted for another version of the manifest, so this one is an edit.
  if (std::ranges::any_of(aliases_, [&](const auto& entry) { return entry.second.uid == theirs; })) return nullptr;
  return &best;
}

Task<> Adoption::Judge(PodPtr pod, cri::SandboxEntry sandbox) {
  for (Duration pause = kFirstAdoptionRetry;; pause = std::min(2 * pause, kLongestAdoptionRetry)) {
    const Status judged = co_await TryToAdopt(pod, sandbox);
    // Nothing lives on in a sandbox that has ended, so one that the runtime cannot describe is not worth waiting for.
    if (judged || (!sandbox.ready && judged.Is(Code::kFailed))) break;
    if (pause == kFirstAdoptionRetry) {
      log::Warn("pod {} waits until the runtime says what runs under its name: {}", pod->FullName(),
                judged.error().message);
    }
    co_await Sleep(loop_, pause);
  }
  judging_.erase(pod->uid);
  if (const auto held = held_.find(pod->source); held != held_.end()) held->second.sandboxes.erase(pod->FullName());
  ReleaseSoon();
}

// Fails only if the runtime cannot be asked.
Task<Status> Adoption::TryToAdopt(PodPtr pod, cri::SandboxEntry sandbox) {
  const PodUid& theirs = sandbox.metadata.uid;
  auto status = co_await runtime_.SandboxStatus(sandbox.id, true);
  if (!status) co_return status.Is(Code::kNotFound) ? Status() : status.error();
  if (status->annotations.contains(kCreatorAnnotation)) co_return Status();
  auto containers = co_await ReadContainers(runtime_, theirs);
  if (!containers) co_return containers.error();
  const std::optional<WallTime> read_at = ParseTime(status->annotations["kubernetes.io/config.seen"]);
  const bool as_read = co_await Offload(loop_, [pod, read_at] {
    return pod->source == Source::kFile && read_at && IsUnchangedSince(pod->origin, *read_at);
  });
  const PodPtr renamed = WithUid(*pod, theirs);
  for (PodInRuntime::Part& part : *containers) {
    const Container* container = renamed->FindContainer(part.status.name);
    if (granted_to_ && container != nullptr) part.granted = granted_to_(*renamed, *container);
  }
  const PodInRuntime workload{std::move(*status), std::move(*containers), ReadTrimmed("/proc/self/mountinfo"), as_read};
  if (const auto difference = FindDifference(*renamed, workload, node_, host_)) {
    log::Warn("pod {} is not taken over from the kubelet and will be replaced: {}", pod->FullName(), *difference);
    co_return Status();
  }
  log::Info("pod {} is taken over from the kubelet with uid {}", pod->FullName(), theirs.value);
  aliases_.insert_or_assign(pod->uid, Alias{theirs, pod->source});
  checkpoints_.Save(kAdopted, pod->uid.value, json::object{{"uid", theirs.value}, {"source", Name(pod->source)}});
  co_return Status();
}

void Adoption::Release() {
  for (const Source source : {Source::kFile, Source::kHttp}) {
    const auto found = held_.find(source);
    if (found == held_.end() || !found->second.pods) continue;
    const Held& held = found->second;
    std::vector<PodPtr> pods(held.pods->begin(), held.pods->end());
    const bool all_judged = std::erase_if(pods, [&](const PodPtr& pod) { return judging_.contains(pod->uid); }) == 0;
    const bool complete = all_judged && held.complete;
    // While the source is incomplete, a sandbox that nobody has claimed may be that of a manifest yet to come.
    if (complete || (all_judged && held.sandboxes.empty())) held_.erase(found);
    PassOn(source, std::move(pods), complete);
  }
}

void Adoption::PassOn(Source source, std::vector<PodPtr> pods, bool complete) {
  std::set<PodUid> gone;
  for (const auto& [uid, alias] : aliases_) {
    // One that was never passed on may belong to a manifest that cannot be read at present.
    if (alias.source == source && (complete || alias.original)) gone.insert(uid);
  }
  for (PodPtr& pod : pods) {
    gone.erase(pod->uid);
    pod = Renamed(std::move(pod));
  }
  for (const PodUid& uid : gone) Forget(uid);
  next_.Replace(source, std::move(pods), complete);
}

PodPtr Adoption::Renamed(PodPtr pod) {
  const auto found = aliases_.find(pod->uid);
  if (found == aliases_.end()) return pod;
  Alias& alias = found->second;
  if (alias.original != pod) {
    // The kubelet has started it, so it is not a new pod.
    alias.renamed = WithoutLostFields(WithUid(*pod, alias.uid));
    alias.original = std::move(pod);
  }
  return alias.renamed;
}

PodUid Adoption::Renamed(const PodUid& uid) const {
  const auto found = aliases_.find(uid);
  return found == aliases_.end() ? uid : found->second.uid;
}

void Adoption::Forget(const PodUid& uid) {
  if (const auto forgotten = aliases_.extract(uid)) checkpoints_.Erase(kAdopted, forgotten.key().value);
}

}  // namespace podloop
