#include "agent/stats/survey.h"

#include <fmt/core.h>

#include "agent/stats/cadvisor_format.h"
#include "agent/stats/resource_format.h"
#include "agent/stats/summary_format.h"
#include "base/text.h"
#include "test/fakenode/fakes.h"
#include "test/fakenode/whole_page.h"
#include "test/support/catch.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

constexpr std::string_view kPressure =
    "some avg10=1.50 avg60=0.25 avg300=0.00 total=2500000\nfull avg10=0.50 avg60=0.00 avg300=0.00 total=500000\n";

std::string NetDev(std::string_view name, int received_bytes) {
  return fmt::format(
      "Inter-|   Receive |  Transmit\n face |bytes packets|bytes packets\n"
      "    lo: 9 9 0 0 0 0 0 0 9 9 0 0 0 0 0 0\nveth12: 9 9 0 0 0 0 0 0 9 9 0 0 0 0 0 0\n"
      "  {}:{} 2 3 4 0 0 0 0 5 6 7 8 0 0 0 0\n",
      name, received_bytes);
}

// A stand-in for /sys and /proc, whose cgroups all say the same in either version's words.
struct StandInMachine {
  StandInMachine(bool v2, CgroupDriver driver) : v2(v2), settings{.driver = driver} {
    if (v2) folder.Write("cgroup/cgroup.controllers", "cpu memory");
    folder.Write("proc/stat", "cpu 1\nbtime 1000\n");
    folder.Write("proc/meminfo", "SwapTotal: 8 kB\nSwapFree: 6 kB\n");
    folder.Write("proc/pressure/io", kPressure);
    folder.Write("proc/self/cgroup", "4:memory:/agent\n0::/agent\n");
    folder.Write("proc/self/net/dev", NetDev("enp1s0", 77));
    folder.Write("proc/self/net/route", "Iface Destination\nenp1s0 00000000 0100000A 0003 0 0 0 00000000 0 0 0\n");
    folder.Write("proc/41/net/dev", NetDev("eth0", 1));
    folder.Write("sys/dev/block/8:0/uevent", "MAJOR=8\nDEVNAME=sda\n");
    AddCgroup("");
    AddCgroup("/agent");
  }

  void AddCgroup(const std::string& cgroup, std::string_view processes = "") {
    using Files = std::vector<std::pair<std::string_view, std::string_view>>;
    const Files of_v2{{"cpu.stat",
                       "usage_usec 3000000\nuser_usec 2000000\nsystem_usec 1000000\nnr_periods 10\n"
                       "nr_throttled 4\nthrottled_usec 500000\n"},
                      {"cpu.max", "20000 100000\n"},
                      {"cpu.weight", "1\n"},
                      {"cpu.pressure", kPressure},
                      {"memory.stat", "anon_thp 1\nanon 100\ninactive_file 200\nfile 600\npgfault 5\npgmajfault 1\n"},
                      {"memory.current", "700\n"},
                      {"memory.max", "4096\n"},
                      {"memory.swap.current", "30\n"},
                      {"memory.swap.max", "1024\n"},
                      {"memory.events", "oom 9\noom_kill 2\n"},
                      {"pids.current", "6\n"},
                      {"pids.max", "max\n"},
                      {"io.stat", "7:0 \n8:0 rbytes=512 wbytes=1024 rios=1 wios=2 dbytes=0 dios=0\n"},
                      {"cgroup.procs", processes}};
    const Files of_v1{{"cpuacct.usage", "3000000000\n"},
                      {"cpuacct.stat", "user 200\nsystem 100\n"},
                      {"cpu.stat", "nr_periods 10\nnr_throttled 4\nthrottled_time 500000000\n"},
                      {"cpu.cfs_quota_us", "20000\n"},
                      {"cpu.cfs_period_us", "100000\n"},
                      {"cpu.shares", "2\n"},
                      {"memory.stat",
                       "rss 1\ntotal_cache 600\ntotal_rss_huge 1\ntotal_rss 100\ntotal_swap 30\n"
                       "total_inactive_file 200\ntotal_pgfault 5\ntotal_pgmajfault 1\n"},
                      {"memory.usage_in_bytes", "700\n"},
                      {"memory.limit_in_bytes", "4096\n"},
                      {"memory.memsw.limit_in_bytes", "5120\n"},
                      {"memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n"},
                      {"pids.current", "6\n"},
                      {"pids.max", "max\n"},
                      {"blkio.throttle.io_serviced_recursive", "7:0 Read 0\n8:0 Read 1\n8:0 Write 2\nTotal 3\n"},
                      {"blkio.throttle.io_service_bytes_recursive", "8:0 Read 512\n8:0 Write 1024\n8:0 Total 1536\n"},
                      {"cgroup.procs", processes}};
    for (const auto& [name, text] : v2 ? of_v2 : of_v1) {
      const std::string_view controller = name == "cgroup.procs" ? "cpuacct" : name.substr(0, name.find('.'));
      folder.Write(fmt::format("cgroup{}{}{}/{}", v2 ? "" : "/", v2 ? "" : controller, cgroup, name), text);
    }
  }
  CgroupTree Tree() const { return CgroupTree(settings, folder / "cgroup"); }
  Survey Take(const PodPtr& pod, Detail detail = Detail::kAll) const {
    return TakeSurvey(Tree(), {{pod, WallTime(5s), "box", {{"app", "abc", "odd\"image", WallTime(7s)}}}}, detail,
                      folder.path());
  }

