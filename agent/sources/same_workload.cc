#include "agent/sources/same_workload.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "api/pod_facts.h"
#include "base/mount_info.h"
#include "base/text.h"
#include "runtime/spec/container_config.h"
#include "runtime/spec/sandbox_config.h"
#include "runtime/spec/security.h"

// containerd's verbose status holds the CRI configuration that it was given, with protobuf's field names and numbers
// for enums, and without the fields that are zero.

namespace podloop {
namespace {

using Checks = std::initializer_list<std::pair<std::string_view, bool>>;

std::string_view FirstFailed(Checks checks) {
  const auto* failed = std::ranges::find(checks, false, &Checks::value_type::second);
  return failed == checks.end() ? "" : failed->first;
}

std::string_view AnnotationOf(const cri::ContainerStatus& status, std::string_view key) {
  const auto found = status.annotations.find(key);
  return found == status.annotations.end() ? std::string_view() : found->second;
}

bool SameImage(const Container& container, const cri::ContainerStatus& status) {
  return AnnotationOf(status, cri::kHashAnnotation) == fmt::format("{:x}", ContainerHash(container));
}

StringMap RecordedEnv(JsonView config) {
  StringMap env;
  for (const JsonView entry : config["envs"].Items()) env[entry["key"].String()] = entry["value"].String();
  return env;
}

// In a cluster the kubelet adds these for each Service: X_SERVICE_HOST, X_SERVICE_PORT*, X_PORT and X_PORT_*.
bool IsServiceVariable(const std::string& name, const StringMap& env) {
  for (size_t at = name.find('_'); at != std::string::npos; at = name.find('_', at + 1)) {
    const std::string service = name.substr(0, at);
    const std::string_view rest = std::string_view(name).substr(at);
    if (!rest.starts_with("_SERVICE_") && !rest.starts_with("_PORT")) continue;
    if (env.contains(service + "_SERVICE_HOST") && env.contains(service + "_SERVICE_PORT")) return true;
  }
  return false;
}

// The addresses that the instance was told of: a finished pod has lost its own, and the node's may have changed.
std::vector<std::string> RecordedIps(const Container& container, const StringMap& env, std::string_view field) {
  std::vector<std::string> ips;
  for (const EnvVar& variable : container.env) {
    const auto* reference = std::get_if<FieldRef>(&variable.value);
    const auto value = env.find(variable.name);
    if (reference == nullptr || !reference->path.starts_with(field) || value == env.end()) continue;
    if (const auto parts = Split(value->second, ','); parts.size() > ips.size()) ips.assign(parts.begin(), parts.end());
  }
  return ips;
}

std::string CleanPath(std::string_view path) { return (std::filesystem::path(path) / "").lexically_normal(); }

bool SameMounts(const ContainerPlan& plan, JsonView config, std::string_view termination_path) {
  using Row = std::tuple<std::string, std::string, bool, int64_t>;
  std::set<Row> wanted;
  for (const cri::Mount& mount : plan.config.mounts) {
    wanted.emplace(CleanPath(mount.container_path), CleanPath(mount.host_path + mount.user_image), mount.read_only,
                   static_cast<int64_t>(mount.propagation));
  }
  std::set<Row> recorded;
  for (const JsonView mount : config["mounts"].Items()) {
    if (mount["container_path"].Text() == termination_path) continue;
    const JsonView source = mount["image"] ? mount["image"]["user_specified_image"] : mount["host_path"];
    recorded.emplace(CleanPath(mount["container_path"].Text()), CleanPath(source.Text()), mount["readonly"].Bool(),
                     mount["propagation"].Int());
  }
  return wanted == recorded;
}

// A sub-path that is no longer mounted belongs to an instance that has ended, and proves nothing.
bool SameSubPaths(const ContainerPlan& plan, std::string_view mountinfo) {
  for (const MountInfo& mounted : ParseMountInfo(mountinfo)) {
    const auto mount = std::ranges::find(plan.sub_paths, mounted.point, &SubPathMount::target);
    if (mount == plan.sub_paths.end()) continue;
    const std::string source = mounted.source.substr(0, mounted.source.find("//deleted"));
    if (!CleanPath(source).ends_with(CleanPath("/" + mount->sub_path))) return false;
  }
  return true;
}

bool SameLimits(const cri::LinuxResources& wanted, JsonView recorded) {
  return wanted.cpu_shares == recorded["cpu_shares"].Int() && wanted.cpu_quota == recorded["cpu_quota"].Int() &&
         wanted.memory_limit == recorded["memory_limit_in_bytes"].Int() &&
         std::ranges::all_of(recorded["hugepage_limits"].Items(), [&](JsonView entry) {
           const auto limit = wanted.hugepage_limits.find(entry["page_size"].String());
           return std::cmp_equal(entry["limit"].Int(), limit == wanted.hugepage_limits.end() ? 0 : limit->second);
         });
}

bool SameNamespaces(const cri::Namespaces& wanted, JsonView recorded) {
  return static_cast<int>(wanted.network) == recorded["network"].Int() &&
         static_cast<int>(wanted.pid) == recorded["pid"].Int() && static_cast<int>(wanted.ipc) == recorded["ipc"].Int();
}

bool SameProfile(const std::optional<SecurityProfile>& wanted, JsonView recorded) {
  if (!wanted || !recorded) return !wanted && !recorded;
  return static_cast<int>(wanted->type) == recorded["profile_type"].Int() &&
         wanted->localhost_profile == recorded["localhost_ref"].Text();
}

bool SameSecurity(const cri::SecurityContext& wanted, JsonView recorded) {
  std::set<int64_t> groups;
  for (const JsonView group : recorded["supplemental_groups"].Items()) groups.insert(group.Int());
  const JsonView selinux = recorded["selinux_options"];
  return SameNamespaces(wanted.namespaces, recorded["namespace_options"]) &&
         wanted.privileged == recorded["privileged"].Bool() &&
         wanted.run_as_user.value_or(0) == recorded["run_as_user"]["value"].Int() &&
         wanted.run_as_username == recorded["run_as_username"].Text() &&
         wanted.run_as_group.value_or(0) == recorded["run_as_group"]["value"].Int() &&
         std::set(wanted.supplemental_groups.begin(), wanted.supplemental_groups.end()) == groups &&
         wanted.add_capabilities == recorded["capabilities"]["add_capabilities"].Strings() &&
         wanted.drop_capabilities == recorded["capabilities"]["drop_capabilities"].Strings() &&
         wanted.read_only_root == recorded["readonly_rootfs"].Bool() &&
         wanted.no_new_privileges == recorded["no_new_privs"].Bool() &&
         SameProfile(wanted.seccomp, recorded["seccomp"]) && SameProfile(wanted.apparmor, recorded["apparmor"]) &&
         wanted.selinux.value_or(SeLinuxOptions()) == SeLinuxOptions{selinux["user"].String(), selinux["role"].String(),
                                                                     selinux["type"].String(),
                                                                     selinux["level"].String()};
}

bool SamePorts(const std::vector<ContainerPort>& ports, JsonView mappings) {
  using Row = std::tuple<int64_t, int64_t, int64_t, std::string>;
  std::set<Row> wanted;
  for (const ContainerPort& port : ports) {
    wanted.emplace(port.host_port, port.container_port, static_cast<int64_t>(port.protocol), port.host_ip);
  }
  std::set<Row> recorded;
  for (const JsonView port : mappings.Items()) {
    recorded.emplace(port["host_port"].Int(), port["container_port"].Int(), port["protocol"].Int(),
                     port["host_ip"].String());
  }
  return wanted == recorded;
}

bool HasAll(JsonView recorded, const std::vector<std::string>& wanted) {
  const std::vector<std::string> present = recorded.Strings();
  return std::ranges::all_of(wanted, [&](const std::string& one) { return std::ranges::count(present, one) > 0; });
}

std::string_view SandboxDifference(const Pod& pod, JsonView config, const HostFacts& host) {
  const auto wanted = BuildSandboxConfig(pod, host);
  if (!wanted) return "settings";
  const JsonView dns = config["dns_config"];
  const DnsConfig& extra = pod.spec.dns_config;
  return FirstFailed({
      {"host name", wanted->hostname == config["hostname"].Text()},
      {"namespaces",
       SameNamespaces(wanted->security.namespaces, config["linux"]["security_context"]["namespace_options"])},
      {"hostUsers",
       pod.spec.host_users !=
           static_cast<bool>(config["linux"]["security_context"]["namespace_options"]["userns_options"]["uids"])},
      {"ports", SamePorts(wanted->ports, config["port_mappings"])},
      // The runtime and the node may add sysctls of their own, and the node adds to the DNS settings.
      {"sysctls", std::ranges::includes(config["linux"]["sysctls"].Map(), SysctlsOf(pod))},
      {"dnsConfig", HasAll(dns["servers"], extra.servers) && HasAll(dns["searches"], extra.searches) &&
                        HasAll(dns["options"], extra.options)},
  });
}

// What plugins have added to the container; or nothing if it has other devices than the manifest asks for.
std::optional<cri::ContainerEdits> PluginEdits(const Container& container, const PodInRuntime::Part& part,
                                               JsonView config, bool file_is_as_read, const NodeFacts& node) {
  std::map<std::string, int64_t> asked;
  for (const auto& [resource, limit] : container.resources.limits) {
    if (node.devices.contains(resource) && limit.Value() > 0) asked[resource] = limit.Value();
  }
  if (asked == part.granted.counts) return part.granted.edits;
  if (!part.granted.counts.empty() || (part.status.state != InstanceState::kExited && !file_is_as_read)) return {};
  // The kubelet forgets the devices of a pod that has ended, and a job must not run again for that. So whatever the
  // manifest does not explain passes for the plugin's.
  cri::ContainerEdits edits{.env = RecordedEnv(config)};
  for (const JsonView mount : config["mounts"].Items()) {
    if (mount["container_path"].Text() == AnnotationOf(part.status, cri::kTerminationPathAnnotation)) continue;
    edits.mounts.push_back({mount["container_path"].String(), mount["host_path"].String(), mount["readonly"].Bool()});
  }
  for (const JsonView device : config["devices"].Items()) edits.devices.push_back({device["container_path"].String()});
  return edits;
}

std::string_view ContainerDifference(const Pod& pod, const Container& container, const PodInRuntime::Part& part,
                                     const PodInRuntime& workload, NodeFacts& node, const HostFacts& host) {
  const auto info = ParseJson(part.status.info);
  const JsonView config = info ? JsonView(*info)["config"] : JsonView();
  const StringMap env = RecordedEnv(config);
  Resolved resolved;
  for (const auto& variable : env) {
    if (IsServiceVariable(variable.first, env)) resolved.service_variables.insert(variable);
  }
  node.ips = RecordedIps(container, env, "status.hostIP");
  InstanceRequest request{.image = part.image, .pod_ips = RecordedIps(container, env, "status.podIP")};
  // Any address will do to get the hosts file that every started container has.
  if (request.pod_ips.empty()) request.pod_ips = {"0.0.0.0"};
  const auto edits = PluginEdits(container, part, config, workload.file_is_as_read, node);
  if (!edits) return "devices";
  request.granted_env = edits->env;
  for (const ImageUse& use : ImagesOf(pod.spec, container)) {
    if (!use.volume.empty()) request.volume_images[use.volume] = use.image;
  }
  for (size_t i = 0; i < container.env.size(); ++i) {
    if (const auto value = env.find(container.env[i].name); value != env.end())
      resolved.file_variables[i] = value->second;
  }
  auto plan = PlanContainer(pod, container, request, resolved, node, host);
  if (!plan) return "settings";
  cri::ApplyEdits(*edits, plan->config);
  const cri::ContainerConfig& wanted = plan->config;
  return FirstFailed({
      {"image", SameImage(container, part.status)},
      {"command", wanted.command == config["command"].Strings() && wanted.args == config["args"].Strings()},
      {"workingDir", wanted.working_dir == config["working_dir"].Text()},
      {"env", StringMap(wanted.env.begin(), wanted.env.end()) == env},
      {"mounts", SameMounts(*plan, config, AnnotationOf(part.status, cri::kTerminationPathAnnotation)) &&
                     SameSubPaths(*plan, workload.mountinfo)},
      {"devices", wanted.devices.size() == config["devices"].Items().size()},
      {"resources", SameLimits(wanted.resources, config["linux"]["resources"])},
      {"securityContext", SameSecurity(wanted.security, config["linux"]["security_context"])},
      {"terminal", wanted.tty == config["tty"].Bool() && wanted.keep_stdin_open == config["stdin"].Bool()},
  });
}

}  // namespace

std::optional<std::string> FindDifference(const Pod& pod, const PodInRuntime& workload, NodeFacts node,
                                          const HostFacts& host) {
  const auto info = ParseJson(workload.sandbox.info);
  const JsonView config = info ? JsonView(*info)["config"] : JsonView();
  if (!config && !workload.file_is_as_read) {
    return "the runtime does not show how it was started, and its manifest may have changed since";
  }
  if (const auto what = config ? SandboxDifference(pod, config, host) : ""; !what.empty()) {
    return fmt::format("the pod differs in its {}", what);
  }
  for (const PodInRuntime::Part& part : workload.containers) {
    if (pod.FindContainer(part.status.name) != nullptr) continue;
    return fmt::format("the manifest has no container \"{}\"", part.status.name);
  }
  // A container with no instance has yet to start, which an init container cannot do once a later one has.
  const Container* skipped = nullptr;
  for (const Container& container : pod.spec.containers) {
    const auto part = std::ranges::find(workload.containers, container.name,
                                        [](const PodInRuntime::Part& one) { return one.status.name; });
    if (part == workload.containers.end()) {
      if (container.role != ContainerRole::kRegular) skipped = &container;
      continue;
    }
    if (skipped != nullptr) return fmt::format("init container \"{}\" has not run", skipped->name);
    const auto what = config ? ContainerDifference(pod, container, *part, workload, node, host)
                             : FirstFailed({{"image", SameImage(container, part->status)}});
    if (!what.empty()) {
      return fmt::format("container \"{}\" differs in its {}", container.name, what);
    }
  }
  return std::nullopt;
}

}  // namespace podloop
