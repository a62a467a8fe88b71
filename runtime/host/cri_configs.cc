#include "runtime/host/cri_configs.h"

#include <algorithm>

#include "api/fields.h"
#include "runtime/abilities.h"
#include "runtime/host/node_resolver.h"
#include "runtime/host/pod_files.h"
#include "runtime/spec/sandbox_config.h"
#include "runtime/volumes/env_files.h"
#include "runtime/volumes/host_paths.h"

namespace podloop {
namespace {

constexpr Reason kSandboxFailure = Reason::kFailedCreatePodSandBox;
constexpr Reason kConfigFailure = Reason::kCreateContainerConfigError;

}  // namespace

Task<Result<cri::SandboxConfig>> CriConfigs::ForSandbox(PodPtr pod, References& references, int attempt) {
  auto config = BuildSandboxConfig(*pod, *parts_.host);
  if (!config) co_return WithReason(config.error(), kSandboxFailure);
  const auto handler = co_await references.RuntimeHandler(pod);
  if (!handler) co_return WithReason(InField(handler.error(), "spec.runtimeClassName"), kSandboxFailure);
  if (const Status able = cri::CheckAbilities(*pod, parts_.health, *handler); !able)
    co_return WithReason(able.error(), kSandboxFailure);
  const auto cgroup = co_await parts_.node_cgroups.ParentFor(pod);
  if (!cgroup) co_return WithReason(cgroup.error(), kSandboxFailure);
  const auto nodes_dns = co_await parts_.jobs.Run(
      pod->uid, [pod, host = parts_.host] { return ReadNodeResolver(pod->spec, {host->defaults.resolv_conf}); });
  if (!nodes_dns) co_return WithReason(nodes_dns.error(), kSandboxFailure);

  PodDns dns = BuildPodDns(*pod, *nodes_dns, parts_.host->defaults, parts_.node);
  WarnOfDns(*pod, dns);
  config->dns = std::move(dns.config);
  config->metadata.attempt = attempt;
  config->cgroup_parent = *cgroup;
  config->runtime_handler = *handler;
  co_return config;
}

void CriConfigs::WarnOfDns(const Pod& pod, const PodDns& dns) {
  // For a static pod this is the usual case, and no cause for a warning.
  const bool lacks_cluster_dns = dns.lacks_cluster_dns && !pod.IsStatic();
  if (!lacks_cluster_dns && !dns.trimmed) return;
  if (!warned_of_dns_.insert(pod.uid).second) return;
  const auto warn = [&](const char* reason, const char* message) {
    parts_.recorder.Send(&pod, {Event::Kind::kWarning, reason, message});
  };
  if (lacks_cluster_dns)
    warn("MissingClusterDNS",
         "clusterDNS is not configured, so the pod uses the node's resolver as with dnsPolicy Default");
  if (dns.trimmed)
    warn("DNSConfigForming", "the DNS configuration was cut to 3 servers and to 32 search domains in 2048 characters");
}

Task<Result<Resolved>> CriConfigs::Resolve(PodPtr pod, References& references, const Container& container) {
  Resolved resolved{.claims = parts_.set_ups.BoundVolumesOf(pod->uid)};
  std::vector<DataRef> objects;
  objects.reserve(container.env_from.size());
  for (const EnvFrom& source : container.env_from) objects.push_back(source.object);
  for (const EnvVar& variable : container.env) {
    if (const auto* key = std::get_if<KeyRef>(&variable.value)) objects.push_back(key->object);
  }
  for (const DataRef& object : objects) {
    if (const Status asked = co_await ResolveData(pod, references, object, resolved); !asked) co_return asked.error();
  }
  auto variables = co_await references.ServiceVariables(pod);
  if (!variables) co_return variables.error();
  resolved.service_variables = std::move(*variables);

  if (std::ranges::any_of(container.mounts, [](const auto& mount) {
        return mount.recursive_read_only != RecursiveReadOnly::kDisabled;
      })) {
    const auto name = co_await references.RuntimeHandler(pod);
    if (!name) co_return name.error();
    const cri::RuntimeHandler* handler = cri::FindHandler(parts_.health.status, *name);
    resolved.recursive_read_only = handler != nullptr && handler->recursive_read_only;
  }
  if (ReadsEnvFiles(container)) {
    auto values = co_await parts_.jobs.Run(
        pod->uid, [pod, &container, host = parts_.host] { return ReadEnvFiles(*pod, container, host->paths); });
    if (!values) co_return values.error();
    resolved.file_variables = std::move(*values);
  }
  co_return resolved;
}

Task<Result<cri::ContainerConfig>> CriConfigs::ForContainer(PodPtr pod, References& references,
                                                            InstanceRequest request) {
  const Container* container = pod->FindContainer(request.container);
  if (container == nullptr) co_return WithReason({"the pod has no container " + request.container}, kConfigFailure);
  if (pod->spec.security.strict_supplemental_groups && !parts_.health.status.supplemental_groups_policy) {
    co_return WithReason({"the runtime does not offer Strict (spec.securityContext.supplementalGroupsPolicy)"},
                         kConfigFailure);
  }
  const auto resolved = co_await Resolve(pod, references, *container);
  auto plan =
      resolved ? PlanContainer(*pod, *container, request, *resolved, parts_.node, *parts_.host) : resolved.error();
  if (!plan) co_return WithReason(plan.error(), kConfigFailure);

  auto make_files = [pod, container, host = parts_.host, plan = std::move(*plan), ips = std::move(request.pod_ips),
                     names = parts_.hosts_files.LocalNamesOf(pod->uid)]() mutable -> Result<InstanceFiles> {
    // A device may have been unplugged since the pod was prepared.
    if (auto there = CheckDevices(*pod); !there) return there.error();
    return MakeInstanceFiles(*pod, *container, std::move(plan), ips, names, *host);
  };
  auto files = co_await parts_.jobs.Run(pod->uid, std::move(make_files));
  if (!files) {
    if (files.error().reason == Reason::kFailedMount) parts_.set_ups.DoubtOwnVolumes(*pod);
    co_return WithReason(files.error(), kConfigFailure);
  }
  for (std::string& warning : files->warnings) {
    parts_.recorder.Send(pod.get(), {Event::Kind::kWarning, std::string(Name(Reason::kFailedMount)), std::move(warning),
                                     container->name});
  }
  co_return std::move(files->config);
}

}  // namespace podloop
