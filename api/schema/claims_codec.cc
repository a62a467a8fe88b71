#include "api/schema/claims_codec.h"

namespace podloop {

std::shared_ptr<const PodClaims> ReadPodClaims(JsonView spec, JsonView status) {
  PodClaims read;
  for (const JsonView entry : spec["resourceClaims"].Items()) {
    PodClaim& claim = read.claims.emplace_back(entry["name"].String(), !entry["resourceClaimName"]);
    if (!claim.from_template) claim.claim_name = entry["resourceClaimName"].String();
    for (const JsonView made : status["resourceClaimStatuses"].Items()) {
      if (claim.from_template && made["name"].Text() == claim.name) {
        claim.claim_name = made["resourceClaimName"].String();
      }
    }
  }
  for (const char* group : {"initContainers", "containers"}) {
    for (const JsonView container : spec[group].Items()) {
      for (const JsonView use : container["resources"]["claims"].Items()) {
        read.uses.push_back({container["name"].String(), use["name"].String(), use["request"].String()});
      }
    }
  }
  const JsonView extended = status["extendedResourceClaimStatus"];
  read.extended_claim = extended["resourceClaimName"].String();
  for (const JsonView mapping : extended["requestMappings"].Items()) {
    read.mappings.push_back(
        {mapping["containerName"].String(), mapping["resourceName"].String(), mapping["requestName"].String()});
  }
  if (read.claims.empty() && read.extended_claim.empty()) return nullptr;
  return std::make_shared<const PodClaims>(std::move(read));
}

void EncodeClaimStatuses(const PodClaims& claims, json::object& status) {
  json::array made, mappings;
  for (const PodClaim& claim : claims.claims) {
    if (!claim.from_template || !claim.claim_name) continue;
    json::object entry{{"name", claim.name}};
    if (!claim.claim_name->empty()) entry["resourceClaimName"] = *claim.claim_name;
    made.push_back(std::move(entry));
  }
  if (!made.empty()) status["resourceClaimStatuses"] = std::move(made);
  if (claims.extended_claim.empty()) return;
  for (const RequestMapping& mapping : claims.mappings) {
    mappings.push_back(json::object{
        {"containerName", mapping.container}, {"resourceName", mapping.resource}, {"requestName", mapping.request}});
  }
  status["extendedResourceClaimStatus"] =
      json::object{{"resourceClaimName", claims.extended_claim}, {"requestMappings", std::move(mappings)}};
}

}  // namespace podloop
