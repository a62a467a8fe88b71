#include "api/schema/lost_fields.h"

#include "api/document/problem.h"
#include "api/schema/schema.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kRemarks = "annotations comment comments description doc labels note notes owner";
constexpr std::string_view kConveniences =
    "enableServiceLinks stdin stdinOnce terminationMessagePath terminationMessagePolicy tty";

bool IsRemark(std::string_view name) {
  return IsAmong(name, kRemarks) || name.starts_with("x-") || name.find_first_of("_#/") == 0;
}

const schema::Field* FieldMeant(std::string_view name, schema::Fields fields) {
  std::vector<std::string_view> names;
  for (const schema::Field& field : fields) names.push_back(field.name);
  return schema::Find(fields, Closest(name, names));
}

bool IsPartOfSpec(std::string_view name) {
  const schema::Fields container = schema::Find(schema::kPodSpec, "containers")->Members();
  for (const schema::Fields fields : {schema::kPodSpec, container}) {
    if (const schema::Field* field = FieldMeant(name, fields)) return field->name != "name";
    for (const std::string_view group : {"securityContext", "resources"}) {
      if (FieldMeant(name, schema::Find(fields, group)->Members()) != nullptr) return true;
    }
  }
  return Lower(name) == "spec";
}

}  // namespace

bool MayRunWithout(std::string_view path) {
  if (path.starts_with("metadata.annotations.")) return false;  // Only podloop's own are ever unknown.
  std::vector<std::string_view> steps = Split(path, '.');
  for (std::string_view& step : steps) step = step.substr(0, step.find('['));
  if (steps.empty()) return true;
  if (steps[0] != "spec") return !IsPartOfSpec(steps.size() > 1 && steps[0] == "metadata" ? steps[1] : steps[0]);
  schema::Fields fields = schema::kPod;
  for (const std::string_view step : steps) {
    const schema::Field* field = FieldMeant(step, fields);
    if (field == nullptr) return IsRemark(step);
    if (field->support == schema::Support::kCarried || IsAmong(field->name, kConveniences)) return true;
    if (field->name != step) return false;
    fields = field->Members();
  }
  return false;
}

}  // namespace podloop
