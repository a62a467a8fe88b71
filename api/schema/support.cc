#include "api/schema/support.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/document/document_builder.h"
#include "api/schema/findings.h"
#include "api/schema/schema.h"

namespace podloop {
namespace {

// Below these, what a newer API server adds is likely to restrict the pod, fill a volume or decide its health.
constexpr std::string_view kStrictParts[] = {"volumes",        "volumeMounts", "volumeDevices", "livenessProbe",
                                             "readinessProbe", "startupProbe", "lifecycle",     "securityContext",
                                             "valueFrom",      "envFrom",      "resources",     "restartPolicyRules"};

bool IsKnownValue(const schema::Field& field, std::string_view parent, std::string_view text) {
  if (field.name == "medium") return text == "Memory" || text == "HugePages" || text.starts_with("HugePages-");
  if (parent == "tolerations" && (text == "Lt" || text == "Gt")) return true;
  return field.choices == nullptr || IsAmong(text, field.choices);
}

class GapFinder {
 public:
  explicit GapFinder(Source source) : source_(source) {}

  Gaps gaps;

  void Search(JsonView object, const schema::Field& type, const std::string& path, bool strict) {
    strict |= std::ranges::count(kStrictParts, type.name) > 0;
    for (const auto& [key, value] : object.Members()) {
      const schema::Field* field = schema::Find(type.Members(), key);
      if (value.is_null() || (field != nullptr && field->support == schema::Support::kCarried)) continue;
      if (field == nullptr && strict) {
        gaps.refusals.push_back({MemberPath(path, key), "is not known to podloop"});
      } else if (field == nullptr) {
        gaps.unknown.push_back(MemberPath(path, key));
      } else if (std::string reason = WhyRefused(*field, value, type.name); !reason.empty()) {
        gaps.refusals.push_back({MemberPath(path, key), std::move(reason)});
      } else if (field->shape == schema::Shape::kObject) {
        SearchEach(value, *field, MemberPath(path, key), strict);
      }
    }
  }

 private:
  void SearchEach(JsonView value, const schema::Field& type, const std::string& path, bool strict) {
    Search(value, type, path, strict);
    size_t index = 0;
    for (const JsonView item : value.Items()) Search(item, type, fmt::format("{}[{}]", path, index++), strict);
  }

  std::string WhyRefused(const schema::Field& field, JsonView value, std::string_view parent) const {
    if (field.support == schema::Support::kRefused) return "is not supported by podloop";
    if (field.support == schema::Support::kClusterOnly && source_ != Source::kApi) {
      return "works only for a pod from a cluster";
    }
    if (field.support == schema::Support::kNotInManifests && source_ != Source::kApi && source_ != Source::kApp) {
      return "works only for a pod from a cluster or an app";
    }
    if (value.Text().empty() || IsKnownValue(field, parent, value.Text())) return "";
    return Quoted(value.Text()) + " is not known to podloop";
  }

  Source source_;
};

}  // namespace

Gaps FindGaps(JsonView spec, Source source) {
  GapFinder finder(source);
  finder.Search(spec, schema::Object("spec", schema::kPodSpec), "", /*strict=*/false);
  return std::move(finder.gaps);
}

}  // namespace podloop
