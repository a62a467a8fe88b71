#include "agent/resources/admission.h"

#include <fmt/core.h>

#include "test/support/catch.h"
#include "test/support/pods/pods.h"

namespace podloop {
namespace {

// `container` and `spec` are further members of those two flow-style maps.
PodPtr MakePod(const std::string& name, const std::string& container = "", const std::string& spec = "",
               Source source = Source::kApi) {
  auto pod = std::make_shared<Pod>(*PodFromYaml(fmt::format(
      "{{apiVersion: v1, kind: Pod, metadata: {{name: {}}}, spec: {{containers: [{{name: app, image: i, {}}}], {}}}}}",
      name, container, spec)));
  pod->uid = PodUid(name);
  pod->source = source;
  if (source == Source::kApi && spec.find("tolerations") == std::string::npos) pod->spec.tolerations.clear();
  return pod;
}

std::string Cpu(std::string_view amount) { return fmt::format("resources: {{requests: {{cpu: {}}}}}", amount); }

struct Fixture {
  std::string Refusal(const PodPtr& pod, const std::string& replacing = "") const {
    return Name(admission.Check(*pod, PodUid(replacing)).value_or(Cause()));
  }

  NodeFacts node{
      .name = "node",
      .allocatable = {{"cpu", Quantity::Of(2)}, {"memory", Quantity::Of(1 << 30)}, {"pods", Quantity::Of(4)}},
      .labels = {{"zone", "a"}, {"rank", "5"}}};
  RuntimeHealth health;
  Admission admission{
      node, {.allowed_unsafe_sysctls = {"net.core.*", "kernel.sem", "user.*", "kernel.domainname"}}, health};
};

TEST_CASE_METHOD(Fixture, "an extended resource that a claim backs need not be the node's") {
  Pod pod = *MakePod("p", "resources: {limits: {example.com/gpu: 1}}");
  REQUIRE(admission.Check(pod));
  pod.claims = std::make_shared<PodClaims>(PodClaims{.mappings = {{"app", "example.com/gpu", "r0"}}});
  CHECK_FALSE(admission.Check(pod));
}

TEST_CASE_METHOD(Fixture, "a pod is refused with the kubelet's reason") {
  const auto affinity = [](std::string_view terms) {
    return fmt::format(
        "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: "
        "{{nodeSelectorTerms: [{}]}}}}}}",
        terms);
  };
  const auto sysctl = [](std::string_view name) {
    return fmt::format("securityContext: {{sysctls: [{{name: {}, value: '1'}}]}}", name);
  };
  struct Row {
    std::string container, spec, reason;
  };
  const std::vector<Row> rows = {
      {"", "", ""},
      {Cpu("2"), "", ""},
      {Cpu("2001m"), "", "OutOfcpu"},
      {"resources: {limits: {memory: 7Ei}}", "", "OutOfmemory"},
      {"resources: {limits: {ephemeral-storage: 1Gi}}", "", ""},
      {"resources: {limits: {example.com/gpu: 1}}", "", "OutOfexample.com/gpu"},
      {"", "nodeSelector: {zone: a}", ""},
      {"", "nodeSelector: {zone: b}", "NodeAffinity"},
      {"", affinity("{matchExpressions: [{key: rank, operator: Gt, values: ['4']}]}"), ""},
      {"", affinity("{matchExpressions: [{key: rank, operator: Lt, values: ['5']}]}"), "NodeAffinity"},
      {"", affinity("{matchExpressions: [{key: none, operator: NotIn, values: [x]}]}"), ""},
      {"", affinity("{matchExpressions: [{key: zone, operator: DoesNotExist}]}"), "NodeAffinity"},
      {"", affinity("{}"), "NodeAffinity"},
      {"", affinity("{}, {matchFields: [{key: metadata.name, operator: In, values: [node]}]}"), ""},
      {"", "os: {name: windows}", "PodOSNotSupported"},
      {"", sysctl("net/ipv4/tcp_syncookies"), ""},
      {"", sysctl("net.core.somaxconn"), ""},
      {"", sysctl("net.ipv4.tcp_notsent_lowat"), ""},
      {"", sysctl("net.ipv4.tcp_slow_start_after_idle"), ""},
      {"", sysctl("kernel.domainname"), ""},
      {"", "hostNetwork: true, " + sysctl("kernel.domainname"), "SysctlForbidden"},
      {"", sysctl("user.max_user_namespaces"), "SysctlForbidden"},
      {"", sysctl("kernel.msgmax"), "SysctlForbidden"},
      {"", "securityContext: {supplementalGroupsPolicy: Strict}", "SupplementalGroupsPolicyNotSupported"},
      {"securityContext: {appArmorProfile: {type: RuntimeDefault}}", "", "AppArmor"},
      {"securityContext: {appArmorProfile: {type: Unconfined}}", "", ""},
  };
  for (const Row& row : rows) {
    INFO(row.container << row.spec);
    CHECK(Refusal(MakePod("p", row.container, row.spec)) == row.reason);
  }
  Pod on_host = *MakePod("p", "", sysctl("net.core.somaxconn"));
  on_host.spec.host_network = true;
  CHECK(admission.Check(on_host)->message ==
        R"(forbidden sysctl: "net.core.somaxconn" not allowed with host net enabled)");
  CHECK_THAT(admission.Check(*MakePod("p", "resources: {limits: {example.com/gpu: 1}}"))->message,
             Contains("spec.containers[0].resources"));
}

TEST_CASE_METHOD(Fixture, "admitted pods take up room until they are removed") {
  admission.Add(MakePod("a", Cpu("1500m")));
  admission.Add(MakePod("a", Cpu("1500m")));
  CHECK(admission.Check(*MakePod("b", Cpu("1")))->message ==
        "Node didn't have enough resource: cpu, requested: 1000, used: 1500, capacity: 2000");
  CHECK(Refusal(MakePod("b", Cpu("1")), "a").empty());
  CHECK(Refusal(MakePod("a", Cpu("2"))).empty());
  for (const char* name : {"b", "c", "d"}) admission.Add(MakePod(name));
  CHECK(Refusal(MakePod("e", Cpu("1"))) == "OutOfpods");
  admission.Remove(PodUid("a"));
  admission.Remove(PodUid("a"));
  CHECK(Refusal(MakePod("e", Cpu("2"))).empty());
}

TEST_CASE_METHOD(Fixture, "host ports clash by port, protocol and address") {
  const auto on = [](const std::string& name, std::string_view more) {
    return MakePod(name, fmt::format("ports: [{{containerPort: 1, hostPort: 80, {}}}]", more));
  };
  admission.Add(on("a", "hostIP: 10.0.0.1"));
  CHECK(Refusal(on("b", "")) == "NodePorts");
  CHECK(Refusal(on("b", "hostIP: 10.0.0.1")) == "NodePorts");
  CHECK(Refusal(on("b", "hostIP: 10.0.0.2")).empty());
  CHECK(Refusal(on("b", "protocol: UDP")).empty());
  CHECK(Refusal(on("b", ""), "a").empty());
  admission.Remove(PodUid("a"));
  CHECK(Refusal(on("b", "")).empty());
}

TEST_CASE_METHOD(Fixture, "pressure and taints spare static pods, and a shutdown spares none") {
  const PodPtr from_file = MakePod("s", "", "", Source::kFile);
  node.pressure.memory = true;
  CHECK(admission.Check(*MakePod("p")) == Cause{Reason::kEvicted, "The node had condition: [MemoryPressure]. "});
  CHECK(Refusal(MakePod("p", Cpu("1"))).empty());
  CHECK(Refusal(MakePod("p", "", "tolerations: [{operator: Exists}]")).empty());
  node.pressure.disk = true;
  CHECK(Refusal(MakePod("p", Cpu("1"))) == "Evicted");
  node.taints = {{"gone", "", "NoExecute"}};
  CHECK(Refusal(from_file).empty());
  node.pressure = {};
  CHECK(Refusal(MakePod("p")) == "TaintToleration");
  CHECK(Refusal(MakePod("p", "", "tolerations: [{key: gone, operator: Exists}]")).empty());
  node.shutting_down = true;
  CHECK(Refusal(from_file) == "NodeShutdown");
}

TEST_CASE_METHOD(Fixture,
                 "a pod is refused for a gate that is off, and a static one for a runtime that lacks what it needs") {
  const Admission gated(node, {.disabled_features = {Feature::kHostnameOverride}}, health);
  CHECK_THAT(gated.Check(*MakePod("p", "", "hostnameOverride: a"))->message, Contains("HostnameOverride"));
  CHECK(Refusal(MakePod("p", "", "hostnameOverride: a")).empty());
  CHECK(Refusal(MakePod("p", "", "hostUsers: false", Source::kFile)) == "UnsupportedField");
  CHECK(Refusal(MakePod("p", "", "hostUsers: false")).empty());
}

TEST_CASE_METHOD(Fixture, "a toleration can compare numbers") {
  node.taints = {{"sla", "950", "NoExecute"}};
  Pod pod = *MakePod("p");
  pod.spec.tolerations = {{"sla", Toleration::Operator::kGreater, "900"}};
  CHECK_FALSE(admission.Check(pod));
  pod.spec.tolerations[0].op = Toleration::Operator::kLess;
  CHECK(admission.Check(pod));
}

TEST_CASE_METHOD(Fixture, "a critical pod preempts no more than it must, and only if that is enough") {
  admission.Add(MakePod("static", Cpu("500m"), "", Source::kFile));
  admission.Add(MakePod("low", Cpu("500m"), "priority: 1"));
  admission.Add(MakePod("high", Cpu("1"), "priority: 2"));
  const auto victims = [&](std::string_view cpu, Source source) {
    return admission.Victims(*MakePod("new", Cpu(cpu), "", source));
  };
  CHECK(victims("500m", Source::kFile) == std::vector{PodUid("low")});
  CHECK(victims("1", Source::kFile) == std::vector{PodUid("high")});
  CHECK(victims("1500m", Source::kFile).size() == 2);
  CHECK(victims("2", Source::kFile).empty());
  CHECK(victims("500m", Source::kApi).empty());
}

}  // namespace
}  // namespace podloop
