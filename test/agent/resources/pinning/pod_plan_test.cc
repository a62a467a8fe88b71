#include "agent/resources/pinning/pod_plan.h"

#include "api/reason.h"
#include "test/agent/resources/pinning/machines.h"

namespace podloop::pinning {
namespace {

std::string Apps(std::initializer_list<std::string> containers) {
  return fmt::format("containers: [{}]", fmt::join(containers, ", "));
}
std::string Inits(std::initializer_list<std::string> containers) {
  return fmt::format("initContainers: [{}], ", fmt::join(containers, ", "));
}

// Such as "app=1-2@0", with the memory's nodes after the @; or the reason of a refusal.
std::string Outcome(const Result<PodPlan>& plan) {
  if (!plan) return std::string(Name(plan.error().reason));
  std::vector<std::string> parts;
  parts.reserve(plan->shares.size());
  for (const Share& share : plan->shares) {
    parts.push_back(fmt::format("{}={}{}{}", share.container, FormatIdList(share.cpus),
                                share.memory_nodes.empty() ? "" : "@", FormatIdList(share.memory_nodes)));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

TEST_CASE("a pod's CPUs follow the policies") {
  using enum TopologyPolicy;
  struct Row {
    const char* why;
    PinningSettings options;
    const char* taken;
    std::string spec;
    const char* want;
  };
  const std::string sidecar = Sized("side", "1", "1Gi", "restartPolicy: Always");
  const char* const scattered = "1-2,4-6,8-10,12-14";
  const Row row = GENERATE_COPY(values<Row>({
      {"only whole CPUs", {}, "", Apps({Sized("a", "1500m"), Sized("b", "2")}), "b=1-2"},
      {"only Guaranteed pods", {}, "", Apps({Sized("a", "1"), "{name: b, image: i}"}), ""},
      {"an init container's are reused",
       {},
       "",
       Inits({Sized("i", "3")}) + Apps({Sized("a", "1"), Sized("b", "1")}),
       "i=1-3 a=1 b=2"},
      {"a sidecar's are not",
       {},
       "",
       Inits({Sized("i", "1"), sidecar, Sized("j", "1")}) + Apps({Sized("a", "2")}),
       "i=1 side=1 j=2 a=2-3"},
      {"too few", {}, "2-15", Apps({Sized("a", "2")}), "UnexpectedAdmissionError"},
      {"no policy splits", {}, "", Apps({Sized("a", "2"), Sized("b", "2")}), "a=1-2 b=3-4"},
      {"best-effort aligns",
       {.topology_policy = kBestEffort},
       "",
       Apps({Sized("a", "2"), Sized("b", "2")}),
       "a=1-2 b=4-5"},
      {"the pod as one",
       {.topology_policy = kRestricted, .pod_scope = true},
       "",
       Apps({Sized("a", "2"), Sized("b", "2")}),
       "a=4-5 b=6-7"},
      {"its peak counts",
       {.topology_policy = kSingleNumaNode, .pod_scope = true},
       "",
       Inits({Sized("i", "3")}) + Apps({Sized("a", "3")}),
       "i=1-3 a=1-3"},
      {"best-effort admits", {.topology_policy = kBestEffort}, scattered, Apps({Sized("a", "2")}), "a=3,7"},
      {"restricted does not",
       {.topology_policy = kRestricted},
       scattered,
       Apps({Sized("a", "2")}),
       "TopologyAffinityError"},
      {"restricted allows what is needed", {.topology_policy = kRestricted}, "", Apps({Sized("a", "6")}), "a=1-2,4-7"},
      {"single-numa-node does not",
       {.topology_policy = kSingleNumaNode},
       "",
       Apps({Sized("a", "6")}),
       "TopologyAffinityError"},
      {"nor for a pod",
       {.topology_policy = kSingleNumaNode, .pod_scope = true},
       "",
       Apps({Sized("a", "3"), Sized("b", "3")}),
       "TopologyAffinityError"},
  }));
  INFO(row.why);
  const SharesByPod held{{PodUid("other"), {{.container = "app", .cpus = Ids(row.taken)}}}};
  const Stock stock = StockOf(TopologyOf(kFourNodes), row.options);
  CHECK(Outcome(PlanPod(stock, held, *SpecPod("p", row.spec), Occasion::kNewSandbox)) == row.want);
}

TEST_CASE("full-pcpus-only gives whole cores or nothing, except to a pod that runs") {
  const Stock stock = StockOf(TopologyOf(kTwoSockets), {.reserved_cpus = {0, 1}, .full_cores_only = true});
  const auto plan = [&](const char* cpus, Occasion occasion = Occasion::kNewSandbox) {
    return PlanPod(stock, {}, *SpecPod("p", Apps({Sized("a", cpus)})), occasion);
  };
  CHECK(Outcome(plan("2")) == "a=2,10");
  CHECK(Outcome(plan("3")) == "SMTAlignmentError");
  CHECK(plan("3").Is(Code::kInvalid));
  CHECK(Outcome(plan("14")) == "SMTAlignmentError");
  CHECK(Outcome(plan("3", Occasion::kLiveSandbox)) == "a=2,8,10");
}

TEST_CASE("memory goes to the fewest nodes, and nodes used together serve only together") {
  const Stock stock = StockOf(TopologyOf(kFourNodes), {}, /*pins_memory=*/true, /*pins_cpus=*/false);
  SharesByPod held;
  const auto place = [&](const std::string& spec) {
    const PodPtr pod = SpecPod(fmt::format("p{}", held.size()), spec);
    const Result<PodPlan> plan = PlanPod(stock, held, *pod, Occasion::kNewSandbox);
    if (plan) held[pod->uid] = plan->shares;
    return Outcome(plan);
  };
  CHECK(place(Inits({Sized("i", "1", "6Gi")}) + Apps({Sized("a", "1", "4Gi"), Sized("b", "1", "3Gi")})) ==
        "i=@0 a=@0 b=@0");
  CHECK(place(Apps({Sized("a", "1", "12Gi")})) == "a=@1-2");
  CHECK(place(Apps({Sized("a", "1", "1Gi"), Sized("b", "1", "7Gi")})) == "a=@0 b=@3");
  CHECK(place(Apps({Sized("a", "1", "3Gi")})) == "a=@1-2");
  CHECK(place(Apps({Sized("a", "1", "2Gi")})) == "UnexpectedAdmissionError");
  CHECK(place(Apps({Sized("a", "1", "1Mi, hugepages-2Mi: 2Gi")})) == "a=@1-2");
  CHECK(place(Apps({Sized("a", "1", "1Mi, hugepages-2Mi: 1Gi")})) == "a=@3");
}

TEST_CASE("CPUs, memory and devices meet on one node") {
  const Stock stock = StockOf(TopologyOf(kFourNodes), {.topology_policy = TopologyPolicy::kSingleNumaNode}, true);
  UnitPool gpus{.resource = "gpu",
                .nodes_of = {{0, {0}}, {1, {2}}, {2, {2}}, {3, {3}}},
                .free = {1, 2, 3},
                .wanted = {{"a", 1}, {"b", 1}, {"c", 1}},
                .device_ids = {"w", "x", "y", "z"}};
  const PodPtr pod = SpecPod("p", Apps({Sized("a", "1"), Sized("b", "1"), Sized("c", "1")}));
  const Result<PodPlan> plan = PlanPod(stock, {}, *pod, Occasion::kNewSandbox, {gpus});
  CHECK(Outcome(plan) == "a=8@2 b=9@2 c=12@3");
  CHECK(plan->devices == AllowedDevices{{{"a", "gpu"}, {"x"}}, {{"b", "gpu"}, {"x", "y"}}, {{"c", "gpu"}, {"z"}}});

  gpus.wanted = {{"a", 3}};
  CHECK_THAT(PlanPod(stock, {}, *pod, Occasion::kNewSandbox, {gpus}).error().message,
             Contains("cpu, memory, gpu of container a"));
}

TEST_CASE("what a pod has stays while it fits") {
  const Stock stock = StockOf(TopologyOf(kFourNodes), {.topology_policy = TopologyPolicy::kSingleNumaNode});
  const PodPtr pod = SpecPod("p", Inits({Sized("i", "2")}) + Apps({Sized("a", "2")}));
  const auto plan = [&](const char* init, const char* app, Occasion occasion) {
    const SharesByPod held{{pod->uid, {{"a", false, Ids(app)}, {"i", false, Ids(init)}}}};
    return Outcome(PlanPod(stock, held, *pod, occasion));
  };
  CHECK(plan("7-8", "7-8", Occasion::kNewSandbox) == "i=7-8 a=7-8");
  // The kubelet forgets an init container that has been removed.
  CHECK(plan("", "7-8", Occasion::kLiveSandbox) == "i=7-8 a=7-8");
  CHECK(plan("0,3", "0,3", Occasion::kLiveSandbox) == "i=0,3 a=0,3");
  CHECK(plan("0,3", "0,3", Occasion::kNewSandbox) == "i=1-2 a=1-2");
  CHECK(plan("15-16", "15-16", Occasion::kLiveSandbox) == "i=1-2 a=1-2");
}

TEST_CASE("the shared pool is what nobody has, and is never empty") {
  const auto shared = [](bool strict, const char* taken) {
    const Stock stock = StockOf(TopologyOf({}), {.strict_cpu_reservation = strict});
    return FormatIdList(SharedCpus(stock, {{PodUid("p"), {{"a", false, Ids(taken)}}}}));
  };
  CHECK(shared(false, "1") == "0,2-3");
  CHECK(shared(true, "1") == "2-3");
  CHECK(shared(true, "1-3") == "0");
  CHECK(shared(false, "0-3") == "0");
}

}  // namespace
}  // namespace podloop::pinning
