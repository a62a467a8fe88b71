#include "agent/resources/placement.h"

#include <algorithm>

#include "base/text.h"

namespace podloop {
namespace {

bool Meets(const NodeRequirement& requirement, const StringMap& values) {
  const auto found = values.find(requirement.key);
  const bool exists = found != values.end();
  const bool listed = exists && std::ranges::count(requirement.values, found->second) > 0;
  if (requirement.op == "In") return listed;
  if (requirement.op == "NotIn") return !listed;
  if (requirement.op == "Exists") return exists;
  if (requirement.op == "DoesNotExist") return !exists;
  if (!exists || requirement.values.size() != 1) return false;
  const auto actual = ParseNumber<int64_t>(found->second);
  const auto bound = ParseNumber<int64_t>(requirement.values.front());
  return actual && bound && (requirement.op == "Gt" ? *actual > *bound : *actual < *bound);
}

bool MeetsAll(const std::vector<NodeRequirement>& requirements, const StringMap& values) {
  return std::ranges::all_of(requirements, [&](const NodeRequirement& one) { return Meets(one, values); });
}

bool ToleratesValue(const Toleration& toleration, const std::string& value) {
  using enum Toleration::Operator;
  if (toleration.op == kEqual || toleration.op == kExists) return toleration.op == kExists || toleration.value == value;
  return Meets({"value", toleration.op == kLess ? "Lt" : "Gt", {toleration.value}}, {{"value", value}});
}

}  // namespace

bool SelectsNode(const PodSpec& spec, const NodeFacts& node) {
  if (!std::ranges::includes(node.labels, spec.node_selector)) return false;
  if (!spec.required_node_affinity) return true;
  return std::ranges::any_of(*spec.required_node_affinity, [&](const NodeSelectorTerm& term) {
    // An empty term selects no node.
    if (term.labels.empty() && term.fields.empty()) return false;
    return MeetsAll(term.labels, node.labels) && MeetsAll(term.fields, {{"metadata.name", node.name}});
  });
}

bool Tolerates(const PodSpec& spec, const Taint& taint) {
  return std::ranges::any_of(spec.tolerations, [&](const Toleration& toleration) {
    return (toleration.effect.empty() || toleration.effect == taint.effect) &&
           (toleration.key.empty() || toleration.key == taint.key) && ToleratesValue(toleration, taint.value);
  });
}

}  // namespace podloop
