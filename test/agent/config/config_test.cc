#include <fmt/core.h>

#include "agent/config/fields.h"
#include "agent/config/load.h"
#include "base/files.h"
#include "base/text.h"
#include "test/support/catch.h"
#include "test/support/temp_folder.h"

namespace podloop::config {
namespace {

const std::string kHead = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
const std::string kStatic = "cpuManagerPolicy: static\nreservedSystemCPUs: '0'\n";

Loaded LoadText(const std::string& body, Flags flags = {}) {
  const TempFolder folder;
  flags["--config"] = {folder.Write("config.yaml", kHead + body)};
  return Load(flags);
}

Settings Good(const std::string& body, const Flags& flags = {}) {
  const Loaded loaded = LoadText(body, flags);
  for (const Problem& problem : loaded.problems) FAIL(Describe(problem));
  return loaded.settings;
}

TEST_CASE("with no file nobody is let in, and the defaults are those of the types") {
  const Loaded loaded = Load({});
  CHECK(loaded.problems.empty());
  CHECK(loaded.ignored.empty());
  const Settings& got = loaded.settings;
  const Settings want;
  CHECK_FALSE(got.secure_server.anonymous);
  CHECK(got.secure_server.authorization_webhook);
  CHECK(got.server.read_only_port == 0);
  CHECK(got.server.healthz_port == want.server.healthz_port);
  CHECK(got.server.debug_socket == want.server.debug_socket);
  CHECK(got.paths.root_dir == want.paths.root_dir);
  CHECK(got.runtime.endpoint == want.runtime.endpoint);
  CHECK(got.sync.max_restart_backoff == want.sync.max_restart_backoff);
  CHECK(got.images.max_parallel_pulls == 1);
  CHECK(got.logs.max_size_bytes == want.logs.max_size_bytes);
  CHECK(got.sources.evidence_budget_bytes == want.sources.evidence_budget_bytes);
  CHECK(got.cgroups.enforce_allocatable);
  CHECK(got.eviction.hard.size() == 5);
  CHECK(got.eviction.hard.at("nodefs.available").Of(1000) == 100);
  CHECK(got.shutdown.empty());
}

TEST_CASE("what kubeadm writes gives no warning, and its zeros mean the defaults") {
  const Loaded loaded = Load({{"--config", {"test/samples/kubeadm-config.yaml"}}});
  CHECK(loaded.problems.empty());
  CHECK(loaded.ignored.empty());
  CHECK(loaded.settings.sync.sync_frequency == 1min);
  CHECK(loaded.settings.cluster.status_report_frequency == 5min);
  CHECK(loaded.settings.runtime.endpoint == RuntimeSettings().endpoint);
  CHECK(loaded.settings.cgroups.driver == CgroupDriver::kSystemd);
  CHECK(loaded.settings.secure_server.client_ca_file == "/etc/kubernetes/pki/ca.crt");
}

TEST_CASE("the effective configuration reads back as itself") {
  const TempFolder folder;
  const std::string first = Good("maxPods: 7\nsyncFrequency: 90s\nevictionHard: {pid.available: 5%}").effective_json;
  const Loaded again = Load({{"--config", {folder.Write("config.json", first)}}});
  CHECK(again.problems.empty());
  CHECK(again.ignored.empty());
  CHECK(again.settings.node.max_pods == 7);
  CHECK(again.settings.effective_json == first);
}

TEST_CASE("a wrong value is an error with its line and field") {
  struct Row {
    std::string body;
    int line;
    std::string field;
    std::string says;
  };
  const Row row = GENERATE(values<Row>({
      {"maxPods: many", 3, "maxPods", "whole number"},
      {"maxPods: -1", 3, "maxPods", "at least 0"},
      {"readOnlyPort: 70000", 3, "readOnlyPort", "0 to 65535"},
      {"syncFrequency: 10", 3, "syncFrequency", "30s"},
      {"syncFrequency: -1s", 3, "syncFrequency", "at least"},
      {"failSwapOn: 'false'", 3, "failSwapOn", "true or false"},
      {"cpuManagerPolicy: None", 3, "cpuManagerPolicy", "none or static"},
      {"authentication:\n  anonymous: true", 4, "authentication.anonymous", "enabled"},
      {"authorization:\n  mode: RBAC", 4, "authorization.mode", "AlwaysAllow"},
      {"clusterDNS: 10.0.0.1", 3, "clusterDNS", "list"},
      {"evictionHard:\n  pid.available: 1%\n  memory.available: lots", 5, "evictionHard.memory.available", "100Mi"},
      {"evictionHard:\n  memory.free: 1Gi", 4, "evictionHard.memory.free", "memory.available"},
      {"evictionSoft:\n  memory.available: 1Gi", 4, "evictionSoft.memory.available", "evictionSoftGracePeriod"},
      {"kubeReserved:\n  gpu: 1", 4, "kubeReserved.gpu", "only cpu"},
      {"crashLoopBackOff:\n  maxContainerRestartPeriod: 6m", 4, "crashLoopBackOff.maxContainerRestartPeriod", "5m0s"},
      {"imageGCHighThresholdPercent: 50", 3, "imageGCHighThresholdPercent", "below"},
      {"serializeImagePulls: true\nmaxParallelImagePulls: 3", 4, "maxParallelImagePulls", "serializeImagePulls"},
      {"containerLogMaxSize: 10MB", 3, "containerLogMaxSize", "10Mi"},
      {"containerRuntimeEndpoint: tcp://127.0.0.1:1", 3, "containerRuntimeEndpoint", "unix://"},
      {"allowedUnsafeSysctls: [vm.swappiness]", 3, "allowedUnsafeSysctls", "namespaced"},
      {"shutdownGracePeriodCriticalPods: 5s", 3, "shutdownGracePeriodCriticalPods", "exceed"},
      {"shutdownGracePeriodByPodPriority:\n- priority: high", 4, "shutdownGracePeriodByPodPriority[0]", "Seconds"},
      {"registerWithTaints:\n- {key: a, effect: Never}", 4, "registerWithTaints[0]", "NoSchedule"},
      {"tlsCertFile: a.crt", 3, "tlsCertFile", "together"},
      {"reservedSystemCPUs: 3-1", 3, "reservedSystemCPUs", "0-1,4"},
      {"featureGates: {A: 1}", 3, "featureGates", "true or false"},
      {"tlsCurvePreferences: [X25519]", 3, "tlsCurvePreferences", "[29, 23]"},
      {"defaultPodSysctls:\n  vm.swappiness: '1'", 4, "defaultPodSysctls.vm.swappiness", "namespaced"},
      {"memoryThrottlingFactor: 1.5", 3, "memoryThrottlingFactor", "at most 1"},
      {"memoryReservationPolicy: Hard", 3, "memoryReservationPolicy", "TieredReservation"},
      {"memorySwap:\n  swapBehavior: UnlimitedSwap", 4, "memorySwap.swapBehavior", "LimitedSwap"},
      {"userNamespaces:\n  idsPerPod: 70000", 4, "userNamespaces.idsPerPod", "multiple of 65536"},
      {"topologyManagerPolicy: strict", 3, "topologyManagerPolicy", "single-numa-node"},
      {"topologyManagerPolicy: restricted\ntopologyManagerPolicyOptions:\n  max-allowable-numa-nodes: '4'", 5,
       "topologyManagerPolicyOptions.max-allowable-numa-nodes", "at least 8"},
      {kStatic + "cpuManagerPolicyOptions:\n  full-cpus: 'true'", 6, "cpuManagerPolicyOptions.full-cpus",
       "full-pcpus-only"},
      {kStatic + "cpuManagerPolicyOptions: {full-pcpus-only: 'true', distribute-cpus-across-cores: 'true'}", 5,
       "cpuManagerPolicyOptions", "rules out"},
      {"reservedMemory:\n- {numaNode: 0, limits: {cpu: 1}}", 4, "reservedMemory[0]", "only memory"},
      {"reservedMemory:\n- limits: {memory: 1Gi}\n- limits: {memory: 1Gi}", 5, "reservedMemory[1]", "twice"},
      {"memoryManagerPolicy: Static\nreservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]", 4, "reservedMemory",
       "104857600"},
      {"runOnce: true", 3, "runOnce", "only false"},
  }));
  INFO(row.body);
  const Loaded loaded = LoadText(row.body);
  REQUIRE(loaded.problems.size() == 1);
  const Problem& problem = loaded.problems[0];
  CHECK(problem.severity == Severity::kError);
  CHECK(problem.file.ends_with("/config.yaml"));
  CHECK(problem.line == row.line);
  CHECK(problem.field == row.field);
  CHECK_THAT(problem.message, Contains(row.says));
}

TEST_CASE("a file that is absent, empty, broken or of another kind stops start-up") {
  const TempFolder folder;
  CHECK(HasErrors(Load({{"--config", {folder / "absent"}}}).problems));
  CHECK(HasErrors(Load({{"--config-dir", {folder / "absent"}}}).problems));
  for (const char* text : {"", "a: [", "- 1", "apiVersion: v1\nkind: Pod", "kind: KubeletConfiguration"}) {
    INFO(text);
    CHECK(HasErrors(Load({{"--config", {folder.Write("config", text)}}}).problems));
  }
  CHECK(LoadText("maxPods: x\nport: x\naddress: x").problems.size() == 3);
}

TEST_CASE("unknown fields warn with a suggestion, and those without effect are listed") {
  const Loaded loaded = LoadText(R"(staticPodpath: /a
logging: {fromat: json}
hairpinMode: none
contentType: application/json
containerLogMaxWorkers: 1
featureGates: {KubeletTracing: true, SidecarContainers: true})",
                                 {{"--runtime-cgroups", {"/x"}}});
  REQUIRE(loaded.problems.size() == 2);
  CHECK_FALSE(HasErrors(loaded.problems));
  CHECK(loaded.problems[0].message == "unknown field; did you mean staticPodPath?");
  CHECK(loaded.problems[1].field == "logging.fromat");
  REQUIRE(loaded.ignored.size() == 4);
  CHECK(loaded.ignored[0].starts_with("contentType ("));
  CHECK(loaded.ignored[3] == "featureGates.KubeletTracing");
}

TEST_CASE("a TLS version below the floor starts with a warning") {
  const Loaded loaded = LoadText(std::string("tlsMinVersion: ") + GENERATE("VersionTLS10", "VersionTLS11"));
  REQUIRE(loaded.problems.size() == 1);
  CHECK_FALSE(HasErrors(loaded.problems));
  CHECK_THAT(Describe(loaded.problems[0]), Contains(":3: tlsMinVersion: ") && Contains("TLS 1.2"));
  CHECK(loaded.settings.secure_server.tls_min_version == "VersionTLS12");
  CHECK(Good("tlsMinVersion: VersionTLS13").secure_server.tls_min_version == "VersionTLS13");
}

TEST_CASE("values that mean off are taken") {
  CHECK(Good(std::string("containerLogMaxSize: ") + GENERATE("'-1'", "-1Mi", "0")).logs.max_size_bytes == 0);
  for (const char* pids : {"0", "-1", "-2", "9223372036854775807"}) {
    CHECK(Good(std::string("podPidsLimit: ") + pids).cgroups.pod_pids_limit == -1);
  }
  const Settings got = Good(R"(volumeStatsAggPeriod: -1s
streamingConnectionIdleTimeout: -1s
evictionPressureTransitionPeriod: -1s
imageMinimumGCAge: -1m
nodeStatusReportFrequency: -1s
authentication: {webhook: {cacheTTL: -1s}}
imageGCHighThresholdPercent: 100
imageGCLowThresholdPercent: 100
evictionHard: {memory.available: 0.0%, nodefs.available: 100.0%, pid.available: 100%, imagefs.available: '0'}
evictionSoft: {memory.available: 0%})");
  CHECK((got.eviction.hard.empty() && got.eviction.soft.empty()));
  for (const Duration time : {got.eviction.pressure_transition, got.images.gc_minimum_age,
                              got.cluster.status_report_frequency, got.secure_server.token_ttl}) {
    CHECK(time == 0s);
  }
  // A zero is the default in a file, and off in a flag.
  CHECK(Good("evictionPressureTransitionPeriod: 0s").eviction.pressure_transition == 5min);
  CHECK(Good("", {{"--eviction-pressure-transition-period", {"0"}}}).eviction.pressure_transition == 0s);
}

TEST_CASE("other forms that the kubelet takes") {
  const Settings got = Good(R"(containerRuntimeEndpoint: UNIX:/run/cri.sock
healthzBindAddress: localhost
clusterDNS: [010.096.0.10]
maxOpenFiles: 4294967296
evictionMinimumReclaim: {nodefs.available: 150%}
staticPodURL: HTTP://127.0.0.1/pods)",
                            {{"--node-labels", {"spare,a=1"}}, {"--max-pods", {"0x10"}}, {"--pods-per-core", {"+5"}}});
  CHECK(got.node.labels == StringMap{{"a", "1"}, {"spare", ""}});
  CHECK((got.node.max_pods == 16 && got.node.pods_per_core == 5));
  CHECK(got.runtime.endpoint == "unix:///run/cri.sock");
  CHECK(got.server.healthz_address == "127.0.0.1");
  CHECK(got.pod_defaults.cluster_dns == std::vector<std::string>{"10.96.0.10"});
  CHECK(got.node.max_open_files == 4294967296);
}

TEST_CASE("what the kubelet skips is skipped with a warning") {
  const Loaded loaded = LoadText(R"(clusterDNS: [dns, 10.0.0.1, '', null]
podCIDR: 10.0.0.0, 10.1.0.0/16
registerWithTaints: [{key: a}, {key: b, effect: NoSchedule}]
shutdownGracePeriodByPodPriority: [{priority: 1}]
httpCheckFrequency: -1s
healthzBindAddress: nowhere
cgroupDriver: system
staticPodURL: me:hush/@host)",
                                 {{"--node-ip", {"none,10.0.0.2"}}, {"--bootstrap-kubeconfig", {"/a"}}});
  CHECK_FALSE(HasErrors(loaded.problems));
  CHECK(loaded.problems.size() == 12);
  CHECK(std::ranges::count(loaded.problems, "clusterDNS[2]", &Problem::field) == 1);
  const Settings& got = loaded.settings;
  CHECK(got.pod_defaults.cluster_dns == std::vector<std::string>{"10.0.0.1"});
  CHECK(got.node.ips == std::vector<std::string>{"10.0.0.2"});
  CHECK(got.node.pod_cidr == "10.1.0.0/16");
  CHECK(got.cluster.taints == std::vector<Taint>{{"b", "", "NoSchedule"}});
  CHECK(got.sources.http_check_frequency == 20s);
  CHECK_THAT(got.effective_json, !Contains("hush"));
}

