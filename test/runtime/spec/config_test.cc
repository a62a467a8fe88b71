#include "api/expansion.h"
#include "api/pod_facts.h"
#include "base/text.h"
#include "runtime/spec/container_config.h"
#include "runtime/spec/dns.h"
#include "runtime/spec/hosts_file.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/spec/projection.h"
#include "runtime/spec/resources.h"
#include "runtime/spec/sandbox_config.h"
#include "test/support/pods/fixtures.h"

namespace podloop {
namespace {

Resolved SomeData() {
  Resolved resolved{.tokens = {{"token", "jwt"}}, .service_variables = {{"SVC", "svc"}, {"K", "from service"}}};
  resolved.data[{DataKind::kConfigMap, "map"}] =
      std::make_shared<DataObject>(DataObject{.data = {{"K", "$(SVC)"}}, .binary_data = {{"BIN", "\xff"}}});
  resolved.data[{DataKind::kSecret, "nul"}] = std::make_shared<DataObject>(DataObject{.data = {{"K", {"hush\0", 5}}}});
  return resolved;
}

Result<ContainerPlan> PlanOf(const PodPtr& pod, cri::Image image = {}, const HostFacts& host = {},
                             std::string_view name = "app") {
  const InstanceRequest request{.attempt = 2, .image = std::move(image), .pod_ips = {"10.88.0.2", "fd88::2"}};
  return PlanContainer(*pod, *pod->FindContainer(name), request, SomeData(), SmallNode(), host);
}

TEST_CASE("a default sysctl yields to the pod's own, and never reaches the host") {
  HostFacts host;
  host.defaults.sysctls = {{"net/core/somaxconn", "n"},
                           {"kernel.sem", "i"},
                           {"kernel.domainname", "d"},
                           {"user.max_ipc_namespaces", "u"},
                           {"vm.swappiness", "v"}};
  const auto values_for = [&](const PodSpec& spec) {
    const cri::SandboxConfig config = *BuildSandboxConfig({.name = "web", .spec = spec}, host);
    std::string values;
    for (const auto& [name, value] : config.sysctls) values += value;
    return values;
  };
  PodSpec spec;
  CHECK(values_for(spec) == "din");
  spec.host_users = false;
  spec.security.sysctls = {{"net.core.somaxconn", "own"}};
  CHECK(values_for(spec) == "diownu");
  spec = {};
  spec.host_network = true;
  CHECK(values_for(spec) == "i");
  spec.host_ipc = true;
  CHECK(values_for(spec).empty());
}

TEST_CASE("variables expand as Kubernetes expands them") {
  const auto [text, want] = GENERATE(table<std::string, std::string>({
      {"$(A)-$(A)", "1-1"},
      {"[$(EMPTY)]", "[]"},
      {"$(NONE) $()", "$(NONE) $()"},
      {"$$(A) $$$(A) $$$$", "$(A) $1 $$"},
      {"$A $", "$A $"},
      {"$(A $$", "$(A $"},
      {"$(LOOP)", "$(A)"},
      {"$($(A))", "$($(A))"},
  }));
  const StringMap variables = {{"A", "1"}, {"EMPTY", ""}, {"LOOP", "$(A)"}};
  const auto lookup = [&](std::string_view name) {
    return variables.contains(name) ? &variables.find(name)->second : nullptr;
  };
  CHECK(ExpandVariables(text, lookup, 100) == want);
}

TEST_CASE("a variable gets its value from the right source") {
  const auto [fields, want] = GENERATE(table<std::string, std::string>({
      {"env: [{name: V, value: '$(SVC) $(W)'}, {name: W, value: later}]", "svc $(W)"},
      {"env: [{name: V, value: a}, {name: V, value: '$(V)b'}]", "ab"},
      {"envFrom: [{configMapRef: {name: map}}], env: [{name: V, value: '$(K) $(BIN)'}]", "$(SVC) $(BIN)"},
      {"envFrom: [{prefix: P_, configMapRef: {name: map}}], env: [{name: V, value: '$(P_K) $(K)'}]",
       "$(SVC) from service"},
      {"envFrom: [{secretRef: {name: map, optional: true}}], env: [{name: V, value: '$(K)'}]", "from service"},
      {"env: [{name: V, valueFrom: {configMapKeyRef: {name: map, key: K}}}]", "$(SVC)"},
      {"env: [{name: V, valueFrom: {configMapKeyRef: {name: map, key: X, optional: true}}}]", "<unset>"},
      {"env: [{name: V, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]", "web-node"},
      {"env: [{name: V, valueFrom: {fieldRef: {fieldPath: \"metadata.labels['tier']\"}}}]", "gold"},
      {"env: [{name: V, valueFrom: {fieldRef: {fieldPath: \"metadata.annotations['none']\"}}}]", ""},
      {"env: [{name: V, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]", "node"},
      {"env: [{name: V, valueFrom: {fieldRef: {fieldPath: spec.host}}}]", "node"},
      {"env: [{name: V, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]", "10.0.0.1"},
      {"env: [{name: V, valueFrom: {fieldRef: {fieldPath: status.podIPs}}}]", "10.88.0.2,fd88::2"},
      {"resources: {limits: {cpu: 250m}}, env: [{name: V, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]",
       "1"},
      {"env: [{name: V, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}]", "900"},
      {"env: [{name: V, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}}]", "0"},
  }));
  INFO(fields);
  const auto plan = PlanOf(PodWith(fields));
  REQUIRE(plan);
  const StringMap env(plan->config.env.begin(), plan->config.env.end());
  CHECK((env.contains("V") ? env.at("V") : "<unset>") == want);
}

TEST_CASE("a container that cannot be configured says why and where") {
  std::string doubling = "env: [{name: V, value: x}";
  for (int i = 0; i < 60; ++i) doubling += ", {name: V, value: '$(V)$(V)'}";
  const auto [fields, want] = GENERATE_COPY(table<std::string, std::string>({
      {"envFrom: [{secretRef: {name: map}}]", "secret \"map\" not found (spec.containers[0].envFrom[0])"},
      {"env: [{name: A}, {name: V, valueFrom: {configMapKeyRef: {name: map, key: X}}}]",
       "couldn't find key X in ConfigMap default/map (spec.containers[0].env[1])"},
      {"envFrom: [{secretRef: {name: nul}}]", "the value of K holds a NUL byte"},
      {doubling + "]", "more than 8 MiB"},
      {"env: [{name: E}], volumeMounts: [{name: v, mountPath: /v, subPathExpr: '$(X)/$(E)'}]",
       "missing value for E, X (spec.containers[0].volumeMounts[0])"},
      {"env: [{name: E, value: ..}], volumeMounts: [{name: v, mountPath: /v, subPathExpr: 'a/$(E)'}]", "without '..'"},
      {"volumeMounts: [{name: v, mountPath: /v, readOnly: true, recursiveReadOnly: Enabled}]", "recursiveReadOnly"},
  }));
  const auto plan = PlanOf(PodWith(fields, "volumes: [{name: v, emptyDir: {}}]"));
  REQUIRE_FALSE(plan);
  CHECK_THAT(plan.error().message, Contains(want) && !Contains("hush"));
  CHECK(plan.error().reason == Reason::kCreateContainerConfigError);
}

TEST_CASE("a container carries the kubelet's labels, annotations and mounts") {
  const PodPtr pod =
      PodWith(R"(args: ['$(SVC)'], ports: [{containerPort: 80}], lifecycle: {preStop: {sleep: {seconds: 1}}},
      volumeMounts: [{name: conf, mountPath: conf}, {name: host, mountPath: /h, subPath: x, mountPropagation: HostToContainer}])",
              "volumes: [{name: conf, configMap: {name: map}}, {name: host, hostPath: {path: /srv}}]");
  const ContainerPlan plan = *PlanOf(pod);
  const std::string folder = "/var/lib/kubelet/pods/" + pod->uid.value;
  CHECK(plan.config.args == Strings{"svc"});
  CHECK(plan.config.log_path == "app/2.log");
  CHECK(plan.config.labels.size() == 4);
  CHECK(plan.config.annotations ==
        StringMap{{"io.kubernetes.container.hash", fmt::format("{:x}", ContainerHash(pod->spec.containers[0]))},
                  {"io.kubernetes.container.restartCount", "2"},
                  {"io.kubernetes.container.terminationMessagePath", "/dev/termination-log"},
                  {"io.kubernetes.container.terminationMessagePolicy", "File"},
                  {"io.kubernetes.container.ports", R"([{"containerPort":80,"protocol":"TCP"}])"},
                  {"io.kubernetes.container.preStopHandler", R"({"sleep":{"seconds":1}})"},
                  {"io.kubernetes.pod.terminationGracePeriod", "30"}});
  Strings mounts;
  for (const cri::Mount& mount : plan.config.mounts) {
    mounts.push_back(mount.container_path + "=" + mount.host_path + (mount.read_only ? " ro" : ""));
  }
  CHECK(mounts == Strings{"/conf=" + folder + "/volumes/kubernetes.io~configmap/conf ro",
                          "/h=" + folder + "/volume-subpaths/host/app/1", "/etc/hosts=" + folder + "/etc-hosts"});
  CHECK(plan.config.mounts[1].propagation == Propagation::kHostToContainer);
  CHECK(plan.sub_paths.at(0).volume_path == "/srv");
  CHECK_FALSE(PlanOf(PodWith("volumeMounts: [{name: v, mountPath: /etc/hosts}]", "volumes: [{name: v, emptyDir: {}}]"))
                  ->hosts_file);
}

TEST_CASE("runAsNonRoot is checked against the user that will run") {
  struct Row {
    const char* security;
    cri::Image image;
    const char* problem;
  };
  const Row row = GENERATE(values<Row>({
      {"", {}, "image will run as root"},
      {"", {.uid = 0}, "image will run as root"},
      {"", {.username = "www"}, "non-numeric user (www)"},
      {"", {.uid = 5}, nullptr},
      {"runAsUser: 0", {.uid = 5}, "runAsUser breaks non-root policy (pod: \"web-node_default("},
      {"runAsUser: 7", {}, nullptr},
      {"runAsNonRoot: false", {}, nullptr},
  }));
  const auto plan =
      PlanOf(PodWith(fmt::format("securityContext: {{{}}}", row.security), "securityContext: {runAsNonRoot: true}"),
             row.image);
  REQUIRE(static_cast<bool>(plan) == (row.problem == nullptr));
  if (!plan) CHECK_THAT(plan.error().message, Contains(row.problem));
}

TEST_CASE("a container's security settings override the pod's one by one") {
  using enum SecurityProfile::Type;
  const PodPtr pod =
      PodWith("securityContext: {runAsUser: 2, seccompProfile: {type: Localhost, localhostProfile: a.json}}",
              R"(hostIPC: true, shareProcessNamespace: true, securityContext: {runAsUser: 1, runAsGroup: 3, fsGroup: 4,
      supplementalGroups: [5], seLinuxOptions: {level: s0}, appArmorProfile: {type: Localhost, localhostProfile: tight},
      sysctls: [{name: net/ipv4/conf/eth0.1/rp_filter, value: '1'}]})");
  const cri::SecurityContext own = PlanOf(pod)->config.security;
  CHECK(std::tuple(own.run_as_user, own.run_as_group, own.supplemental_groups) ==
        std::tuple(2, 3, std::vector<int64_t>{4, 5}));
  CHECK(own.seccomp == SecurityProfile{kLocalhost, "/var/lib/kubelet/seccomp/a.json"});
  CHECK(own.apparmor == SecurityProfile{kLocalhost, "tight"});
  CHECK(own.selinux == SeLinuxOptions{.level = "s0"});
  CHECK(own.namespaces.ipc == cri::NamespaceMode::kNode);
  CHECK(own.namespaces.pid == cri::NamespaceMode::kPod);
  const cri::SandboxConfig sandbox = *BuildSandboxConfig(*pod, {});
  CHECK(sandbox.security.run_as_user == 1);
  CHECK(sandbox.sysctls == StringMap{{"net.ipv4.conf.eth0/1.rp_filter", "1"}});

