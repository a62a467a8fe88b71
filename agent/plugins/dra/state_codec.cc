#include "agent/plugins/dra/state_codec.h"

#include <fmt/core.h>

#include <boost/crc.hpp>

#include "base/json.h"

namespace podloop::dra {
namespace {

constexpr std::string_view kStateVersion = "checkpoint.dra.kubelet.k8s.io/v1";
constexpr std::string_view kAllocationKey = "podloop.io/allocation";
constexpr std::string_view kUnsureKey = "podloop.io/unsure";

int64_t Crc32(std::string_view bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

json::object EncodePart(const DriverPart& part) {
  json::array devices;
  for (const Device& device : part.devices) {
    json::object encoded{{"PoolName", device.pool}, {"DeviceName", device.name}};
    if (device.share_id) encoded["ShareID"] = *device.share_id;
    encoded["RequestNames"] = ToJson(device.requests);
    encoded["CDIDeviceIDs"] = ToJson(device.cdi_devices);
    devices.push_back(std::move(encoded));
  }
  json::object encoded;
  encoded["Devices"] = std::move(devices);
  // A first call may follow without another write.
  if (part.preparation == Preparation::kNone || part.preparation == Preparation::kPossible) encoded[kUnsureKey] = true;
  return encoded;
}

DriverPart DecodePart(JsonView encoded) {
  DriverPart part{encoded[kUnsureKey].Bool() ? Preparation::kPossible : Preparation::kRemembered};
  for (const JsonView device : encoded["Devices"].Items()) {
    part.devices.push_back({device["PoolName"].String(), device["DeviceName"].String(),
                            device["RequestNames"].Strings(), device["CDIDeviceIDs"].Strings(),
                            device["ShareID"] ? std::optional(device["ShareID"].String()) : std::nullopt});
  }
  return part;
}

json::object EncodeClaim(const ClaimName& name, const Claim& claim) {
  json::object users, parts;
  for (const PodUid& user : claim.users) users[user.value].emplace_object();
  for (const auto& [driver, part] : claim.parts) parts[driver] = EncodePart(part);
  json::object encoded{{"ClaimUID", claim.uid}, {"ClaimName", name.name}, {"Namespace", name.ns}};
  encoded["PodUIDs"] = std::move(users);
  encoded["DriverState"] = std::move(parts);
  if (claim.allocation) {
    json::object& allocation = encoded[kAllocationKey].emplace_object();
    for (const auto& [device, exclusive] : *claim.allocation) allocation[device] = exclusive;
  }
  return encoded;
}

Claim DecodeClaim(JsonView encoded) {
  Claim claim{.uid = encoded["ClaimUID"].String()};
  for (const auto& [user, unused] : encoded["PodUIDs"].Members()) claim.users.emplace(std::string(user));
  for (const auto& [driver, part] : encoded["DriverState"].Members()) claim.parts.emplace(driver, DecodePart(part));
  if (encoded[kAllocationKey]) {
    Allocation& allocation = claim.allocation.emplace();
    for (const auto& [device, exclusive] : encoded[kAllocationKey].Members()) {
      allocation.emplace(device, JsonView(exclusive).Bool());
    }
  }
  return claim;
}

}  // namespace

std::string EncodeState(const Claims& claims) {
  json::object state{{"kind", "DRACheckpoint"}, {"apiVersion", kStateVersion}};
  json::array& list = state["ClaimInfoStateList"].emplace_array();
  for (const auto& [name, claim] : claims) list.push_back(EncodeClaim(name, claim));
  const std::string data = json::serialize(state);
  return json::serialize(json::object{{"Data", data}, {"Checksum", Crc32(data)}});
}

Result<Claims> DecodeState(std::string_view bytes) {
  const Result<json::value> sealed = ParseJson(bytes);
  if (!sealed) return sealed.error();
  const std::string_view data = JsonView(*sealed)["Data"].Text();
  if (JsonView(*sealed)["Checksum"].OptionalInt() != Crc32(data)) return Error{"its checksum does not match"};
  const Result<json::value> state = ParseJson(data);
  if (!state) return state.error();
  if (const std::string_view version = JsonView(*state)["apiVersion"].Text(); version != kStateVersion) {
    return Error{fmt::format("it has the format \"{}\", and this podloop reads {}", version, kStateVersion)};
  }
  Claims claims;
  for (const JsonView encoded : JsonView(*state)["ClaimInfoStateList"].Items()) {
    Claim claim = DecodeClaim(encoded);
    // The kubelet keeps the last user until the claim is unprepared, so a claim with none needs nothing.
    if (!claim.users.empty()) claims[{encoded["Namespace"].String(), encoded["ClaimName"].String()}] = std::move(claim);
  }
  return claims;
}

}  // namespace podloop::dra