  bool v2;
  CgroupSettings settings;
  TempFolder folder;
  NodeFacts node{
      .name = "node",
      .boot_id = "b",
      .capacity = {{"cpu", Quantity::Of(4)}, {"memory", Quantity::Of(10'000)}, {"hugepages-2Mi", Quantity::Of(2000)}}};
};

TEST_CASE("cAdvisor's series mean the same under each cgroup version, driver and runtime") {
  struct Row {
    CgroupDriver driver;
    const char *sandbox, *container, *decoy;
  };
  const bool v2 = GENERATE(false, true);
  const Row row = GENERATE(values<Row>({
      {CgroupDriver::kCgroupfs, "/box", "/abc", "/abcd"},
      {CgroupDriver::kCgroupfs, "", "/crio-abc", "/crio-conmon-abc"},
      {CgroupDriver::kSystemd, "/cri-containerd-box.scope", "/cri-containerd-abc.scope", "/other.scope"},
      {CgroupDriver::kSystemd, "", "/crio-abc.scope", "/crio-conmon-abc.scope"},
  }));
  CAPTURE(v2, row.container);
  StandInMachine machine(v2, row.driver);
  const std::string parent = machine.Tree().OfPod(PodUid("web"), Qos::kBestEffort);
  machine.AddCgroup(parent);
  if (*row.sandbox != '\0') machine.AddCgroup(parent + row.sandbox, "41\n");
  machine.AddCgroup(parent + row.container, *row.sandbox != '\0' ? "50\n51\n" : "41\n51\n");
  machine.AddCgroup(parent + row.decoy, "60\n");

  const std::string text = WholePage(EncodeCadvisorMetrics(machine.node, machine.Take(ClusterPod("web"))));
  const std::string app =
      fmt::format(R"({{container="app",id="{}{}",image="odd\"image",name="abc",namespace="default",pod="web")", parent,
                  row.container);
  const std::pair<const char*, const char*> samples[] = {{"cpu_usage_seconds_total", R"(,cpu="total"} 3)"},
                                                         {"cpu_user_seconds_total", "} 2"},
                                                         {"cpu_cfs_periods_total", "} 10"},
                                                         {"cpu_cfs_throttled_periods_total", "} 4"},
                                                         {"cpu_cfs_throttled_seconds_total", "} 0.5"},
                                                         {"memory_usage_bytes", "} 700"},
                                                         {"memory_working_set_bytes", "} 500"},
                                                         {"memory_rss", "} 100"},
                                                         {"memory_cache", "} 600"},
                                                         {"memory_swap", "} 30"},
                                                         {"oom_events_total", "} 2"},
                                                         {"fs_reads_total", R"(,device="/dev/sda"} 1)"},
                                                         {"fs_writes_bytes_total", R"(,device="/dev/sda"} 1024)"},
                                                         {"processes", "} 2"},
                                                         {"threads", "} 6"},
                                                         {"threads_max", "} 0"},
                                                         {"spec_cpu_quota", "} 20000"},
                                                         {"spec_cpu_period", "} 100000"},
                                                         {"spec_cpu_shares", "} 2"},
                                                         {"spec_memory_limit_bytes", "} 4096"},
                                                         {"spec_memory_swap_limit_bytes", "} 1024"},
                                                         {"start_time_seconds", "} 7"}};
  for (const auto& [name, rest] : samples)
    CHECK_THAT(text, Contains(fmt::format("\ncontainer_{}{}{}\n", name, app, rest)));
  CHECK((text.find("container_pressure_cpu_waiting_seconds_total" + app + "} 2.5\n") != std::string::npos) == v2);
  CHECK_THAT(text,
             Contains(fmt::format(
                 R"(container_memory_rss{{container="",id="{}",image="",name="",namespace="default",pod="web"}} 100)",
                 parent)));
  CHECK_THAT(text, Contains(R"(container_memory_swap{container="",id="/",image="",name="",namespace="",pod=""} 2048)"));
  CHECK_THAT(text, Contains("machine_cpu_cores{boot_id=\"b\"} 4\n") && !Contains("7:0") && !Contains("conmon"));

  std::vector<std::string_view> traffic;
  std::string_view family;
  for (const std::string_view line : Split(Trim(text), '\n')) {
    if (line.starts_with("# HELP")) family = Words(line)[2];
    if (!line.starts_with('#')) REQUIRE(line.substr(0, line.find_first_of("{ ")) == family);
    if (line.starts_with("container_network_receive_bytes_total")) traffic.push_back(line.substr(line.find("name=")));
  }
  CHECK(traffic == std::vector<std::string_view>{R"(name="",namespace="",pod="",interface="enp1s0"} 77)",
                                                 R"(name="box",namespace="default",pod="web",interface="eth0"} 1)"});
}

TEST_CASE("a survey copes with what is missing") {
  StandInMachine machine(/*v2=*/true, CgroupDriver::kCgroupfs);
  SECTION("a pod whose cgroups have gone has no figures") {
    const std::string text = WholePage(EncodeCadvisorMetrics(machine.node, machine.Take(ClusterPod("web"))));
    CHECK_THAT(text, !Contains("web") && Contains("\ncontainer_scrape_error 0\n"));
  }
  SECTION("no cgroups at all") {
    CHECK_THAT(WholePage(EncodeCadvisorMetrics(machine.node, {})), Contains("\ncontainer_scrape_error 1\n"));
  }
  SECTION("without cgroups for pods, containers are found in the runtime's own place") {
    machine.settings.per_qos = false;
    machine.AddCgroup("/k8s.io/abc");
    machine.folder.Write("cgroup/k8s.io/abc/container/cgroup.procs", "41\n");
    const Survey survey = machine.Take(ClusterPod("web"));
    CHECK_FALSE(survey.pods.at(0).cgroup);
    CHECK(survey.pods[0].containers[0].cgroup.value().path == "/k8s.io/abc");
    CHECK(survey.pods[0].network == std::vector<InterfaceTraffic>{{"eth0", {1, 2, 3, 4}, {5, 6, 7, 8}}});
  }
  SECTION("a host-network pod has the node's interfaces") {
    const Survey survey = machine.Take(ClusterPod("web", "", "hostNetwork: true"));
    CHECK(survey.NetworkOf(survey.pods.at(0)).at(0).name == "enp1s0");
  }
}

TEST_CASE("the summary and the resource metrics add what the kernel says to what the runtime says") {
  StandInMachine machine(/*v2=*/true, CgroupDriver::kCgroupfs);
  machine.AddCgroup("/kubepods/besteffort/podweb");
  machine.AddCgroup("/kubepods/besteffort/podweb/abc", "41\n42\n");
  const PodPtr pod = ClusterPod("web");
  Readings readings{.usage = {.usage = {.working_set_bytes = 500},
                              .pods = {{.pod = pod, .containers = {{.name = "app", .id = ContainerId("abc")}}}},
                              .system = {{.name = "kubelet"}}},
                    .survey = machine.Take(pod)};
  CHECK_THAT(EncodeResourceMetrics(readings),
             Contains("\nnode_swap_usage_bytes 2048\n") &&
                 Contains(R"(container_swap_limit_bytes{container="app",namespace="default",pod="web"} 1024)"));
  CHECK_THAT(WholePage(EncodeStatsSummary(machine.node, readings)), Contains("swap") && !Contains("network"));

  StorageReadings& storage = readings.storage.emplace();
  storage.levels.imagefs = {.bytes = {1, 10}};
  storage.levels.containerfs = {.bytes = {2, 20}};
  storage.pods[pod->uid].written = {{.volume = "token", .bytes = {{9, 4, 5}}}};
  const json::value parsed = *ParseJson(WholePage(EncodeStatsSummary(machine.node, readings)));
  const JsonView node = JsonView(parsed)["node"];
  CHECK(node["memory"]["availableBytes"].Int() == 7500);
  CHECK(node["swap"]["swapAvailableBytes"].Int() == 6144);
  CHECK(node["io"]["psi"]["full"]["total"].Int() == 500'000);
  CHECK(node["network"]["name"].Text() == "enp1s0");
  CHECK(node["runtime"]["containerFs"]["capacityBytes"].Int() == 20);
  CHECK(JsonView(node["systemContainers"].Items().at(0))["memory"]["pageFaults"].Int() == 5);
  const JsonView web(JsonView(parsed)["pods"].Items().at(0));
  CHECK(web["network"]["txBytes"].Int() == 5);
  CHECK(web["process_stats"]["process_count"].Int() == 2);
  CHECK(JsonView(web["volume"].Items().at(0))["usedBytes"].Int() == 4);
  const JsonView app(web["containers"].Items().at(0));
  CHECK(app["swap"]["swapAvailableBytes"].Int() == 994);
  CHECK(app["cpu"]["psi"]["some"]["avg10"].Value() == 1.5);
  CHECK(app["rootfs"]["capacityBytes"].Int() == 20);
}

}  // namespace
}  // namespace podloop