TEST_CASE("a misspelt cgroup driver means cgroupfs, as it does to the kubelet whose pods may be running") {
  const Loaded loaded = LoadText("cgroupDriver: SYSTEMD");
  REQUIRE(loaded.problems.size() == 1);
  CHECK_FALSE(HasErrors(loaded.problems));
  CHECK_THAT(Describe(loaded.problems[0]), Contains(":3: cgroupDriver: ") && Contains("cgroupfs is used"));
  CHECK(loaded.settings.cgroups.driver == CgroupDriver::kCgroupfs);
}

TEST_CASE("flags win over drop-ins, which win over the file, and paths start at their file") {
  const TempFolder folder;
  folder.Write("d/20-b.conf", kHead + "maxPods: 3\nkubeReserved: {cpu: null}\nclusterDNS: [10.0.0.3]");
  folder.Write("d/10-a.conf", kHead + "maxPods: 2\npodsPerCore: 2\nkubeReserved: {memory: 1Mi}\npodLogsDir: logs/");
  folder.Write("d/30-c.conf.bak", "not read");
  folder.Write("d/sub/e.conf", kHead + "evictionHard: {pid.available: '10'}");
  const std::string file = folder.Write("config.yaml", kHead + R"(maxPods: 1
staticPodPath: ./manifests
clusterDNS: [10.0.0.1, 10.0.0.2]
kubeReserved: {cpu: 1, pid: 5})");
  const Loaded loaded = Load({{"--config", {file}}, {"--config-dir", {folder / "d"}}, {"--pods-per-core", {"9"}}});
  CHECK(loaded.problems.empty());
  const Settings& got = loaded.settings;
  CHECK(got.node.max_pods == 3);
  CHECK(got.node.pods_per_core == 9);
  CHECK(got.node.reserved == ResourceList{{"memory", Quantity::Of(1 << 20)}, {"pid", Quantity::Of(5)}});
  CHECK(got.pod_defaults.cluster_dns == std::vector<std::string>{"10.0.0.3"});
  CHECK(got.sources.static_pod_path == folder / "manifests");
  CHECK(got.paths.pod_logs_dir == folder / "d/logs");
  CHECK(got.eviction.hard.size() == 6);
}

