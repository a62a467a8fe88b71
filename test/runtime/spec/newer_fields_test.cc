#include <csignal>

#include "api/signals.h"
#include "runtime/abilities.h"
#include "runtime/spec/container_config.h"
#include "runtime/spec/env_file.h"
#include "runtime/spec/hosts_file.h"
#include "runtime/spec/resources.h"
#include "test/support/pods/fixtures.h"

namespace podloop {

TEST_CASE("an env file is read as far as its key") {
  const auto [text, want] = GENERATE(table<std::string, std::string>({
      {"A='1'\nK='v'\nK='second'\nrubbish", "v"},
      {"\xEF\xBB\xBF  # note\r\n\r\n\tK='a \"b\" $c \\' # why\r\n", "a \"b\" $c \\"},
      {"A='one\nK='\nK='two\nlines'", "two\nlines"},
      {"K= 'v'\nK='w'", ""},
      {"K=", ""},
      {"KK='v'", ""},
      {"A=it's\nK=a=b c\r\n", "a=b c"},
      {"K=\"v\"", "\"v\""},
      {"A='1'\nK ='hush'", "line 2 has a blank before '='"},
      {"K ='hush'", "line 1 has a blank before '='"},
      {"K='hush", "line 1 has a quote that is never closed"},
      {"K='hu'sh'", "line 1 has text after its closing quote"},
      {"hush\nK='v'", "line 1 is not of the form NAME='value'"},
  }));
  INFO(text);
  const Result<std::string> value = FindInEnvFile(text, "K");
  CHECK((value ? *value : value.error().message) == want);
}

TEST_CASE("hostnameOverride is the whole host name") {
  const PodPtr pod = PodWith("", "hostname: a, subdomain: b, hostnameOverride: till.shop.example");
  CHECK(*KernelHostname(*pod, "cluster.local") == "till.shop.example");
  CHECK_THAT(HostsText(*pod, {"10.88.0.2"}, "cluster.local", ""), EndsWith("\n10.88.0.2\ttill.shop.example\n"));
}

TEST_CASE("stop signals have the kernel's numbers and CRI's") {
  const auto [name, number, cri_number] = GENERATE(table<std::string, int, int>({{"SIGABRT", SIGABRT, 1},
                                                                                 {"SIGTERM", SIGTERM, 23},
                                                                                 {"SIGXFSZ", SIGXFSZ, 34},
                                                                                 {"SIGRTMIN", 34, 35},
                                                                                 {"SIGRTMIN+15", 49, 50},
                                                                                 {"SIGRTMAX-14", 50, 51},
                                                                                 {"SIGRTMAX", 64, 65},
                                                                                 {"SIGRTMIN+16", 0, 0},
                                                                                 {"TERM", 0, 0}}));
  const StopSignal signal = FindStopSignal(name).value_or(StopSignal{});
  CHECK(std::pair(signal.number, signal.cri_number) == std::pair(number, cri_number));
}

TEST_CASE("an image volume is left to the runtime, read-only, with its sub-path") {
  const PodPtr pod = PodWith("volumeMounts: [{name: v, mountPath: /v, subPath: bin}]",
                             "volumes: [{name: v, image: {reference: model}}]");
  CHECK(std::get<ImageVolume>(pod->spec.volumes[0].source).pull_policy == PullPolicy::kAlways);
  const auto plan =
      PlanContainer(*pod, pod->spec.containers[0], {.volume_images = {{"v", "sha256:1"}}}, {}, SmallNode(), {});
  REQUIRE(plan);
  CHECK(plan->sub_paths.empty());
  CHECK(plan->config.mounts.at(0) == cri::Mount{.container_path = "/v",
                                                .read_only = true,
                                                .image_id = "sha256:1",
                                                .user_image = "model",
                                                .image_sub_path = "bin"});
}

TEST_CASE("a runtime that would ignore a field does not get the pod") {
  const PodPtr mounts =
      PodWith("volumeMounts: [{name: v, mountPath: /v}]", "volumes: [{name: v, image: {reference: a}}]");
  const auto [name, version, able] =
      GENERATE(table<std::string, std::string, bool>({{"containerd", "1.7.24~ds1", false},
                                                      {"containerd", "v2.0.5", false},
                                                      {"containerd", "v2.1.0-rc.1", true},
                                                      {"cri-o", "1.33.0", true}}));
  RuntimeHealth runtime{.version = {name, version}, .status = {.handlers = {{"", true, false}, {"crun", true, true}}}};
  CHECK(static_cast<bool>(cri::CheckAbilities(*mounts, runtime, "")) == able);
  const PodPtr remapped = PodWith("", "hostUsers: false");
  CHECK_THAT(cri::CheckAbilities(*remapped, runtime, "").error().message, EndsWith("(spec.hostUsers)"));
  CHECK(cri::CheckAbilities(*remapped, runtime, "crun"));
}

TEST_CASE("LimitedSwap gives a Burstable container its share, and any other none") {
  const auto [resources, source, want] = GENERATE(table<std::string, Source, std::string>({
      {"requests: {memory: 100Mi}", Source::kApi, "200"},
      {"requests: {memory: 100Mi}", Source::kFile, "0"},
      {"limits: {memory: 100Mi}", Source::kApi, "0"},
      {"requests: {cpu: 1}", Source::kApi, "0"},
      {"", Source::kApi, "0"},
  }));
  Pod pod = *PodWith("resources: {" + resources + "}");
  pod.source = source;
  const HostFacts host{.cgroup_v2 = true, .swap_controller = true, .swap_for_pods = 2000};
  CHECK(ContainerResources(pod, pod.spec.containers[0], SmallNode(), host).unified.at("memory.swap.max") == want);
}

TEST_CASE("memory QoS throttles between request and limit, and protects the request") {
  const PodPtr pod = PodWith("resources: {requests: {memory: 100Mi}, limits: {memory: 200Mi}}");
  const auto unified = [&](CgroupSettings settings) {
    return ContainerResources(*pod, pod->spec.containers[0], SmallNode(),
                              {.cgroups = std::move(settings), .cgroup_v2 = true})
        .unified;
  };
  CHECK(unified({.single_process_oom_kill = true}).empty());
  CHECK(
      unified({.single_process_oom_kill = true, .memory_throttling_factor = 0.5, .tiered_memory_reservation = true}) ==
      StringMap{{"memory.high", std::to_string(150 << 20)}, {"memory.low", std::to_string(100 << 20)}});
}

TEST_CASE("memory QoS lifts the throttle from a container that requests its limit") {
  const PodPtr pod = PodWith("resources: {requests: {memory: 400Mi}, limits: {memory: 400Mi}}");
  const HostFacts host{.cgroups = {.memory_throttling_factor = 0.5}, .cgroup_v2 = true};
  CHECK(ContainerResources(*pod, pod->spec.containers[0], SmallNode(), host).unified.at("memory.high") == "max");
}

TEST_CASE("a pod's cgroup is held to its huge pages, and a volume has the size that the pod asks for") {
  const auto page_bytes = [](const PodPtr& pod) {
    return HugePageBytes(pod->spec, std::get<EmptyDirVolume>(pod->spec.volumes[0].source));
  };
  const auto with = [](std::string_view limits, std::string_view medium) {
    return PodWith(fmt::format("resources: {{limits: {{cpu: 1, {}}}}}", limits),
                   fmt::format("volumes: [{{name: v, emptyDir: {{medium: {}}}}}]", medium));
  };
  CHECK(PodCgroupLimits(*with("hugepages-2Mi: 4Mi", "HugePages"), {}).huge_pages ==
        std::map<std::string, int64_t>{{"2MB", 4 << 20}});
  CHECK(*page_bytes(with("hugepages-2Mi: 4Mi", "HugePages")) == 2 << 20);
  CHECK(*page_bytes(with("hugepages-2Mi: 4Mi, hugepages-1Gi: 1Gi", "HugePages-1Gi")) == 1 << 30);
  CHECK_THAT(page_bytes(with("hugepages-2Mi: 4Mi, hugepages-1Gi: 1Gi", "HugePages")).error().message,
             Contains("several"));
  CHECK_FALSE(page_bytes(with("hugepages-2Mi: 4Mi", "HugePages-1Gi")));
}

TEST_CASE("a container with CPUs of its own has no quota, and neither has its pod") {
  const PodPtr pod = PodWith("resources: {limits: {cpu: 2, memory: 1Mi}}");
  const HostFacts host{.static_cpu_policy = true};
  CHECK(ContainerResources(*pod, pod->spec.containers[0], SmallNode(), host).cpu_quota == -1);
  CHECK(PodCgroupLimits(*pod, host).cpu_quota == 0);
  CHECK(PodCgroupLimits(*pod, {}).cpu_quota == 200'000);
}

}  // namespace podloop
