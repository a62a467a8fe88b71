#include <fmt/format.h>

#include "api/schema/validation.h"

namespace podloop {
namespace {

constexpr std::string_view kRequiredTerms = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view kPreferredTerms = "preferredDuringSchedulingIgnoredDuringExecution";

void ValidateValueCount(const Cursor& requirement) {
  const std::string_view op = requirement["operator"].Text();
  const Cursor values = requirement["values"];
  const size_t count = values.Items().size();
  if (op == "In" || op == "NotIn") values.FailIf(count == 0, fmt::format("is required with {}", op));
  if (op == "Exists" || op == "DoesNotExist") values.Forbid(fmt::format("must be left out with {}", op));
  if (op == "Gt" || op == "Lt") values.FailIf(count != 1, fmt::format("must hold one value with {}", op));
}

void ValidateNodeTerm(const Cursor& term, bool required) {
  for (const Cursor& requirement : term["matchExpressions"].Each()) {
    ValidateValueCount(requirement);
    if (!required) continue;
    for (const Cursor& value : requirement["values"].Each()) RequireSyntax(value, Syntax::kLabelValue);
  }
  for (const Cursor& requirement : term["matchFields"].Each()) {
    requirement["values"].FailIf(requirement["values"].Items().size() != 1, "must hold one node name");
  }
}

// A pod affinity term or a topology spread constraint.
void ValidatePodTerm(const Cursor& term) {
  const Cursor selector = term["labelSelector"];
  ValidateLabelSelector(selector);
  ValidateLabelSelector(term["namespaceSelector"]);
  if (!selector) {
    for (const char* key : {"matchLabelKeys", "mismatchLabelKeys"}) term[key].Forbid("needs a labelSelector");
  }
  // Defaulting has added one use of each key that the pod has a label for.
  std::map<std::string_view, int> uses;
  for (const auto& label : selector["matchLabels"].Members()) ++uses[label.key()];
  for (const JsonView requirement : selector["matchExpressions"].Items()) ++uses[requirement["key"].Text()];
  std::set<std::string_view> mismatched;
  for (const JsonView key : term["mismatchLabelKeys"].Items()) mismatched.insert(key.Text());
  for (const Cursor& key : term["matchLabelKeys"].Each()) {
    key.FailIf(uses[key.Text()] > 1, "is also in labelSelector");
    key.FailIf(mismatched.contains(key.Text()), "is also in mismatchLabelKeys");
  }
}

void ValidateAffinity(const Cursor& affinity) {
  const Cursor nodes = affinity["nodeAffinity"];
  for (const Cursor& term : nodes[kRequiredTerms]["nodeSelectorTerms"].Each()) ValidateNodeTerm(term, true);
  for (const Cursor& weighted : nodes[kPreferredTerms].Each()) ValidateNodeTerm(weighted["preference"], false);
  for (const char* side : {"podAffinity", "podAntiAffinity"}) {
    for (const Cursor& term : affinity[side][kRequiredTerms].Each()) ValidatePodTerm(term);
    for (const Cursor& weighted : affinity[side][kPreferredTerms].Each()) ValidatePodTerm(weighted["podAffinityTerm"]);
  }
}

void ValidateToleration(const Cursor& toleration) {
  const bool exists = toleration["operator"].Text() == "Exists";
  toleration["operator"].FailIf(!exists && !toleration["key"], "must be Exists when there is no key");
  if (exists) toleration["value"].Forbid("must be left out with operator: Exists");
  if (toleration["effect"].Text() != "NoExecute") toleration["tolerationSeconds"].Forbid("needs effect: NoExecute");
}

}  // namespace

void ValidateLabelSelector(const Cursor& selector) {
  for (const Cursor& requirement : selector["matchExpressions"].Each()) ValidateValueCount(requirement);
}

void ValidateScheduling(const Cursor& spec) {
  ValidateAffinity(spec["affinity"]);
  for (const Cursor& toleration : spec["tolerations"].Each()) ValidateToleration(toleration);
  std::set<std::pair<std::string_view, std::string_view>> spreads;
  for (const Cursor& spread : spec["topologySpreadConstraints"].Each()) {
    ValidatePodTerm(spread);
    const std::string_view action = spread["whenUnsatisfiable"].Text();
    if (action != "DoNotSchedule") spread["minDomains"].Forbid("needs whenUnsatisfiable: DoNotSchedule");
    spread.FailIf(!spreads.emplace(spread["topologyKey"].Text(), action).second,
                  "repeats the topologyKey and whenUnsatisfiable of another");
  }
  RequireUnique(spec["schedulingGates"].Each(), "name");
  if (spec["schedulingGates"]) spec["nodeName"].Forbid("cannot be set while there are schedulingGates");
}

}  // namespace podloop