TEST_CASE("settings that depend on each other") {
  CHECK(Good("maxParallelImagePulls: 3").images.max_parallel_pulls == 3);
  CHECK(Good("serializeImagePulls: false").images.max_parallel_pulls == 0);
  CHECK(Good("crashLoopBackOff: {maxContainerRestartPeriod: 2s}").sync.first_restart_backoff == 2s);
  CHECK(Good("featureGates: {ReduceDefaultCrashLoopBackOffDecay: true}").sync.max_restart_backoff == 60s);
  CHECK(Good("evictionHard: {memory.available: 1Gi, nodefs.available: 0%}").eviction.hard.size() == 1);
  CHECK(Good("evictionHard: {nodefs.available: 0%}\nmergeDefaultEvictionSettings: true").eviction.hard.size() == 4);
  CHECK(Good("reservedSystemCPUs: 0-1,1,4\nkubeReserved: {cpu: 0.5}").node.reserved.at("cpu") == Quantity::Of(3));
  CHECK(Good("resolvConf: ''").pod_defaults.resolv_conf.empty());
  CHECK(Good("healthzPort: 0").server.healthz_port == 0);
  CHECK(Good("nodeStatusUpdateFrequency: 4s").cluster.status_report_frequency == 4s);
  const auto stages = Good("shutdownGracePeriod: 30s\nshutdownGracePeriodCriticalPods: 10s").shutdown;
  REQUIRE(stages.size() == 2);
  CHECK(stages[0].grace == 20s);
  CHECK(stages[1].grace == 10s);
}

