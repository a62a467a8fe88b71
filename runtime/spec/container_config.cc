#include "runtime/spec/container_config.h"

#include "api/fields.h"
#include "api/pod_facts.h"
#include "api/signals.h"
#include "base/text.h"
#include "runtime/spec/environment.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/spec/projection.h"
#include "runtime/spec/resources.h"
#include "runtime/spec/sandbox_config.h"
#include "runtime/spec/security.h"

namespace podloop {
namespace {

// The container as the manifest has it, for the annotations that quote it.
JsonView ManifestOf(JsonView spec, std::string_view container) {
  for (const std::string_view list : {"containers", "initContainers"}) {
    for (const JsonView entry : spec[list].Items()) {
      if (entry["name"].Text() == container) return entry;
    }
  }
  return {};
}

// With these a kubelet can stop the container properly even if it never sees the pod.
StringMap ContainerAnnotations(const Pod& pod, const Container& container) {
  StringMap annotations = {
      {std::string(cri::kHashAnnotation), fmt::format("{:x}", ContainerHash(container))},
      {std::string(cri::kTerminationPathAnnotation), container.termination_message_path},
      {"io.kubernetes.container.terminationMessagePolicy",
       container.fallback_to_logs ? "FallbackToLogsOnError" : "File"},
      {std::string(cri::kGraceAnnotation), std::to_string(pod.spec.termination_grace.count())},
  };
  if (pod.deletion_grace)
    annotations["io.kubernetes.pod.deletionGracePeriod"] = std::to_string(pod.deletion_grace->count());
  if (!container.pre_stop && container.ports.empty()) return annotations;
  if (const auto spec = ParseJson(pod.spec_json)) {
    const JsonView manifest = ManifestOf(*spec, container.name);
    if (const JsonView hook = manifest["lifecycle"]["preStop"]) {
      annotations["io.kubernetes.container.preStopHandler"] = json::serialize(hook.Value());
    }
    if (const JsonView ports = manifest["ports"])
      annotations["io.kubernetes.container.ports"] = json::serialize(ports.Value());
  }
  return annotations;
}

Result<std::string> SubPathOf(const VolumeMount& mount, Environment& environment) {
  auto path = mount.sub_path_expr.empty() ? mount.sub_path : environment.ExpandStrictly(mount.sub_path_expr);
  if (!path) return path;
  const std::vector<std::string_view> elements = Split(*path, '/');
  if (path->starts_with('/') || std::ranges::find(elements, "..") != elements.end() ||
      path->find('\0') != std::string::npos) {
    return Error{"subPath must be a relative path without '..'", Code::kInvalid};
  }
  return path;
}

Result<cri::Mount> MountOfVolume(const Pod& pod, const VolumeMount& mount, const InstanceRequest& request,
                                 const Resolved& resolved, const PathSettings& paths) {
  const auto volume = std::ranges::find(pod.spec.volumes, mount.name, &Volume::name);
  cri::Mount result{.container_path = (mount.mount_path.starts_with('/') ? "" : "/") + mount.mount_path,
                    .read_only = mount.read_only,
                    .propagation = mount.propagation};
  if (const auto claim = resolved.claims.find(mount.name); claim != resolved.claims.end()) {
    result.host_path = claim->second.host_path.path;
    result.read_only |= claim->second.read_only;
    result.selinux_relabel = claim->second.honours_fs_group || claim->second.selinux_relabel;
  } else if (const auto image = request.volume_images.find(mount.name); image != request.volume_images.end()) {
    result.image_id = image->second;
    result.user_image = std::get<ImageVolume>(volume->source).reference;
    result.read_only = true;
  } else if (volume != pod.spec.volumes.end()) {
    result.host_path = VolumePath(paths, pod.uid, *volume);
    result.read_only |= std::holds_alternative<FilesVolume>(volume->source);
    result.selinux_relabel = !std::holds_alternative<HostPathVolume>(volume->source);
  }
  if (result.host_path.empty() && result.image_id.empty())
    return Error{fmt::format("cannot find volume \"{}\" to mount", mount.name)};
  if (mount.recursive_read_only == RecursiveReadOnly::kEnabled && !resolved.recursive_read_only) {
    return Error{"the runtime does not offer recursiveReadOnly; IfPossible would run without it"};
  }
  result.recursive_read_only =
      mount.recursive_read_only != RecursiveReadOnly::kDisabled && resolved.recursive_read_only;
  return result;
}

std::optional<HostPathVolume> PlaceOnHost(const Pod& pod, const std::string& name, const Resolved& resolved) {
  if (const auto claim = resolved.claims.find(name); claim != resolved.claims.end()) return claim->second.host_path;
  const auto* place = std::get_if<HostPathVolume>(&std::ranges::find(pod.spec.volumes, name, &Volume::name)->source);
  return place != nullptr ? std::optional(*place) : std::nullopt;
}

// As with the kubelet, every container gets the groups of all the pod's volumes.
void AddGroupsOfVolumes(const Resolved& resolved, std::vector<int64_t>& groups) {
  for (const auto& [name, claim] : resolved.claims) {
    if (claim.group && std::ranges::count(groups, *claim.group) == 0) groups.push_back(*claim.group);
  }
}

// The kubelet looks for a mounted claim's sub-paths under the name of its PersistentVolume.
std::string FolderNameOf(const std::string& volume, const Resolved& resolved) {
  const auto claim = resolved.claims.find(volume);
  const PersistentVolume* bound = claim == resolved.claims.end() ? nullptr : claim->second.persistent.get();
  if (bound == nullptr) return volume;
  const auto* local = std::get_if<LocalVolume>(&bound->source);
  return local != nullptr && local->path == claim->second.host_path.path ? volume : bound->name;
}

Status PlanVolumeDevices(const Container& container, const Resolved& resolved, cri::ContainerConfig& config) {
  for (const VolumeDevice& device : container.volume_devices) {
    const auto claim = resolved.claims.find(device.name);
    if (claim == resolved.claims.end() || !claim->second.IsBlock())
      return Error{fmt::format("cannot find block volume \"{}\" for volumeDevices", device.name)};
    config.devices.push_back({device.device_path, claim->second.host_path.path, claim->second.read_only ? "r" : "mrw"});
  }
  return {};
}

Status PlanMounts(const Pod& pod, const Container& container, const InstanceRequest& request, const Resolved& resolved,
                  const PathSettings& paths, Environment& environment, ContainerPlan& plan) {
  for (size_t i = 0; i < container.mounts.size(); ++i) {
    const VolumeMount& asked = container.mounts[i];
    auto mount = MountOfVolume(pod, asked, request, resolved, paths);
    const auto sub_path = mount ? SubPathOf(asked, environment) : mount.error();
    if (!sub_path) return InField(sub_path.error(), fmt::format("{}.volumeMounts[{}]", FieldOf(pod, container), i));
    if (const auto place = PlaceOnHost(pod, asked.name, resolved)) plan.host_paths[asked.name] = *place;
    if (!mount->image_id.empty()) {
      mount->image_sub_path = *sub_path;
    } else if (!sub_path->empty()) {
      const std::string target = SubPathTarget(paths, pod.uid, FolderNameOf(asked.name, resolved), container.name, i);
      plan.sub_paths.push_back({asked.name, std::exchange(mount->host_path, target), *sub_path, target});
    }
    if (CleanRelativePath(mount->container_path) == "etc/hosts") plan.hosts_file = false;
    plan.config.mounts.push_back(std::move(*mount));
  }
  if (plan.hosts_file) {
    plan.config.mounts.push_back(
        {.container_path = "/etc/hosts", .host_path = HostsFile(paths, pod.uid), .selinux_relabel = true});
  }
  return {};
}

Status ExpandAll(std::vector<std::string>& words, Environment& environment) {
  for (std::string& word : words) {
    auto expanded = environment.Expand(word);
    if (!expanded) return expanded.error();
    word = std::move(*expanded);
  }
  return {};
}

}  // namespace

Result<ContainerPlan> PlanContainer(const Pod& pod, const Container& container, const InstanceRequest& request,
                                    const Resolved& resolved, const NodeFacts& node, const HostFacts& host) {
  constexpr Reason kReason = Reason::kCreateContainerConfigError;
  auto environment = Environment::Of(pod, container, request.pod_ips, resolved, node);
  if (!environment) return WithReason(environment.error(), kReason);
  environment->AddMissing(request.granted_env);
  auto security = SecurityOf(pod, container, request.image, host);
  if (!security) return WithReason(security.error(), kReason);

  ContainerPlan plan{.hosts_file = pod.spec.host_network || !request.pod_ips.empty()};
  cri::ContainerConfig& config = plan.config;
  config.name = container.name;
  config.image_ref = request.image.id;
  config.user_image = container.image;
  config.command = container.command;
  config.args = container.args;
  config.working_dir = container.working_dir;
  config.env.assign(environment->variables().begin(), environment->variables().end());
  for (const std::string& path : pod.options.devices) config.devices.push_back({path, path});
  config.labels = PodLabels(pod);
  config.labels.emplace(cri::kContainerNameLabel, container.name);
  config.annotations = ContainerAnnotations(pod, container);
  config.keep_stdin_open = container.keep_stdin_open;
  config.stdin_once = container.stdin_once;
  config.tty = container.tty;
  if (const auto signal = FindStopSignal(container.stop_signal)) config.stop_signal = signal->cri_number;
  config.resources = ContainerResources(pod, container, node, host);
  config.security = std::move(*security);
  AddGroupsOfVolumes(resolved, config.security.supplemental_groups);
  if (!request.target.empty() && config.security.namespaces.pid == cri::NamespaceMode::kContainer) {
    config.security.namespaces.pid = cri::NamespaceMode::kTarget;
    config.security.namespaces.target = request.target;
  }
  SetAttempt(config, request.attempt);

  Status status = ExpandAll(config.command, *environment);
  if (status) status = ExpandAll(config.args, *environment);
  if (status) status = PlanMounts(pod, container, request, resolved, host.paths, *environment, plan);
  if (status) status = PlanVolumeDevices(container, resolved, config);
  if (!status) return WithReason(status.error(), kReason);
  return plan;
}

void SetAttempt(cri::ContainerConfig& config, int attempt) {
  config.attempt = attempt;
  config.log_path = RelativeLogFile(config.name, attempt);
  config.annotations[std::string(cri::kRestartCountAnnotation)] = std::to_string(attempt);
}

}  // namespace podloop
