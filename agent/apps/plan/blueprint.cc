#include "agent/apps/plan/blueprint.h"

#include <fmt/format.h>

#include "agent/apps/plan/names.h"
#include "api/pod_facts.h"
#include "base/net/sha256.h"

namespace podloop::apps {

Blueprint::Blueprint(AppPtr spec, std::string_view salt) : spec_(std::move(spec)) {
  for (const DataPtr& object : spec_->data) data_[{object->ns, {object->kind, object->name}}] = object;
  std::map<const DataObject*, std::string> digests;
  for (const Workload& workload : spec_->workloads) {
    workloads_[workload.Title()] = &workload;
    // Frozen: a change would roll every workload at an upgrade.
    std::string text = workload.hash;
    for (const DataName& name : DataOfContainers(workload.pod->spec)) {
      const DataPtr object = FindData(workload.ns, name);
      std::string& digest = digests[object.get()];
      if (object && digest.empty()) {
        digest = Sha256Hex(json::serialize(json::array{name.kind == DataKind::kSecret ? salt : "", ToJson(object->data),
                                                       ToJson(object->binary_data)}));
      }
      text += " " + digest;
    }
    versions_[&workload] = NameDigest(text, kVersionLength);
  }
}

const Workload* Blueprint::Find(std::string_view title) const {
  const auto found = workloads_.find(title);
  return found == workloads_.end() ? nullptr : found->second;
}

DataPtr Blueprint::FindData(const std::string& ns, const DataName& name) const {
  const auto found = data_.find({ns, name});
  return found == data_.end() ? nullptr : found->second;
}

std::vector<ClaimSpec> Blueprint::DeclaredClaims() const {
  std::vector<ClaimSpec> claims = spec_->claims;
  for (const Workload& workload : spec_->workloads) {
    for (const ClaimSpec& pattern : workload.claim_templates) {
      for (int i = 0; i < workload.replication.replicas; ++i) {
        const int ordinal = workload.replication.first_ordinal + i;
        claims.push_back(
            {workload.ns, fmt::format("{}-{}-{}", pattern.name, workload.name, ordinal), pattern.requested_bytes});
      }
    }
  }
  return claims;
}

std::set<std::string> Blueprint::ClaimsInUse() const {
  std::set<std::string> names;
  for (const ClaimSpec& claim : DeclaredClaims()) names.insert(claim.ns + "/" + claim.name);
  for (const Workload& workload : spec_->workloads) names.merge(ClaimsOf(workload));
  return names;
}

std::set<std::string> ClaimsOf(const Workload& workload) {
  std::set<std::string> names;
  for (const Volume* volume : MountedVolumes(workload.pod->spec)) {
    const auto* claim = std::get_if<ClaimVolume>(&volume->source);
    const bool replaced = std::ranges::count(workload.claim_templates, volume->name, &ClaimSpec::name) > 0;
    if (claim != nullptr && !replaced) names.insert(workload.ns + "/" + claim->claim_name);
  }
  return names;
}

}  // namespace podloop::apps
