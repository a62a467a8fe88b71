#include "api/schema/pod_spec_reader.h"

#include "api/schema/container_reader.h"
#include "api/schema/value_readers.h"
#include "api/schema/volume_sources.h"

namespace podloop {
namespace {

PodSecurity ReadPodSecurity(JsonView context) {
  PodSecurity security{ReadSharedSecurity(context)};
  security.supplemental_groups = ReadEach(context["supplementalGroups"], [](JsonView group) { return group.Int(); });
  security.strict_supplemental_groups = context["supplementalGroupsPolicy"].Text() == "Strict";
  security.fs_group = context["fsGroup"].OptionalInt();
  security.fs_group_on_root_mismatch = context["fsGroupChangePolicy"].Text() == "OnRootMismatch";
  security.sysctls = ReadEach(context["sysctls"], ReadNameAndValue);
  return security;
}

DnsConfig ReadDnsConfig(JsonView config) {
  const auto read_option = [](JsonView option) {
    return option["name"].String() + (option["value"].Text().empty() ? "" : ":" + option["value"].String());
  };
  return {config["nameservers"].Strings(), config["searches"].Strings(), ReadEach(config["options"], read_option)};
}

HostAlias ReadHostAlias(JsonView alias) { return {alias["ip"].String(), alias["hostnames"].Strings()}; }

Toleration ReadToleration(JsonView toleration) {
  return {toleration["key"].String(),
          ReadEnum<Toleration::Operator>(toleration["operator"], {"Equal", "Exists", "Lt", "Gt"}),
          toleration["value"].String(), toleration["effect"].String()};
}

std::vector<NodeSelectorTerm> ReadNodeSelector(JsonView selector) {
  return ReadEach(selector["nodeSelectorTerms"], [](JsonView term) {
    const auto read = [](JsonView one) {
      return NodeRequirement{one["key"].String(), one["operator"].String(), one["values"].Strings()};
    };
    return NodeSelectorTerm{ReadEach(term["matchExpressions"], read), ReadEach(term["matchFields"], read)};
  });
}

}  // namespace

PodSpec ReadPodSpec(JsonView spec, std::string_view pod_name) {
  const auto read_volume = [&](JsonView one) { return ReadVolume(one, pod_name); };
  const JsonView grace = spec["terminationGracePeriodSeconds"];
  const JsonView required_nodes = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  return {
      .containers = ReadContainers(spec),
      .volumes = ReadEach(spec["volumes"], read_volume),
      .restart_policy = ReadRestartPolicy(spec["restartPolicy"]),
      .termination_grace = grace ? ReadSeconds(grace) : 30s,
      .active_deadline = ReadIfSet(spec["activeDeadlineSeconds"], ReadSeconds),
      .host_network = spec["hostNetwork"].Bool(),
      .host_pid = spec["hostPID"].Bool(),
      .host_ipc = spec["hostIPC"].Bool(),
      .host_users = spec["hostUsers"].Bool(true),
      .share_process_namespace = spec["shareProcessNamespace"].Bool(),
      .security = ReadPodSecurity(spec["securityContext"]),
      .hostname = spec["hostname"].String(),
      .hostname_override = spec["hostnameOverride"].String(),
      .subdomain = spec["subdomain"].String(),
      .hostname_as_fqdn = spec["setHostnameAsFQDN"].Bool(),
      .host_aliases = ReadEach(spec["hostAliases"], ReadHostAlias),
      .dns_policy =
          ReadEnum<DnsPolicy>(spec["dnsPolicy"], {"ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"}),
      .dns_config = ReadDnsConfig(spec["dnsConfig"]),
      .node_name = spec["nodeName"].String(),
      .node_selector = spec["nodeSelector"].Map(),
      .required_node_affinity = ReadIfSet(required_nodes, ReadNodeSelector),
      .tolerations = ReadEach(spec["tolerations"], ReadToleration),
      .os = spec["os"]["name"].String(),
      .priority_class = spec["priorityClassName"].String(),
      .priority = ReadIfSet(spec["priority"], ReadInt),
      .service_account = spec["serviceAccountName"].String(),
      .service_links = spec["enableServiceLinks"].Bool(true),
      .image_pull_secrets = ReadEach(spec["imagePullSecrets"], [](JsonView one) { return one["name"].String(); }),
      .readiness_gates = ReadEach(spec["readinessGates"], [](JsonView one) { return one["conditionType"].String(); }),
      .runtime_class = spec["runtimeClassName"].String(),
      .overhead = ReadResourceList(spec["overhead"]),
      .resources = ReadResources(spec["resources"]),
  };
}

}  // namespace podloop
