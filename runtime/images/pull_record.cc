#include "runtime/images/pull_record.h"

#include <fmt/core.h>

#include "base/json.h"
#include "base/net/sha256.h"

namespace podloop {
namespace {

// The two have the same fields. A kubelet before 1.35 reads only the first, and a later one converts it.
constexpr std::string_view kAlphaVersion = "kubelet.config.k8s.io/v1alpha1";
constexpr std::string_view kBetaVersion = "kubelet.config.k8s.io/v1beta1";
constexpr std::string_view kIntentKind = "ImagePullIntent";
constexpr std::string_view kRecordKind = "ImagePulledRecord";

Result<json::value> ParseKubeletFile(std::string_view bytes, std::string_view kind, std::string_view subject) {
  Result<json::value> parsed = ParseJson(bytes);
  if (!parsed) return parsed;
  const JsonView object(*parsed);
  const std::string_view version = object["apiVersion"].Text();
  if (object["kind"].Text() != kind || (version != kAlphaVersion && version != kBetaVersion)) {
    return Error{fmt::format("it is no {} of {} or {}", kind, kAlphaVersion, kBetaVersion), Code::kInvalid};
  }
  if (object[subject].Text().empty()) return Error{fmt::format("it has no {}", subject), Code::kInvalid};
  return parsed;
}

json::object EncodeCoordinates(const Coordinates& object) {
  return {{"uid", object.uid}, {"namespace", object.ns}, {"name", object.name}};
}

Coordinates DecodeCoordinates(JsonView object) {
  return {object["namespace"].String(), object["name"].String(), object["uid"].String()};
}

json::object EncodeAccess(const Access& access) {
  if (access.everyone) return {{"nodePodsAccessible", true}};
  json::array secrets;
  for (const auto& [secret, hash] : access.secrets) {
    secrets.emplace_back(EncodeCoordinates(secret)).get_object()["credentialHash"] = hash;
  }
  json::array accounts;
  for (const Coordinates& account : access.accounts) accounts.emplace_back(EncodeCoordinates(account));
  json::object encoded;
  if (!secrets.empty()) encoded["kubernetesSecrets"] = std::move(secrets);
  if (!accounts.empty()) encoded["kubernetesServiceAccounts"] = std::move(accounts);
  return encoded;
}

Access DecodeAccess(JsonView encoded) {
  Access access{.everyone = encoded["nodePodsAccessible"].Bool()};
  for (const JsonView secret : encoded["kubernetesSecrets"].Items()) {
    access.secrets[DecodeCoordinates(secret)] = secret["credentialHash"].String();
  }
  for (const JsonView account : encoded["kubernetesServiceAccounts"].Items()) {
    access.accounts.insert(DecodeCoordinates(account));
  }
  return access;
}

template <class Holders>
void MakeRoomFor(const Coordinates& newcomer, Holders& holders) {
  if (holders.size() >= kMaxHolders && !holders.contains(newcomer)) holders.erase(holders.begin());
}

}  // namespace

Access Merged(Access access, const Access& more) {
  if (access.everyone || more.everyone) return {.everyone = true};
  for (const auto& [secret, hash] : more.secrets) {
    MakeRoomFor(secret, access.secrets);
    access.secrets[secret] = hash;
  }
  for (const Coordinates& account : more.accounts) {
    MakeRoomFor(account, access.accounts);
    access.accounts.insert(account);
  }
  return access;
}

std::string IntentPath(std::string_view image) { return fmt::format("{}/sha256-{}", kIntentFolder, Sha256Hex(image)); }

std::string PullRecordPath(std::string_view image_id) {
  return fmt::format("{}/sha256-{}", kRecordFolder, Sha256Hex(image_id));
}

std::string EncodeIntent(std::string_view image) {
  return json::serialize(json::object{{"kind", kIntentKind}, {"apiVersion", kAlphaVersion}, {"image", image}}) + "\n";
}

Result<std::string> DecodeIntent(std::string_view bytes) {
  const auto parsed = ParseKubeletFile(bytes, kIntentKind, "image");
  if (!parsed) return parsed.error();
  return JsonView(*parsed)["image"].String();
}

std::string EncodePullRecord(const PullRecord& record) {
  json::object mapping;
  for (const auto& [repository, access] : record.by_repository) mapping[repository] = EncodeAccess(access);
  return json::serialize(json::object{{"kind", kRecordKind},
                                      {"apiVersion", kAlphaVersion},
                                      {"lastUpdatedTime", FormatTime(record.updated_at)},
                                      {"imageRef", record.image_id},
                                      {"credentialMapping", std::move(mapping)}}) +
         "\n";
}

Result<PullRecord> DecodePullRecord(std::string_view bytes) {
  const auto parsed = ParseKubeletFile(bytes, kRecordKind, "imageRef");
  if (!parsed) return parsed.error();
  const JsonView object(*parsed);
  PullRecord record{object["imageRef"].String(), ParseTime(object["lastUpdatedTime"].Text()).value_or(WallTime()), {}};
  for (const auto& [repository, access] : object["credentialMapping"].Members()) {
    record.by_repository[std::string(repository)] = DecodeAccess(access);
  }
  return record;
}

}  // namespace podloop
