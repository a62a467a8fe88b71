#include "api/apps/object_index.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/apps/object_parts.h"

namespace podloop {
namespace {

// The pod's volume that mounts a PersistentVolume.
json::object DirectVolume(std::string_view name, JsonView persistent) {
  const JsonView spec = persistent["spec"];
  if (spec["nfs"]) return {{"name", name}, {"nfs", spec["nfs"].Value()}};
  if (spec["hostPath"]) return {{"name", name}, {"hostPath", spec["hostPath"].Value()}};
  return {{"name", name}, {"hostPath", json::object{{"path", spec["local"]["path"].Text()}, {"type", "Directory"}}}};
}

void MountReadOnly(json::object& pod_spec, std::string_view volume) {
  for (const char* list : {"initContainers", "containers"}) {
    if (!pod_spec.contains(list)) continue;
    for (json::value& container : pod_spec[list].as_array()) {
      if (!JsonView(container)["volumeMounts"]) continue;
      for (json::value& mount : container.at("volumeMounts").as_array()) {
        if (JsonView(mount)["name"].Text() == volume) mount.as_object()["readOnly"] = true;
      }
    }
  }
}

}  // namespace

void ObjectIndex::Add(JsonView object) {
  objects_.emplace(ObjectTitle(object), object);
  if (object["kind"].Text() == "PersistentVolumeClaim") claims_[ObjectTitle(object)] = object;
  for (const JsonView pattern : object["spec"]["volumeClaimTemplates"].Items()) {
    claims_.emplace(TemplateClaimTitle(object, pattern, 0), pattern);
  }
  // Of several defaults, Kubernetes takes the lowest.
  if (object["globalDefault"].Bool() && object["value"].Int() < default_class_["value"].Int(INT64_MAX)) {
    default_class_ = object;
  }
}

JsonView ObjectIndex::Find(std::string_view kind, std::string_view ns, std::string_view name) const {
  const auto found = objects_.find(ObjectTitle(kind, ns, name));
  return found == objects_.end() ? JsonView() : found->second;
}

// A claim template stands in for a volume of its name. A generic ephemeral volume lasts as long as its pod, as an
// emptyDir does.
void ObjectIndex::LocalizeVolumes(JsonView workload, json::object& pod_spec) const {
  const auto bound_to = [this](JsonView claim) {
    return Find("PersistentVolume", "", claim["spec"]["volumeName"].Text());
  };
  json::array volumes;
  for (const JsonView volume : TemplateOf(workload)["spec"]["volumes"].Items()) {
    const std::string_view name = volume["name"].Text();
    if (HasClaimTemplate(workload, name)) continue;
    if (volume["ephemeral"]) {
      volumes.push_back(json::object{{"name", name}, {"emptyDir", json::object()}});
    } else if (const JsonView persistent = bound_to(ClaimOf(workload, volume))) {
      volumes.push_back(DirectVolume(name, persistent));
      if (volume["persistentVolumeClaim"]["readOnly"].Bool()) MountReadOnly(pod_spec, name);
    } else {
      volumes.push_back(volume.Value());
    }
  }
  for (const JsonView claim : workload["spec"]["volumeClaimTemplates"].Items()) {
    if (const JsonView persistent = bound_to(claim))
      volumes.push_back(DirectVolume(claim["metadata"]["name"].Text(), persistent));
  }
  if (!volumes.empty() || pod_spec.contains("volumes")) pod_spec["volumes"] = std::move(volumes);
}

// A StatefulSet's first claim counts too, which a backup Job may mount.
JsonView ObjectIndex::ClaimOf(JsonView workload, JsonView volume) const {
  const std::string title = ObjectTitle("PersistentVolumeClaim", workload["metadata"]["namespace"].Text(),
                                        volume["persistentVolumeClaim"]["claimName"].Text());
  const auto found = claims_.find(title);
  return found == claims_.end() ? JsonView() : found->second;
}

json::value ObjectIndex::AdmittedSpecOf(JsonView workload) const {
  const JsonView given = TemplateOf(workload)["spec"];
  json::object spec = given.Members();
  spec.erase("nodeName");
  LocalizeVolumes(workload, spec);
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
    const JsonView claim = ClaimOf(workload, volume);
    if (std::ranges::count(claim["spec"]["accessModes"].Strings(), "ReadWriteOncePod") > 0) {
      return fmt::format("the ReadWriteOncePod claim {}", name.Text());
    }
  }
  return "";
}

}  // namespace podloop
