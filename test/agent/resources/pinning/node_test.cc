#include <random>

#include "test/agent/resources/pinning/pinning_rig.h"
#include "test/support/samples.h"

namespace podloop::pinning {
namespace {

constexpr const char* kGpu = "vendor.test/gpu";

PodPtr FromCluster(const PodPtr& pod) {
  auto copy = std::make_shared<Pod>(*pod);
  copy->source = Source::kApi;
  copy->annotations[std::string(cri::kSourceAnnotation)] = "api";
  copy->uid = PodUid("uid-" + pod->name);
  return copy;
}

TEST_CASE_METHOD(PinningRig, "shared containers leave the CPUs that are given away, and get them back") {
  Settle({shared});
  CHECK(CpusOf(shared) == "0-7");
  Settle({shared, pinned});
  CHECK((CpusOf(pinned) == "1-2" && CpusOf(shared) == "0,3-7"));
  CHECK(allocator->Holders() == std::vector{pinned->uid});
  CHECK(agent->core.allocators().HoldingsOf(*pinned, pinned->spec.containers[0]).cpus == std::vector<int64_t>{1, 2});
  CHECK(agent->core.allocators().Allocatable().cpus.size() == 7);
  MetricsWriter metrics;
  allocator->WriteMetrics(metrics);
  CHECK_THAT(metrics.Take(), Contains("shared_pool_size_millicores 6000\n") && Contains("allocation_count 2\n"));

  const auto activity = [&] { return std::pair(runtime.calls(Operation::kUpdateContainer), disk->writes); };
  const auto before = activity();
  loop.RunFor(10min);
  CHECK(activity() == before);

  Crash(pinned);
  Restart();
  CHECK((CpusOf(pinned) == "1-2" && CpusOf(shared) == "0,3-7"));
  Settle({shared});
  CHECK(CpusOf(shared) == "0-7");
}

TEST_CASE_METHOD(PinningRig, "a container that was being made during a change follows it") {
  const Operation slow = GENERATE(Operation::kCreateContainer, Operation::kStartContainer);
  runtime.fault = [&](const FakeCall& call) {
    return call.operation == slow && call.pod == shared->uid ? FakeFault{.delay = 8s} : FakeFault();
  };
  Settle({shared});
  REQUIRE(CpusOf(shared) == "none runs");
  Settle({shared, pinned});
  CHECK(CpusOf(shared) == "0,3-7");
}

TEST_CASE_METHOD(PinningRig, "a change that fails is tried again, and holds up no other") {
  const PodPtr second = SpecPod("second");
  Settle({shared, second});
  const bool hangs = GENERATE(false, true);
  runtime.fault = [&](const FakeCall& call) {
    if (call.operation != Operation::kUpdateContainer || call.pod != shared->uid) return FakeFault();
    return hangs ? FakeFault{.delay = 1h} : FakeFault{.error = Error{"no"}};
  };
  Settle({shared, second, pinned});
  CHECK((CpusOf(shared) == "0-7" && CpusOf(second) == "0,3-7"));
  runtime.fault = nullptr;
  Until([&] { return CpusOf(shared) == "0,3-7"; }, 3min);
}

TEST_CASE_METHOD(PinningRig, "a pinned pod starts only when its CPUs are on disk") {
  Settle({shared});
  disk->full = true;
  Settle({shared, pinned, SpecPod("second")});
  CHECK(CpusOf(pinned) == "none runs");
  CHECK(IsReady(SpecPod("second")));
  disk->full = false;
  Until([&] { return IsReady(pinned); });
}

TEST_CASE_METHOD(PinningRig, "a damaged record or a changed policy stops no container") {
  pins_memory = true;
  const PodPtr first = PinnedPod("first", 1);
  Settle({shared, first});
  Settle({shared, first, pinned});
  Settle({shared, pinned});
  REQUIRE((CpusOf(pinned) == "2-3" && NodesOf(pinned) == "0"));
  const auto before = StartsAndStops();

  SECTION("damage") {
    Kill();
    disk->files.at("pinning/shares.ckpt") += "x";
    Restart();
    CHECK((CpusOf(pinned) == "1-2" && CpusOf(shared) == "0,3-7"));
  }
  SECTION("other reserved CPUs") {
    options.reserved_cpus = {3};
    Restart();
    CHECK((CpusOf(pinned) == "2-3" && CpusOf(shared) == "0-1,4-7"));
  }
  SECTION("off and on again") {
    pins_cpus = pins_memory = false;
    Restart();
    CHECK((CpusOf(pinned) == "0-7" && CpusOf(shared) == "0-7" && NodesOf(pinned) == "0-1"));
    CHECK_FALSE(disk->files.contains("pinning/shares.ckpt"));
    pins_cpus = pins_memory = true;
    Restart();
    CHECK((CpusOf(pinned) == "1-2" && CpusOf(shared) == "0,3-7" && NodesOf(pinned) == "0"));
  }
  CHECK(StartsAndStops() == before);
}

TEST_CASE_METHOD(PinningRig, "the kubelet's files outrank the record, and go once it has their content") {
  pins_memory = true;
  Settle({shared, pinned});
  Kill();
  root->files[ShareLedger::kKubeletsCpus] = fmt::format(
      R"({{"policyName":"static","defaultCpuSet":"0-4","entries":{{"{}":{{"app":"5-6"}},"gone":{{"a":"7"}}}},"checksum":1}})",
      pinned->uid.value);
  root->files[ShareLedger::kKubeletsMemory] = fmt::format(
      R"({{"policyName":"Static","entries":{{"{}":{{"app":[{{"numaAffinity":[1],"type":"memory","size":67108864}}]}}}}}})",
      pinned->uid.value);
  disk->full = true;
  Restart();
  CHECK(root->files.size() == 2);
  disk->full = false;
  loop.RunFor(1min);
  CHECK(root->files.empty());
  Restart();
  CHECK((CpusOf(pinned) == "5-6" && NodesOf(pinned) == "1"));

  root->files[ShareLedger::kKubeletsCpus] = "{";
  Restart();
  CHECK(CpusOf(pinned) == "5-6");
}

TEST_CASE_METHOD(PinningRig, "with no policy on, the kubelet's files stay and nothing is written") {
  root->files[ShareLedger::kKubeletsCpus] = R"({"policyName":"none","defaultCpuSet":"","checksum":1353318690})";
  pins_cpus = false;
  Settle({shared, pinned});
  CHECK(root->files.size() == 1);
  CHECK_FALSE(disk->files.contains("pinning/shares.ckpt"));
  CHECK(CpusOf(pinned).empty());
  CHECK(runtime.calls(Operation::kUpdateContainer) == 0);
}

TEST_CASE_METHOD(PinningRig, "the sample record is read") {
  LoadSamples(*disk, "pinning");
  checkpoints.emplace(loop, disk);
  ledger.emplace(loop, *checkpoints, root, true, true);
  const Shares shares{{"init", true, {2}, {0}, {{"memory", kGi}}},
                      {"app", false, {2, 3}, {0, 1}, {{"hugepages-2Mi", kGi}, {"memory", kGi}}}};
  const ShareRecord want{true, true, {{PodUid("web"), shares}}};
  CHECK(ledger->record() == want);
  CHECK(*DecodeShares(EncodeShares(want)) == want);
}

TEST_CASE_METHOD(PinningRig, "a pod that cannot be aligned fails in a cluster, and waits in a file") {
  options.topology_policy = TopologyPolicy::kSingleNumaNode;
  const PodPtr first = PinnedPod("first", 2);
  const PodPtr second = PinnedPod("second", 3);
  const PodPtr third = GENERATE(PinnedPod("third", 2), FromCluster(PinnedPod("third", 2)));
  Settle({first, second});
  if (third->IsStatic()) {
    Settle({first, second, third});
    loop.RunFor(2min);
    CHECK(agent->core.Find(third->uid)->obstacle->reason == Reason::kTopologyAffinityError);
    Settle({second, third});
    CHECK(CpusOf(third) == "1-2");
  } else {
    agent->core.sink().Replace(Source::kApi, {third}, true);
    Until([&] { return StatusOf(third) != nullptr && StatusOf(third)->phase == Phase::kFailed; });
    CHECK(StatusOf(third)->reason == "TopologyAffinityError");
    CHECK(runtime.SandboxesOf(third->uid).empty());
  }
}

TEST_CASE_METHOD(PinningRig, "pods that come together each get a device on the node of their CPUs") {
  options.topology_policy = TopologyPolicy::kSingleNumaNode;
  plugin = std::make_shared<FakeDevicePlugin>(loop, DeviceList{{"a", {true, {1}}}, {"b", {true, {0}}}});
  plugin->options.has_preferences = GENERATE(false, true);
  Settle({});
  REQUIRE(loop.Await(devices->plugins().Register({.id = 1, .name = kGpu, .endpoint = "0", .versions = {"v1beta1"}})));
  loop.RunFor(1s);
  const std::string spec = fmt::format("containers: [{}]", Sized("app", "1", fmt::format("1Gi, {}: 1", kGpu)));
  Settle({SpecPod("one", spec), SpecPod("two", spec)});
  std::set<std::string> placed;
  for (const PodPtr& pod : wanted) {
    const Holdings holdings = agent->core.allocators().HoldingsOf(*pod, pod->spec.containers[0]);
    placed.insert(holdings.devices.at(0).id + " " + CpusOf(pod));
  }
  CHECK(placed == std::set<std::string>{"a 4", "b 1"});
  CHECK(plugin->violations.empty());
}

TEST_CASE_METHOD(PinningRig, "no CPU is given twice, whenever the agent is killed") {
  const uint64_t seed = GENERATE(range(1, 13));
  INFO("seed " << seed);
  std::mt19937_64 random(seed);
  options.topology_policy = seed % 2 == 0 ? TopologyPolicy::kBestEffort : TopologyPolicy::kNone;
  pins_memory = seed % 3 == 0;
  loop.blocking_latency = 20ms;
  runtime.latency = 5ms;

  std::map<ContainerId, std::string> first_seen;
  std::string fault;
  const auto is_faulty = [&] {
    IdSet given{0};
    for (const auto& [id, container] : runtime.containers()) {
      if (!container.process.alive || !container.config.labels.at("io.kubernetes.pod.name").starts_with("pinned"))
        continue;
      const std::string& cpus = container.config.resources.cpus;
      if (first_seen.try_emplace(id, cpus).first->second != cpus) fault = "a container lost its CPUs " + first_seen[id];
      for (const int cpu : Ids(cpus)) {
        if (!given.insert(cpu).second) fault = fmt::format("CPU {} is given twice", cpu);
      }
    }
    return !fault.empty();
  };

  Settle({shared});
  for (int step = 0; step < 60 && fault.empty(); ++step) {
    const uint64_t move = random() % 8;
    const size_t index = random() % wanted.size();
    disk->full = random() % 3 == 0;
    if (move < 3 && wanted.size() < 4) {
      const std::string init = random() % 2 == 0 ? "" : fmt::format("initContainers: [{}]", Sized("init", "2", "64Mi"));
      runtime.behaviour = [](const FakeContainer& container) {
        return container.config.name == "init" ? FakeBehaviour{.exit_after = 50ms} : FakeBehaviour();
      };
      wanted.push_back(PinnedPod(fmt::format("pinned{}", step), 1 + static_cast<int>(random() % 2), init));
    } else if (move < 5 && index > 0) {
      wanted.erase(wanted.begin() + static_cast<ptrdiff_t>(index));
    } else if (move == 5 && runtime.FindAlive(wanted[index]->uid, "app") != nullptr) {
      Crash(wanted[index]);
    } else {
      Boot();
    }
    Publish();
    loop.RunUntil(is_faulty, std::chrono::milliseconds(random() % (random() % 2 == 0 ? 100 : 3000)));
  }
  disk->full = false;
  loop.RunUntil(is_faulty, 6min);
  INFO(fault);
  REQUIRE(fault.empty());

  IdSet all = Ids(CpusOf(shared));
  for (const PodPtr& pod : wanted) {
    CHECK(IsReady(pod));
    for (const int cpu : pinning::CpusOf(ledger->Of(pod->uid))) CHECK(all.insert(cpu).second);
  }
  CHECK(all == Ids("0-7"));
  CHECK(first_seen.size() > 3);
}

}  // namespace
}  // namespace podloop::pinning
