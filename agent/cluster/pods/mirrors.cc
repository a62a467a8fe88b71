#include "agent/cluster/pods/mirrors.h"

#include <algorithm>

namespace podloop {
namespace {

// How long after start-up the static pods may take to be read, and how often a spared mirror is looked at again.
constexpr Duration kOrphanPatience = 10s;

template <class Edit>
void EditEach(json::object& parent, std::string_view key, Edit edit) {
  json::value* const list = parent.if_contains(key);
  if (list == nullptr || !list->is_array()) return;
  for (json::value& item : list->get_array()) {
    if (item.is_object()) edit(item.get_object());
  }
}

void DropReferences(json::object& spec) {
  for (const char* key : {"imagePullSecrets", "serviceAccountName", "serviceAccount"}) spec.erase(key);
  EditEach(spec, "volumes", [](json::object& volume) {
    if (volume.erase("configMap") + volume.erase("secret") + volume.erase("projected") > 0) {
      volume["emptyDir"].emplace_object();
    }
  });
  for (const char* key : {"initContainers", "containers"}) {
    EditEach(spec, key, [](json::object& container) {
      container.erase("envFrom");
      EditEach(container, "env", [](json::object& variable) {
        const JsonView from(variable["valueFrom"]);
        if (!from || from["configMapKeyRef"] || from["secretKeyRef"]) variable.erase("valueFrom");
      });
    });
  }
}

}  // namespace

json::object MirrorOf(const Pod& pod, std::string_view node_name, std::string_view node_uid) {
  const auto parsed = ParseJson(pod.spec_json);
  json::object spec = parsed ? JsonView(*parsed).Members() : json::object();
  DropReferences(spec);
  spec["nodeName"] = node_name;
  json::object annotations = ToJson(pod.annotations);
  annotations[kMirrorAnnotation] = pod.uid.value;
  json::array owners;
  owners.push_back(json::object{
      {"apiVersion", "v1"}, {"kind", "Node"}, {"name", node_name}, {"uid", node_uid}, {"controller", true}});
  json::object metadata{{"name", pod.name},
                        {"namespace", pod.ns},
                        {"labels", ToJson(pod.labels)},
                        {"annotations", std::move(annotations)},
                        {"ownerReferences", std::move(owners)}};
  return {{"apiVersion", "v1"}, {"kind", "Pod"}, {"metadata", std::move(metadata)}, {"spec", std::move(spec)}};
}

Mirrors::Mirrors(ApiServer& api, std::string node_name, PodSource& source, StatusManager& statuses,
                 const PodDirectory& directory)
    : api_(api),
      node_name_(std::move(node_name)),
      source_(source),
      statuses_(statuses),
      directory_(directory),
      started_at_(api.loop().Now()),
      recheck_(api.loop(), [this] { ConsiderAll(); }),
      queue_(api, /*writers=*/1, [this](std::string name) { return Write(std::move(name)); }) {
  subscriptions_.push_back(statuses.OnChange([this](const PodUid& uid) { OnStatus(uid); }));
  subscriptions_.push_back(source.OnChange([this](const std::string& name) {
    unseen_.erase(name);
    const ServerPod* stored = source_.Find(name);
    if (versions_.contains(name) || (stored != nullptr && stored->mirror_of)) queue_.Add(name);
  }));
  subscriptions_.push_back(source.OnList([this] {
    unseen_.clear();
    ConsiderAll();
  }));
  for (const auto& [uid, entry] : statuses.entries()) OnStatus(uid);
}

void Mirrors::SetNodeUid(const std::string& uid) {
  if (std::exchange(node_uid_, uid) != uid) ConsiderAll();
}

void Mirrors::OnStatus(const PodUid& uid) {
  if (const StatusManager::Entry* entry = statuses_.Find(uid)) {
    if (!entry->pod->IsStatic()) return;
    const std::string name = entry->pod->FullName();
    if (names_.emplace(uid, name).second) versions_[name].push_back(uid);
    if (source_.listed()) queue_.Add(name);
  } else if (const auto removed = names_.extract(uid)) {
    const std::string& name = removed.mapped();
    std::erase(versions_[name], uid);
    if (versions_[name].empty()) versions_.erase(name);
    if (source_.Find(name) != nullptr) queue_.Add(name);
  }
}

void Mirrors::ConsiderAll() {
  for (const auto& [name, uids] : versions_) queue_.Add(name);
  for (const auto& [name, stored] : source_.pods()) {
    if (stored.mirror_of) queue_.Add(name);
  }
}

Task<Status> Mirrors::Write(std::string name) {
  Status written;
  if (const ServerPod* stored = source_.Find(name)) {
    if (stored->mirror_of && IsOutdated(name, *stored)) written = co_await source_.Delete(*stored);
  } else if (source_.listed() && !node_uid_.empty() && versions_.contains(name) && !unseen_.contains(name)) {
    written = co_await Create(name, versions_[name].back());
  }
  if (written) co_return written;
  co_return Error{"cannot write the mirror of static pod " + name + ": " + written.error().message,
                  written.error().code};
}

Task<Status> Mirrors::Create(std::string name, PodUid uid) {
  const PodPtr pod = statuses_.Find(uid)->pod;
  unseen_.insert(name);
  auto create = api_.Send("POST", CorePath(pod->ns, "pods"), MirrorOf(*pod, node_name_, node_uid_));
  const ApiServer::Answer answer = co_await create;
  if (answer) co_return Status();
  unseen_.erase(name);
  co_return answer.error();
}

bool Mirrors::IsOutdated(const std::string& name, const ServerPod& mirror) {
  if (mirror.deleting) return true;
  const auto local = names_.find(*mirror.mirror_of);
  if (local != names_.end() && local->second == name) {
    // A static pod can run again, but a terminal phase is final.
    return IsTerminal(mirror.status.phase) && !IsTerminal(statuses_.Find(local->first)->status.phase);
  }
  if (versions_.contains(name) || !MayStillTurnUp(*mirror.mirror_of)) return true;
  recheck_.StartNoLaterThan(api_.loop().Now() + kOrphanPatience);
  return false;
}

bool Mirrors::MayStillTurnUp(const PodUid& uid) const {
  if (api_.loop().Now() < started_at_ + kOrphanPatience || directory_.Find(uid)) return true;
  return std::ranges::count(directory_.Leftovers(), uid, &Leftover::uid) != 0;
}

}  // namespace podloop
