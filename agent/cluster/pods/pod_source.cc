#include "agent/cluster/pods/pod_source.h"

#include <algorithm>

#include "agent/cluster/pods/status_patch.h"
#include "api/schema/pod_codec.h"
#include "base/log.h"
#include "base/text.h"

namespace podloop {
namespace {

std::string FullNameOf(JsonView object) {
  return object["metadata"]["namespace"].String() + "/" + object["metadata"]["name"].String();
}

uint64_t FingerprintOf(JsonView object, const PodStatus& status) {
  std::string text = json::serialize(object["spec"].Value());
  for (const char* key : {"labels", "annotations", "generation", "deletionTimestamp", "deletionGracePeriodSeconds"}) {
    text += json::serialize(object["metadata"][key].Value());
  }
  for (const char* key : {"resourceClaimStatuses", "extendedResourceClaimStatus"}) {
    text += json::serialize(object["status"][key].Value());
  }
  for (const PodCondition& condition : status.conditions) {
    if (!IsNodesCondition(condition.type)) text += condition.type + "=" + condition.status;
  }
  // Whoever gave it a terminal phase, its controller now counts it as gone, and it must not run beside its successor.
  if (IsTerminal(status.phase)) text += "ended";
  return Fingerprint(text);
}

Task<Status> IgnoringGone(Task<ApiServer::Answer> deletion) {
  const ApiServer::Answer answer = co_await deletion;
  if (answer || answer.Is(Code::kNotFound) || answer.Is(Code::kAlreadyExists)) co_return Status();
  co_return answer.error();
}

}  // namespace

std::vector<PodPtr> OldestFirst(std::vector<PodPtr> pods) {
  std::ranges::sort(pods, {}, [](const PodPtr& pod) { return std::tie(pod->created_at, pod->uid); });
  return pods;
}

void PodSource::Start() {
  // Only a first page comes from the server's index of pods by node. Each later one is a scan of the cluster's pods.
  if (tasks_.empty())
    tasks_.Spawn(ListAndWatch(api_, {"/api/v1/pods", "spec.nodeName=" + node_name_, /*page_size=*/0}, *this));
}

const ServerPod* PodSource::Find(const std::string& name) const {
  const auto found = pods_.find(name);
  return found == pods_.end() ? nullptr : &found->second;
}

std::optional<ServerPod> PodSource::Read(JsonView object) const {
  const JsonView metadata = object["metadata"];
  ServerPod read{.uid = PodUid(metadata["uid"].String()),
                 .path = CorePath(metadata["namespace"].Text(), "pods", metadata["name"].Text()),
                 .deleting = static_cast<bool>(metadata["deletionTimestamp"]),
                 .status = DecodePodStatus(object["status"]),
                 .status_version = VersionOf(object)};
  if (const JsonView hash = metadata["annotations"][kMirrorAnnotation]) {
    read.mirror_of = PodUid(hash.String());
    return read;
  }
  read.fingerprint = FingerprintOf(object, read.status);
  const ServerPod* known = Find(FullNameOf(object));
  if (known != nullptr && known->uid == read.uid && known->fingerprint == read.fingerprint) {
    read.pod = known->pod;
    return read;
  }
  const Result<PodPtr> decoded = DecodeApiPod(object, api_.loop().WallNow());
  if (!decoded) {
    log::Error("cannot run pod {} from the API server: {}", FullNameOf(object), decoded.error().message);
    return std::nullopt;
  }
  read.pod = *decoded;
  return read;
}

void PodSource::Listed(JsonView object) {
  if (auto read = Read(object)) listing_.insert_or_assign(FullNameOf(object), std::move(*read));
}

void PodSource::EndList() {
  pods_ = std::exchange(listing_, {});
  listed_ = true;
  std::vector<PodPtr> wanted;
  for (const auto& [name, stored] : pods_) {
    if (stored.pod) wanted.push_back(stored.pod);
  }
  sink_.Replace(Source::kApi, OldestFirst(std::move(wanted)), /*complete=*/true);
  lists_.Send();
}

void PodSource::Changed(JsonView object) {
  std::optional<ServerPod> read = Read(object);
  if (!read) return;
  const std::string name = FullNameOf(object);
  if (const ServerPod* known = Find(name); known != nullptr && known->uid != read->uid) Deleted(object);
  ServerPod& stored = pods_[name];
  if (read->status_version < stored.status_version) {
    read->status = stored.status;
    read->status_version = stored.status_version;
  }
  const ServerPod before = std::exchange(stored, std::move(*read));
  if (stored.pod && stored.pod != before.pod) sink_.Put(stored.pod);
  const bool echo = stored.uid == before.uid && stored.pod == before.pod && stored.deleting == before.deleting &&
                    stored.mirror_of == before.mirror_of && stored.status == before.status;
  if (!echo) changes_.Send(name);
}

void PodSource::Deleted(JsonView object) {
  const auto removed = pods_.extract(FullNameOf(object));
  if (!removed) return;
  if (removed.mapped().pod) sink_.Remove(removed.mapped().uid);
  changes_.Send(removed.key());
}

void PodSource::TakeStatus(JsonView object) {
  const auto found = pods_.find(FullNameOf(object));
  if (found == pods_.end()) return;
  ServerPod& stored = found->second;
  if (stored.uid.value != object["metadata"]["uid"].Text() || VersionOf(object) <= stored.status_version) return;
  stored.status = DecodePodStatus(object["status"]);
  stored.status_version = VersionOf(object);
}

Task<Status> PodSource::Delete(const ServerPod& pod) {
  const json::object options{{"kind", "DeleteOptions"},
                             {"apiVersion", "v1"},
                             {"gracePeriodSeconds", 0},
                             {"preconditions", json::object{{"uid", pod.uid.value}}}};
  return IgnoringGone(api_.Send("DELETE", pod.path, options));
}

}  // namespace podloop
