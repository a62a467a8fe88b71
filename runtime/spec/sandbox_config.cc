#include "runtime/spec/sandbox_config.h"

#include <set>

#include "api/pod_facts.h"
#include "api/sysctl_names.h"
#include "runtime/logs/log_paths.h"
#include "runtime/spec/hosts_file.h"
#include "runtime/spec/resources.h"
#include "runtime/spec/security.h"

namespace podloop {
namespace {

std::vector<ContainerPort> PortMappings(const PodSpec& spec) {
  std::vector<ContainerPort> ports;
  std::set<std::tuple<Protocol, std::string, int, int>> seen;
  for (const Container& container : spec.containers) {
    // The kubelet reserves a sidecar's host ports and then does not map them.
    if (container.role != ContainerRole::kRegular && container.role != ContainerRole::kSidecar) continue;
    for (const ContainerPort& port : container.ports) {
      if (seen.emplace(port.protocol, port.host_ip, port.container_port, port.host_port).second) ports.push_back(port);
    }
  }
  return ports;
}

}  // namespace

StringMap PodLabels(const Pod& pod) {
  return {{std::string(cri::kPodNameLabel), pod.name},
          {std::string(cri::kPodNamespaceLabel), pod.ns},
          {std::string(cri::kPodUidLabel), pod.uid.value}};
}

Result<cri::SandboxConfig> BuildSandboxConfig(const Pod& pod, const HostFacts& host) {
  cri::SandboxConfig config;
  config.metadata = {.name = pod.name, .ns = pod.ns, .uid = pod.uid};
  if (!pod.spec.host_network) {
    auto hostname = KernelHostname(pod, host.defaults.cluster_domain);
    if (!hostname) return hostname.error();
    config.hostname = std::move(*hostname);
  }
  config.log_directory = PodLogFolder(host.paths, pod);
  config.ports = PortMappings(pod.spec);
  // In this order, so that a pod's own labels cannot pass it off as another.
  config.labels = PodLabels(pod);
  config.labels.insert(pod.labels.begin(), pod.labels.end());
  config.annotations = pod.annotations;
  config.annotations[std::string(kCreatorAnnotation)] = "podloop";
  config.security = SandboxSecurity(pod);
  config.sysctls = SysctlsOf(pod);
  for (const auto& [spelled, value] : host.defaults.sysctls) {
    const std::string name = DottedSysctl(spelled);
    if (!ReachesHost(pod.spec, NamespaceOfSysctl(name))) config.sysctls.try_emplace(name, value);
  }

  Resources total{TotalRequests(pod.spec), TotalLimits(pod.spec)};
  for (const auto& [resource, overhead] : pod.spec.overhead) {
    for (ResourceList* list : {&total.requests, &total.limits}) {
      if (list->contains(resource)) (*list)[resource] -= overhead;
    }
  }
  config.resources = ToLinuxResources(total, host.cgroups);
  if (!pod.spec.overhead.empty())
    config.overhead = ToLinuxResources({pod.spec.overhead, pod.spec.overhead}, host.cgroups);
  return config;
}

}  // namespace podloop
