#include "runtime/spec/security.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/sysctl_names.h"

namespace podloop {
namespace {

template <class T>
std::optional<T> OwnOrPods(const std::optional<T>& own, const std::optional<T>& pods) {
  return own ? own : pods;
}

// What a sandbox and its containers have in common.
cri::SecurityContext PodWideSecurity(const PodSpec& spec) {
  using enum cri::NamespaceMode;
  cri::SecurityContext context;
  context.namespaces.network = spec.host_network ? kNode : kPod;
  context.namespaces.ipc = spec.host_ipc ? kNode : kPod;
  context.namespaces.pid = spec.host_pid ? kNode : spec.share_process_namespace ? kPod : kContainer;
  const PodSecurity& security = spec.security;
  context.supplemental_groups = security.supplemental_groups;
  if (security.fs_group) context.supplemental_groups.insert(context.supplemental_groups.begin(), *security.fs_group);
  context.strict_supplemental_groups = security.strict_supplemental_groups;
  return context;
}

std::string RootProblem(std::optional<int64_t> run_as_user, const cri::Image& image) {
  if (run_as_user) return *run_as_user == 0 ? "container's runAsUser breaks non-root policy" : "";
  if (!image.uid && !image.username.empty()) {
    return fmt::format("container has runAsNonRoot and image has non-numeric user ({}), cannot verify user is non-root",
                       image.username);
  }
  return image.uid.value_or(0) == 0 ? "container has runAsNonRoot and image will run as root" : "";
}

SecurityProfile SeccompOf(const std::optional<SecurityProfile>& asked, const HostFacts& host) {
  using enum SecurityProfile::Type;
  SecurityProfile profile =
      asked.value_or(SecurityProfile{.type = host.defaults.seccomp_default ? kRuntimeDefault : kUnconfined});
  if (profile.type == kLocalhost) profile.localhost_profile.insert(0, host.paths.root_dir + "/seccomp/");
  return profile;
}

}  // namespace

cri::SecurityContext SandboxSecurity(const Pod& pod) {
  const PodSecurity& security = pod.spec.security;
  cri::SecurityContext context = PodWideSecurity(pod.spec);
  context.privileged =
      std::ranges::any_of(pod.spec.containers, [](const Container& one) { return one.security.privileged; });
  context.run_as_user = security.run_as_user;
  // Runtimes refuse a group without a user.
  if (security.run_as_user) context.run_as_group = security.run_as_group;
  context.selinux = security.selinux;
  context.seccomp = SecurityProfile{.type = SecurityProfile::Type::kRuntimeDefault};
  return context;
}

Result<cri::SecurityContext> SecurityOf(const Pod& pod, const Container& container, const cri::Image& image,
                                        const HostFacts& host) {
  const ContainerSecurity& own = container.security;
  const PodSecurity& pods = pod.spec.security;
  cri::SecurityContext context = PodWideSecurity(pod.spec);
  context.run_as_user = OwnOrPods(own.run_as_user, pods.run_as_user);
  if (OwnOrPods(own.run_as_non_root, pods.run_as_non_root).value_or(false)) {
    if (const std::string problem = RootProblem(context.run_as_user, image); !problem.empty()) {
      return Error{fmt::format("{} (pod: \"{}\", container: {})", problem, KubeletName(pod), container.name),
                   Code::kInvalid};
    }
  }
  if (!context.run_as_user && !image.uid && !image.username.empty()) {
    context.run_as_username = image.username;
  } else if (!context.run_as_user) {
    context.run_as_user = image.uid.value_or(0);
  }
  context.run_as_group = OwnOrPods(own.run_as_group, pods.run_as_group);
  context.selinux = OwnOrPods(own.selinux, pods.selinux);
  context.seccomp = SeccompOf(OwnOrPods(own.seccomp, pods.seccomp), host);
  context.apparmor = OwnOrPods(own.apparmor, pods.apparmor);
  context.privileged = own.privileged;
  context.add_capabilities = own.add_capabilities;
  context.drop_capabilities = own.drop_capabilities;
  context.read_only_root = own.read_only_root;
  context.no_new_privileges = !own.allow_privilege_escalation.value_or(true);
  if (!own.unmasked_proc) {
    context.masked_paths = {"/proc/asound",     "/proc/acpi",        "/proc/interrupts",
                            "/proc/kcore",      "/proc/keys",        "/proc/latency_stats",
                            "/proc/timer_list", "/proc/timer_stats", "/proc/sched_debug",
                            "/proc/scsi",       "/sys/firmware",     "/sys/devices/virtual/powercap"};
    std::ranges::copy(host.thermal_throttle_paths, std::back_inserter(context.masked_paths));
    context.read_only_paths = {"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"};
  }
  return context;
}

StringMap SysctlsOf(const Pod& pod) {
  StringMap sysctls;
  for (const auto& [name, value] : pod.spec.security.sysctls) sysctls[DottedSysctl(name)] = value;
  return sysctls;
}

}  // namespace podloop
