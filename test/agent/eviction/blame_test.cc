#include "agent/eviction/blame.h"

#include <catch2/catch.hpp>

#include "test/fakenode/fakes.h"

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