  CHECK(PlanOf(PodWith(""))->config.security.seccomp->type == kUnconfined);
  CHECK(PlanOf(PodWith(""), {}, {.defaults = {.seccomp_default = true}})->config.security.seccomp->type ==
        kRuntimeDefault);
  CHECK(PlanOf(PodWith(""), {.username = "www"})->config.security.run_as_username == "www");
}

TEST_CASE("requests and limits become the kernel's units") {
  struct Row {
    const char* resources;
    const char* spec;
    std::array<int64_t, 4> shares_quota_memory_score;
    CgroupLimits pod;
  };
  const Row row = GENERATE(values<Row>({
      {"", "", {2, 0, 0, 1000}, {2}},
      {"", "priorityClassName: system-node-critical", {2, 0, 0, -997}, {2}},
      {"requests: {cpu: 1m}", "", {2, 0, 0, 999}, {2}},
      {"requests: {memory: 250Mi}, limits: {cpu: 1m}", "", {2, 1000, 0, 750}, {2, 1000, 100'000}},
      {"requests: {cpu: 1000, memory: 1Ei}", "", {262'144, 0, 0, 3}, {262'144}},
      {"limits: {cpu: 250m, memory: 1Mi}", "", {256, 25'000, 1 << 20, -997}, {256, 25'000, 100'000, 1 << 20}},
      {"limits: {cpu: 1, memory: 100Mi}",
       "initContainers: [{name: i, image: i}]",
       {1024, 100'000, 100 << 20, 900},
       {1024}},
      {"",
       "resources: {requests: {memory: 100Mi}, limits: {memory: 200Mi}}",
       {2, 0, 200 << 20, 900},
       {2, 0, 0, 200 << 20}},
  }));
  INFO(row.resources << row.spec);
  const PodPtr pod = PodWith(fmt::format("resources: {{{}}}", row.resources), row.spec);
  const cri::LinuxResources got = PlanOf(pod)->config.resources;
  CHECK(std::array{got.cpu_shares, got.cpu_quota, got.memory_limit, got.oom_score_adj} ==
        row.shares_quota_memory_score);
  CHECK(PodCgroupLimits(*pod, {}) == row.pod);
}

TEST_CASE("resources follow the cgroup version, the settings and a sidecar's role") {
  const PodPtr pod = PodWith("resources: {limits: {cpu: 1, memory: 100Mi}}",
                             "initContainers: [{name: s, image: s, restartPolicy: Always}]");
  CHECK(PlanOf(pod, {}, {.swap_controller = true})->config.resources.memory_swap_limit == 100 << 20);
  CHECK(PlanOf(pod, {}, {.cgroup_v2 = true, .swap_controller = true})->config.resources.unified ==
        StringMap{{"memory.oom.group", "1"}, {"memory.swap.max", "0"}});
  CHECK(PlanOf(pod, {}, {.cgroups = {.cpu_cfs_quota = false}})->config.resources.cpu_quota == 0);
  CHECK(PlanOf(pod, {}, {}, "s")->config.resources.oom_score_adj == 900);
}

TEST_CASE("an empty resolver file does not leave the choice to the runtime") {
  CHECK(BuildPodDns(*PodWith(""), ParseResolvConf("# none\n"), {}, SmallNode()).config.servers == Strings{"127.0.0.1"});
}

TEST_CASE("DNS follows the policy") {
  const DnsConfig nodes = ParseResolvConf(
      "# note\nnameserver 1.1.1.1\r\nnameserver 1.1.1.1\nsearch old\n search a. . b # why\n"
      "options ndots:1 edns0\noptions ndots:2");
  REQUIRE(nodes == DnsConfig{{"1.1.1.1"}, {"a", "b"}, {"edns0", "ndots:2"}});
  const PodDefaults cluster{.cluster_dns = {"10.96.0.10"}, .cluster_domain = "k8s"};
  const DnsConfig clusters{{"10.96.0.10"}, {"default.svc.k8s", "svc.k8s", "k8s", "a", "b"}, {"ndots:5"}};
  const auto [spec, defaults, want] = GENERATE_COPY(table<std::string, PodDefaults, DnsConfig>({
      {"", {}, nodes},
      {"", cluster, clusters},
      {"hostNetwork: true", cluster, nodes},
      {"hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet", cluster, clusters},
      {"dnsPolicy: Default", cluster, nodes},
      {"dnsPolicy: Default", {.resolv_conf = ""}, {{"127.0.0.1", "::1"}, {"."}, {}}},
      {"dnsPolicy: None, dnsConfig: {nameservers: [2.2.2.2]}", cluster, {{"2.2.2.2"}, {}, {}}},
      {"dnsConfig: {nameservers: [2.2.2.2, 3.3.3.3, 4.4.4.4], searches: [b, c], options: [{name: ndots, value: '3'}]}",
       {},
       {{"1.1.1.1", "2.2.2.2", "3.3.3.3"}, {"a", "b", "c"}, {"edns0", "ndots:3"}}},
  }));
  INFO(spec);
  const PodDns dns = BuildPodDns(*PodWith("", spec), nodes, defaults, SmallNode());
  CHECK(dns.config == want);
  CHECK(dns.trimmed == (want.servers.size() == 3));
}

TEST_CASE("host names and the hosts file") {
  const PodPtr pod = PodWith("", "hostname: box, subdomain: sub, hostAliases: [{ip: 1.2.3.4, hostnames: [a, b]}]");
  const std::string text = HostsText(*pod, {"10.0.0.2"}, "k8s", "");
  CHECK_THAT(
      text,
      EndsWith(
          "allrouters\n10.0.0.2\tbox.sub.default.svc.k8s\tbox\n\n# Entries added by HostAliases.\n1.2.3.4\ta\tb\n"));
  CHECK(HostsText(*PodWith("", "hostNetwork: true"), {}, "", "mine\n") ==
        "# Kubernetes-managed hosts file (host network).\nmine\n");
  CHECK(WithLocalNames(WithLocalNames(text, {{"10.0.0.3", {"db"}}}) + "own\n", {}) == text + "own\n");

  const PodPtr full = PodWith("", "hostname: box, subdomain: sub, setHostnameAsFQDN: true");
  CHECK(*KernelHostname(*full, "k8s") == "box.sub.default.svc.k8s");
  const Result<std::string> too_long = KernelHostname(*full, std::string(50, 'k'));
  REQUIRE_FALSE(too_long);
  CHECK_THAT(too_long.error().message, StartsWith("failed to construct FQDN from pod hostname and cluster domain"));
  CHECK(*KernelHostname(Pod{.name = std::string(61, 'a') + ".-node"}, "") == std::string(61, 'a'));
}

TEST_CASE("a projected volume gathers its sources") {
  Pod pod =
      *PodWith("", R"(securityContext: {runAsUser: 7}, volumes: [{name: v, projected: {defaultMode: 0444, sources: [
      {configMap: {name: map}}, {secret: {name: none, optional: true}},
      {configMap: {name: map, optional: true, items: [{key: K, path: ./a//b, mode: 0400}, {key: X, path: x}]}},
      {downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}},
                             {path: notes, fieldRef: {fieldPath: metadata.annotations}}]}}]}}])");
  pod.annotations = {{"note", "say \"hi\"\n\x01"}};
  auto& volume = std::get<FilesVolume>(pod.spec.volumes[0].source);
  volume.sources.emplace_back(TokenProjection{.path = "token"});
  CHECK(*Project(pod, volume, SomeData(), SmallNode()) ==
        ProjectedFiles{{"BIN", {"\xff", 0444}},
                       {"K", {"$(SVC)", 0444}},
                       {"a/b", {"$(SVC)", 0400}},
                       {"labels", {"a=\"b\"\ntier=\"gold\"", 0444}},
                       {"notes", {R"(note="say \"hi\"\n\x01")", 0444}},
                       {"token", {"jwt", 0600, 7}}});
  volume.sources = {DownwardFile{GENERATE("../out", "a/../../out", "/out", "..data", "."), FieldRef{"metadata.name"}}};
  CHECK(Project(pod, volume, {}, SmallNode()).Is(Code::kInvalid));
}

}  // namespace
}  // namespace podloop
