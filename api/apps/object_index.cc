#include "api/apps/object_index.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/apps/object_parts.h"

namespace podloop {
namespace {

// A claim template stands in for a volume of its name. A generic ephemeral volume lasts as long as its pod, as an
// emptyDir does.
json::array LocalVolumesOf(JsonView workload) {
  json::array volumes;
  for (const JsonView volume : TemplateOf(workload)["spec"]["volumes"].Items()) {
    const std::string_view name = volume["name"].Text();
    if (HasClaimTemplate(workload, name)) continue;
    if (volume["ephemeral"]) {
      volumes.push_back(json::object{{"name", name}, {"emptyDir", json::object()}});
    } else {
      volumes.push_back(volume.Value());
    }
  }
  return volumes;
}

}  // namespace

void ObjectIndex::Add(JsonView object) {
  objects_.emplace(ObjectTitle(object), object);
  // Of several defaults, Kubernetes takes the lowest.
  if (object["globalDefault"].Bool() && object["value"].Int() < default_class_["value"].Int(INT64_MAX)) {
    default_class_ = object;
  }
}

JsonView ObjectIndex::Find(std::string_view kind, std::string_view ns, std::string_view name) const {
  const auto found = objects_.find(ObjectTitle(kind, ns, name));
  return found == objects_.end() ? JsonView() : found->second;
}

json::value ObjectIndex::AdmittedSpecOf(JsonView workload) const {
  const JsonView given = TemplateOf(workload)["spec"];
  json::object spec = given.Members();
  spec.erase("nodeName");
  if (given["volumes"]) spec["volumes"] = LocalVolumesOf(workload);
  const std::string_view account = given["serviceAccountName"] ? given["serviceAccountName"].Text() : "default";
  spec["serviceAccountName"] = account;
  const JsonView secrets =
      Find("ServiceAccount", workload["metadata"]["namespace"].Text(), account)["imagePullSecrets"];
  if (secrets) spec.emplace("imagePullSecrets", secrets.Value());
  const JsonView class_name = given["priorityClassName"];
  if (const JsonView priority = (class_name ? Find("PriorityClass", "", class_name.Text()) : default_class_)["value"]) {
    spec["priority"] = priority.Int();
  }
  return spec;
}

std::string ObjectIndex::ExclusiveHoldingOf(JsonView workload) const {
  const JsonView spec = TemplateOf(workload)["spec"];
  for (const char* list : {"initContainers", "containers"}) {
    for (const JsonView container : spec[list].Items()) {
      for (const JsonView port : container["ports"].Items()) {
        if (port["hostPort"]) return fmt::format("host port {}", port["hostPort"].Int());
      }
    }
  }
  for (const JsonView volume : spec["volumes"].Items()) {
    const JsonView name = volume["persistentVolumeClaim"]["claimName"];
    if (!name || HasClaimTemplate(workload, volume["name"].Text())) continue;
    const JsonView claim = Find("PersistentVolumeClaim", workload["metadata"]["namespace"].Text(), name.Text());
    if (std::ranges::count(claim["spec"]["accessModes"].Strings(), "ReadWriteOncePod") > 0) {
      return fmt::format("the ReadWriteOncePod claim {}", name.Text());
    }
  }
  return "";
}

}  // namespace podloop