TEST_CASE("memory is throttled only where that was asked for") {
  const auto factor = [](const std::string& body) { return Good(body).cgroups.memory_throttling_factor; };
  CHECK(factor("featureGates: {MemoryQoS: true}") == 0);
  CHECK(factor("memoryThrottlingFactor: 0.9") == 0);
  CHECK(factor("memoryThrottlingFactor: 0.9\nfeatureGates: {MemoryQoS: true}") == 0.9);
  CHECK(factor("memoryThrottlingFactor: 1") == 1);
  CHECK(factor("memoryThrottlingFactor: 0.8\nfeatureGates: {MemoryQoS: false}") == 0);
  CHECK(Good("memoryReservationPolicy: TieredReservation").cgroups.tiered_memory_reservation);
}

TEST_CASE("the switches of newer features are read") {
  const Loaded loaded = LoadText(R"(enableSystemLogHandler: false
enableSystemLogQuery: true
enableDebugFlagsHandler: false
tlsCurvePreferences: [29, 23]
defaultPodSysctls: {net.ipv4.tcp_syncookies: 1}
memorySwap: {swapBehavior: LimitedSwap}
userNamespaces: {idsPerPod: 131072}
featureGates: {ImageVolume: false, EnvFiles: true})");
  CHECK((loaded.problems.empty() && loaded.ignored.empty()));
  const Settings& got = loaded.settings;
  const SecureServerSettings& server = got.secure_server;
  CHECK((!server.system_log_handler && server.system_log_query && !server.debug_flags_handler));
  CHECK(server.tls_curves == std::vector{29, 23});
  CHECK(got.pod_defaults.sysctls == StringMap{{"net.ipv4.tcp_syncookies", "1"}});
  CHECK((got.node.limited_swap && got.node.ids_per_pod == 131072));
  CHECK(got.node.disabled_features == Features{Feature::kImageVolumes});
  CHECK(Good("", {{"--tls-curve-preferences", {"24, 29"}}}).secure_server.tls_curves == std::vector{24, 29});
}

