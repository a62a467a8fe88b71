#include "agent/cluster/references/lookups.h"

#include "agent/cluster/references/objects.h"
#include "api/schema/pod_codec.h"
#include "api/schema/volume_sources.h"
#include "base/text.h"

namespace podloop {
namespace {

// How long a pod waits for a first answer: through refusals, since the authorizer lags behind a new pod, and through
// silence, since many pods that start together queue at the rate limit.
constexpr Duration kPatienceWithRefusals = 5s;
constexpr Duration kPatienceWithSilence = 30s;

json::object Stored(const DataPtr& data) {
  if (!data) return {{"absent", true}};
  json::object encoded = EncodeDataObject(*data);
  if (!data->uid.empty()) encoded["metadata"].as_object()["uid"] = data->uid;
  return {{data->kind == DataKind::kSecret ? "secret" : "configMap", std::move(encoded)}};
}
json::object Stored(const ServiceAccount& account) {
  return {{"accountUid", account.uid}, {"annotations", ToJson(account.annotations)}};
}
json::object Stored(const std::string& text) { return {{"text", text}}; }
json::object Stored(const StringMap& variables) { return {{"variables", ToJson(variables)}}; }
json::object Stored(const BoundVolume& volume) {
  json::object stored{{"path", volume.host_path.path},
                      {"pathType", HostPathTypeName(volume.host_path.type)},
                      {"honoursFsGroup", volume.honours_fs_group}};
  if (volume.group) stored["group"] = *volume.group;
  if (volume.persistent) stored["persistentVolume"] = volume.persistent->json;
  return stored;
}

json::value StoreAnswer(const Lookups::Answer& answer) {
  return std::visit([](const auto& value) { return Stored(value); }, answer);
}

std::optional<Lookups::Answer> LoadAnswer(JsonView stored) {
  if (stored["absent"]) return DataPtr();
  if (stored["text"]) return stored["text"].String();
  if (stored["variables"]) return stored["variables"].Map();
  if (stored["accountUid"]) return ServiceAccount{stored["accountUid"].String(), stored["annotations"].Map()};
  if (stored["path"]) {
    const std::optional<HostPathType> type = HostPathTypeNamed(stored["pathType"].Text());
    if (!type) return std::nullopt;
    const Result<json::value> persistent = ParseJson(stored["persistentVolume"].Text());
    return BoundVolume{.host_path = {stored["path"].String(), *type},
                       .honours_fs_group = stored["honoursFsGroup"].Bool(),
                       .group = stored["group"] ? std::optional(stored["group"].Int()) : std::nullopt,
                       .persistent = persistent ? ReadPersistentVolume(*persistent) : nullptr};
  }
  const Result<DataPtr> data = stored["secret"] ? DecodeClusterData(stored["secret"], DataKind::kSecret)
                                                : DecodeClusterData(stored["configMap"], DataKind::kConfigMap);
  if (!data) return std::nullopt;
  return *data;
}

}  // namespace

Lookups::Lookup::Lookup(Lookups& owner, std::string key)
    : owner_(owner),
      key_(std::move(key)),
      began_at_(owner.api_.loop().Now()),
      progressed_(owner.api_.loop()),
      rest_ended_(owner.api_.loop()) {
  if (auto remembered = owner.remembered_.extract(key_)) {
    answer_ = std::move(remembered.mapped());
    fingerprint_ = Fingerprint(json::serialize(StoreAnswer(*answer_)));
  }
}

void Lookups::Lookup::Fail(const Error& error) {
  failure_ = error.message;
  progressed_.Notify();
}

Task<> Lookups::Lookup::RestFor(Duration pause) {
  resting_ = true;
  co_await rest_ended_.WaitFor(pause);
  resting_ = false;
}

// A pod that is made after an edit must not start with what came before it: its variables would stay wrong for good.
void Lookups::Lookup::EndRest() {
  if (!std::exchange(resting_, false)) return;
  heard_ = false;
  began_at_ = owner_.api_.loop().Now();
  rest_ended_.Notify();
}

void Lookups::Lookup::Publish(Answer answer) {
  heard_ = true;
  progressed_.Notify();
  const json::value stored = StoreAnswer(answer);
  const uint64_t fingerprint = Fingerprint(json::serialize(stored));
  if (std::exchange(fingerprint_, fingerprint) == fingerprint) return;
  // Variables are read when a container starts, so only a pod that lacks them has anything to do.
  const bool matters = handed_out_ && !(answer_ && std::holds_alternative<StringMap>(answer));
  answer_ = std::move(answer);
  if (owner_.offline_copy_ != nullptr) owner_.offline_copy_->Save(kKind, key_, stored);
  if (!matters) return;
  for (const PodUid& user : users_) owner_.on_change_(user);
}

Lookups::Lookups(ApiServer& api, Checkpoints* offline_copy, std::function<void(const PodUid&)> on_change)
    : api_(api), offline_copy_(offline_copy), on_change_(std::move(on_change)) {
  if (offline_copy == nullptr) return;
  offline_copy->Load(kKind, [this](const Checkpoints::Record& record) {
    if (auto answer = LoadAnswer(record.data)) {
      remembered_.emplace(record.name, std::move(*answer));
    } else {
      Erase(record.name);
    }
  });
}

Lookups::LookupPtr Lookups::Use(const PodUid& user, const std::string& key, const Fetch& fetch) {
  LookupPtr& lookup = lookups_[key];
  if (!lookup) {
    lookup = std::make_shared<Lookup>(*this, key);
    lookup->fetcher_.Spawn(fetch(*lookup));
  }
  if (lookup->users_.insert(user).second) {
    keys_[user].push_back(key);
    lookup->EndRest();
  }
  return lookup;
}

Task<Result<Lookups::Answer>> Lookups::Await(LookupPtr lookup) {
  while (!lookup->heard_ && api_.connected()) {
    const bool silent = !lookup->failure_ && !lookup->answer_;
    const TimePoint deadline = lookup->began_at_ + (silent ? kPatienceWithSilence : kPatienceWithRefusals);
    if (api_.loop().Now() >= deadline) break;
    co_await lookup->progressed_.WaitUntil(deadline);
  }
  lookup->handed_out_ = true;
  if (lookup->answer_) co_return *lookup->answer_;
  co_return Error{lookup->failure_.value_or("the API server has not answered yet"), Code::kUnavailable};
}

void Lookups::Release(const PodUid& user) {
  const auto keys = keys_.extract(user);
  if (!keys) return;
  for (const std::string& key : keys.mapped()) {
    Lookup& lookup = *lookups_[key];
    lookup.users_.erase(user);
    if (!lookup.users_.empty()) continue;
    lookup.fetcher_.Cancel();
    lookups_.erase(key);
    Erase(key);
  }
}

void Lookups::ForgetUnused() {
  for (const auto& [key, answer] : std::exchange(remembered_, {})) Erase(key);
}

void Lookups::Erase(const std::string& key) {
  if (offline_copy_ != nullptr) offline_copy_->Erase(kKind, key);
}

}  // namespace podloop
