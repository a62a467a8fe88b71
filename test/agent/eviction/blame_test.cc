#include "agent/eviction/blame.h"

#include "agent/stats/host_writes.h"
#include "test/fakenode/fakes.h"
#include "test/support/catch.h"

namespace podloop {
namespace {

// In MiB.
struct Use {
  const char* pod;
  int64_t before;
  int64_t now;
  int64_t request = 0;
  int64_t cache = 0;
};

}  // namespace

TEST_CASE("the blame for a shortage goes to the pod that has caused it") {
  struct Row {
    const char* why;
    std::optional<int64_t> available_before;
    std::vector<Use> uses;
    std::string culprit;
  };
  // Of 1,000 MiB, 50 are left, against a threshold of 100.
  const Row row = GENERATE(values<Row>({
      {"it grew", 400, {{"large", 500, 500}, {"hog", 0, 350}}, "hog"},
      {"the host grew", 400, {{"large", 500, 520}}, ""},
      {"several grew", 400, {{"a", 0, 100}, {"b", 0, 130}, {"c", 0, 120}}, "b"},
      {"one kept to its request", 400, {{"large", 500, 500}, {"modest", 0, 350, 400}}, "large"},
      {"and no other is large", 400, {{"small", 50, 50}, {"modest", 0, 350, 400}}, "modest"},
      {"a system pod grew", 400, {{"large", 500, 510}, {"system", 0, 340}}, ""},
      {"one holds nearly all", 120, {{"hog", 800, 800}, {"small", 0, 70}}, "hog"},
      {"it only reads files", 400, {{"reader", 10, 360, 0, 340}}, ""},
      {"the last straw is noise", 53, {{"small", 50, 53}}, ""},
      {"found so at start-up, with nearly all in one pod",
       std::nullopt,
       {{"large", 0, 800}, {"small", 0, 50}},
       "large"},
      {"found so, with much outside", std::nullopt, {{"large", 0, 600}}, ""},
      {"it was there, but not yet known", 400, {{"late", -1, 500}}, ""},
  }));
  INFO(row.why);
  constexpr int64_t kMi = 1 << 20;
  const WallTime then(1000h);
  Baseline baseline{.available = row.available_before.value_or(0) * kMi, .at = then};
  std::vector<Consumer> consumers;
  for (const Use& use : row.uses) {
    const bool system = use.pod == std::string_view("system");
    const PodPtr pod = ClusterPod(use.pod, fmt::format("resources: {{requests: {{memory: {}Mi}}}}", use.request),
                                  system ? "priorityClassName: system-cluster-critical" : "", Source::kFile);
    consumers.push_back({pod, use.now * kMi, use.cache * kMi, use.before == 0 ? then + 1s : then - 1h});
    if (use.before > 0) baseline.usage[pod->uid] = use.before * kMi;
  }
  const Reading reading{"memory.available", Scarce::kMemory, {50 * kMi, 1000 * kMi}, 100 * kMi};
  const Consumer* culprit = FindCulprit(reading, row.available_before ? &baseline : nullptr, consumers, then + 1min);
  CHECK((culprit != nullptr ? culprit->pod->name : "") == row.culprit);
}

TEST_CASE("a pod is to blame for what it has added to a host path") {
  struct Row {
    const char* why;
    std::optional<HostUse> before;
    HostUse now;
    bool is_new;
    bool blamed;
  };
  constexpr int64_t kMi = 1 << 20;
  const Row row = GENERATE(values<Row>({
      {"it filled it", HostUse{100, 50}, {450, 400}, false, true},
      {"it rewrites its files while the machine fills the disk", HostUse{500, 50}, {500, 9000}, false, false},
      {"somebody else fills it", HostUse{100, 50}, {450, 55}, false, false},
      {"it restarted, and filled it", HostUse{100, 9000}, {450, 350}, false, true},
      {"it is new, and found it full", std::nullopt, {500, 5}, true, false},
      {"it is new, and filled it", std::nullopt, {350, 350}, true, true},
      {"it is new, and rewrites what it found", std::nullopt, {5000, 300}, true, false},
      {"it is busy, and somebody else fills it", HostUse{100, 50}, {450, 9000}, false, false},
      {"it was not measured before", std::nullopt, {500, 9000}, false, false},
  }));
  INFO(row.why);
  const WallTime then(1000h);
  const PodPtr pod = ClusterPod("db", "", "", Source::kFile);
  Baseline baseline{.available = 400 * kMi, .at = then, .usage = {{pod->uid, 0}}};
  if (row.before) baseline.on_host[pod->uid] = {row.before->held * kMi, row.before->written * kMi};
  const std::vector<Consumer> consumers{{.pod = pod,
                                         .usage = 0,
                                         .started_at = row.is_new ? then + 1s : then - 1h,
                                         .on_host = HostUse{row.now.held * kMi, row.now.written * kMi}}};
  const Reading reading{"nodefs.available", Scarce::kDisk, {50 * kMi, 1000 * kMi}, 100 * kMi};
  CHECK((FindCulprit(reading, &baseline, consumers, then + 1min) != nullptr) == row.blamed);
}

TEST_CASE("a pod that began before the clock was set back is not blamed for all that it ever wrote") {
  const WallTime then(1000h);
  const Consumer consumer{
      .pod = ClusterPod("db", "", "", Source::kFile), .started_at = then + 1h, .on_host = HostUse{900, 900}};
  CHECK(AddedOnHost(consumer, {.at = then}, then + 1min) == 0);
  CHECK(AddedOnHost(consumer, {.at = then}, then + 2h) == 900);
}

TEST_CASE("only the host paths that a pod writes, and that are not the node's own, are measured") {
  const PodPtr pod =
      ClusterPod("db", R"(volumeMounts: [{name: data, mountPath: /a}, {name: data, mountPath: /b, subPath: wal},
      {name: logs, mountPath: /c}, {name: logs, mountPath: /d, subPath: db}, {name: etc, mountPath: /e, readOnly: true}])",
                 "volumes: [{name: data, hostPath: {path: /srv/db/}}, {name: logs, hostPath: {path: /var/log}}, {name: "
                 "etc, hostPath: {path: /etc}}]");
  CHECK(WritableHostPaths(*pod, PathSettings()) == std::vector<std::string>{"/srv/db", "/var/log/db"});
}

TEST_CASE("no static pod pays for a shortage that is only page cache") {
  CHECK(IsWorthJudging(nullptr, {"memory.available", Scarce::kMemory, {50, 1000, 100}, 100}));
  CHECK_FALSE(IsWorthJudging(nullptr, {"memory.available", Scarce::kMemory, {50, 1000, 300}, 100}));
}

TEST_CASE("levels are read more often as memory or disk runs low") {
  const auto pause = [](Scarce scarce, int64_t mebibytes) {
    return PauseAfter({{"signal", scarce, {(mebibytes + 1) << 20, int64_t{1} << 40}, 1 << 20}});
  };
  CHECK(pause(Scarce::kMemory, 5000) == 10s);
  CHECK(pause(Scarce::kMemory, 500) == 5s);
  CHECK(pause(Scarce::kDisk, 1) == 2s);
  CHECK(pause(Scarce::kDisk, -1) == 10s);
  CHECK(pause(Scarce::kPids, 0) == 10s);
}

}  // namespace podloop