TEST_CASE("the CPU, memory and topology managers are configured in a file or by flags") {
  const Settings got = Good(kStatic + R"(cpuManagerPolicyOptions: {full-pcpus-only: 'true', align-by-socket: 'false'}
cpuManagerReconcilePeriod: 1s
topologyManagerPolicy: restricted
topologyManagerScope: pod
topologyManagerPolicyOptions: {prefer-closest-numa-nodes: 'true', max-allowable-numa-nodes: '16'}
memoryManagerPolicy: Static
kubeReserved: {memory: 1Gi}
reservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}, {numaNode: 1, limits: {memory: 1Gi}}])");
  const PinningSettings& pinning = got.pinning;
  CHECK((got.node.static_cpu_policy && got.node.static_memory_policy));
  CHECK(pinning.reserved_cpus == std::set{0});
  CHECK((pinning.full_cores_only && !pinning.align_by_socket && pinning.reconcile_period == 1s));
  CHECK((pinning.topology_policy == TopologyPolicy::kRestricted && pinning.pod_scope));
  CHECK((pinning.prefer_closest_numa && pinning.max_numa_nodes == 16));
  CHECK(pinning.reserved_memory.at(1).at("memory") == Quantity::Of(1 << 30));
  using Words = std::vector<std::string>;
  for (const Words& words : {Words{"0:memory=100Mi;1:memory=1Gi"}, Words{"0:memory=100Mi", "1:memory=1Gi"}}) {
    CHECK(Good("", {{"--reserved-memory", words}}).pinning.reserved_memory == pinning.reserved_memory);
  }

  const Loaded unreserved = LoadText("cpuManagerPolicy: static\nmemoryManagerPolicy: Static");
  CHECK((unreserved.problems.size() == 2 && !HasErrors(unreserved.problems)));
}

