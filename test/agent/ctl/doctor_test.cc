#include "agent/ctl/doctor/doctor.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/ctl/doctor/containerd_dump.h"
#include "base/files.h"
#include "base/text.h"
#include "test/support/catch.h"

namespace podloop::ctl {
namespace {

Machine HealthyMachine() {
  Machine machine{.runtime = cri::Version{"containerd", "1.6"},
                  .runtime_status = {.runtime_ready = true, .network_ready = true},
                  .runtime_driver = CgroupDriver::kCgroupfs,
                  .systemd = true,
                  .sandbox_image = std::string("pause:3"),
                  .sandbox_image_found = Status(),
                  .missing_plugins = std::vector<std::string>()};
  machine.settings.sources.static_pod_path = "/m";
  for (const auto& [name, value] : kKubeletTunables) machine.tunables.emplace(name, value);
  return machine;
}

TEST_CASE("doctor names each fault and its remedy") {
  using enum Check::Result;
  struct Row {
    const char* name;
    Check::Result result;
    const char* says;
    void (*spoil)(Machine&);
  };
  const std::vector<Row> rows{
      {"agent", kWarning, "systemctl enable", [](Machine& m) { m.agent = Error{"", Code::kNotFound}; }},
      {"agent", kFailed, "short of memory", [](Machine& m) { m.agent_problems = {"short of memory"}; }},
      {"permissions", kWarning, "sudo", [](Machine& m) { m.root = false; }},
      {"permissions", kFailed, "/var/log/pods", [](Machine& m) { m.unwritable = {"/var/log/pods"}; }},
      {"runtime", kFailed, "containerRuntimeEndpoint", [](Machine& m) { m.runtime = Error{"", Code::kNotFound}; }},
      {"runtime", kFailed, "disabled_plugins", [](Machine& m) { m.runtime = Error{"", Code::kUnimplemented}; }},
      {"services", kFailed, "apt install nftables",
       [](Machine& m) { m.forwarding = {.ruleset = Error{"", Code::kNotFound}}; }},
      {"services", kFailed, "not supported", [](Machine& m) { m.forwarding = {.ruleset = Error{"not supported"}}; }},
      {"services", kFailed, "ip_forward",
       [](Machine& m) { m.forwarding = {.ruleset = std::string("comment \"pod 1\""), .ip_forward = false}; }},
      {"services", kWarning, "table inet strict drops",
       [](Machine& m) {
         m.forwarding = {.ruleset =
                             std::string("table ip open {\n hook forward; policy drop;\n ct status dnat accept\n}\n"
                                         "table ip6 other {\n hook forward; policy drop;\n}\n"
                                         "table inet strict {\n hook forward; policy drop;\n}\n")};
       }},
      {"services", kWarning, "iptables-legacy",
       [](Machine& m) { m.forwarding = {.legacy_rules = "-P FORWARD DROP\n"}; }},
      {"services", kWarning, "ip route add", [](Machine& m) { m.forwarding = {.default_route = false}; }},
      {"network", kFailed, "/etc/cni/net.d", [](Machine& m) { m.runtime_status.network_ready = false; }},
      {"network", kFailed, "bin_dir", [](Machine& m) { m.missing_plugins->emplace_back("/opt/cni/bin/bridge"); }},
      {"cgroups", kFailed, "cgroupDriver: cgroupfs",
       [](Machine& m) {
         m.runtime_driver = CgroupDriver::kSystemd;
         m.systemd = false;
       }},
      {"cgroups", kWarning, "does not say", [](Machine& m) { m.runtime_driver = Error{"", Code::kUnimplemented}; }},
      {"cgroups", kFailed, "podloop uses systemd, but the runtime uses cgroupfs",
       [](Machine& m) { m.agent_driver = std::optional(CgroupDriver::kSystemd); }},
      {"kernel", kWarning, "vm.overcommit_memory is 0, not 1",
       [](Machine& m) {
         m.settings.cluster.kubeconfig = "/k";
         m.tunables["vm.overcommit_memory"] = "0";
       }},
      {"sandbox image", kWarning, "images import",
       [](Machine& m) { m.sandbox_image_found = Error{"", Code::kNotFound}; }},
      {"kubelet", kFailed, "pid 7", [](Machine& m) { m.kubelet = "pid 7"; }},
      {"swap", kFailed, "swapoff", [](Machine& m) { m.swap = "swapoff -a"; }},
      {"ports", kFailed, "healthzPort", [](Machine& m) { m.taken_ports = {{"healthzPort", 10248}}; }},
      {"plugins", kWarning, "a.sock is not registered: GetInfo",
       [](Machine& m) { m.refused_plugins = {{"a.sock", "GetInfo"}}; }},
      {"manifests", kWarning, "staticPodPath", [](Machine& m) { m.settings.sources.static_pod_path.clear(); }},
      {"manifests", kFailed, "chmod o-w /m", [](Machine& m) { m.manifests_open_to_all = true; }},
      {"manifests", kFailed, "validate /m", [](Machine& m) { m.faulty_manifests = 2; }},
  };
  for (const Row& row : rows) {
    INFO(row.says);
    Machine machine = HealthyMachine();
    row.spoil(machine);
    std::vector<Check> faults = Diagnose(machine);
    std::erase_if(faults, [](const Check& check) { return check.result == kOk || check.result == kSkipped; });
    REQUIRE(faults.size() == 1);
    CHECK(faults[0].name == row.name);
    CHECK(faults[0].result == row.result);
    CHECK_THAT(faults[0].finding + faults[0].remedy, Contains(row.says));
  }
}

TEST_CASE("doctor says which checks it cannot make, and why") {
  struct Row {
    const char* skipped;
    const char* says;
    void (*spoil)(Machine&);
  };
  const std::vector<Row> rows{
      {"", "", [](Machine&) {}},
      {"network,cgroups,sandbox image", "the runtime", [](Machine& m) { m.runtime = Error{"", Code::kNotFound}; }},
      {"cgroups", "too old", [](Machine& m) { m.agent_driver = Error{"too old"}; }},
      {"cgroups", "broke", [](Machine& m) { m.runtime_driver = Error{"broke"}; }},
      {"sandbox image", "no dump", [](Machine& m) { m.sandbox_image = Error{"no dump"}; }},
      {"sandbox image", "pause:3: broke", [](Machine& m) { m.sandbox_image_found = Error{"broke"}; }},
      {"ports", "root", [](Machine& m) { m.root = false; }},
      {"manifests", "no right", [](Machine& m) { m.unread_manifests = 1; }},
      {"plugins", "podloop", [](Machine& m) { m.agent = Error{"", Code::kNotFound}; }},
      {"kernel", "kernel.panic",
       [](Machine& m) {
         m.settings.cluster.kubeconfig = "/k";
         m.tunables.erase("kernel.panic");
       }},
      {"", "", [](Machine& m) { m.tunables.clear(); }},  // A lone machine's kernel is its owner's affair.
  };
  for (const Row& row : rows) {
    INFO(row.says);
    Machine machine = HealthyMachine();
    row.spoil(machine);
    std::vector<std::string> skipped;
    for (const Check& check : Diagnose(machine)) {
      if (check.result != Check::Result::kSkipped) continue;
      skipped.push_back(check.name);
      CHECK_THAT(check.finding, Contains(row.says));
    }
    CHECK(Join(skipped, ",") == row.skipped);
  }
}

TEST_CASE("doctor says what the lean settings would save") {
  const auto finding = [](const char* runtime, const char* version, size_t pods) {
    Machine machine = HealthyMachine();
    machine.runtime = cri::Version{runtime, version};
    machine.running_pods = pods;
    const std::vector<Check> checks = Diagnose(machine);
    const auto check = std::ranges::find(checks, "lean settings", &Check::name);
    return check != checks.end() ? check->finding : "";
  };
  CHECK_THAT(finding("containerd", "1.6.20~ds1", 110), Contains("277 MiB for these 110 pods"));
  CHECK_THAT(finding("containerd", "1.7.24", 16), Contains("63 MiB for these 16 pods"));
  CHECK_THAT(finding("containerd", "v2.1.9", 1), Contains("4.7 MiB a pod"));
  CHECK(finding("cri-o", "1.34", 110).empty());
}

TEST_CASE("podloop-kubeadm writes the tunables that doctor looks for") {
  const std::string script = *ReadFile("packaging/kubeadm/podloop-kubeadm");
  for (const auto& [name, value] : kKubeletTunables)
    CHECK_THAT(script, Contains(fmt::format("\n{} = {}", name, value)));
}

TEST_CASE("containerd's configuration file and sandbox image are found") {
  const auto file_in = [](std::string words) {
    std::ranges::replace(words, ' ', '\0');
    return ConfigFileIn(words);
  };
  CHECK(file_in("containerd --log-level debug ").empty());
  CHECK(file_in("containerd --config ").empty());
  for (const char* flag : {"-c ", "-c=", "--config ", "--config=", "-config "}) {
    CHECK(file_in(fmt::format("containerd {}/a=b.toml -l info ", flag)) == "/a=b.toml");
  }
  const std::string pinned = "  [plugins.'io.containerd.cri.v1.images'.pinned_images]\n    sandbox = 'pause:3.10'\n";
  CHECK(SandboxImageIn(pinned + "[other]\nsandbox = 'no'\nsandboxer = 'shim'\n") == "pause:3.10");
  CHECK(SandboxImageIn(pinned + "[old]\nsandbox_image = \"own:1\"\n") == "own:1");
  CHECK(SandboxImageIn("[other]\nsandbox = 'no'\nsandbox_image = ''\n").empty());
}

}  // namespace
}  // namespace podloop::ctl