TEST_CASE("credentials stay out of the effective configuration and of errors") {
  const Settings got =
      Good("staticPodURL: http://me:hush@127.0.0.1/a@b?key=hush\nstaticPodURLHeader: {Authorization: [hush]}");
  CHECK(got.sources.static_pod_url_headers.at(0).second == "hush");
  CHECK_THAT(got.effective_json, !Contains("hush") && Contains("@127.0.0.1/a@b"));
  CHECK_THAT(Describe(LoadText("staticPodURLHeader: {Authorization: hush}").problems.at(0)), !Contains("hush"));
}

TEST_CASE("the manual lists every field and flag as the code treats it") {
  const auto manual = ReadFile("docs/reference/configuration.md");
  REQUIRE(manual);
  const auto cell = [](std::string_view text) { return text.empty() ? " " : fmt::format(" `{}` ", text); };
  std::vector<std::string> wanted;
  for (const Field& field : Fields()) {
    const char* support = field.support == Support::kHonoured  ? "honoured"
                          : field.support == Support::kCarried ? "carried along"
                                                               : "refused";
    wanted.push_back(fmt::format("|{}|{}|{}| {} |{}{} |", cell(field.name), cell(field.flag), cell(field.fallback),
                                 support, field.help.empty() ? "" : " ", field.help));
  }
  std::vector<std::string> listed;
  for (const std::string_view line : Split(*manual, '\n')) {
    if (line.starts_with('|') && Split(line, '|').size() == 7 && line.find('`') != std::string_view::npos)
      listed.emplace_back(line);
  }
  CHECK_THAT(listed, UnorderedEquals(wanted));
}

}  // namespace
}  // namespace podloop::config
