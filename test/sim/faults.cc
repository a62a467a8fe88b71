// What users and faults do to the simulated node.

#include "api/schema/pod_codec.h"
#include "test/sim/simulation.h"
#include "test/support/pods/pods.h"

namespace podloop {
namespace {

constexpr std::array kFileNames{"a", "b", "c"};
constexpr std::array kClusterNames{"x", "y"};
constexpr const char* kGuardedName = "till";

constexpr const char* kNodeLabel = "disk";

}  // namespace

// Each seed has its own mix, since a fault that is always on hides the bugs that need its absence.
void Simulation::ChooseFaultMix() {
  FakeRuntime& runtime = node_.runtime;
  runtime.has_events = dice_.OneIn(2);
  runtime.has_pidfds = !dice_.OneIn(8);
  runtime.pidfds_give_exit_codes = dice_.OneIn(2);
  runtime.crashes_leave_debris = dice_.OneIn(2);
  runtime.shares_shims = !options_.crio && dice_.OneIn(2);
  runtime.latency = 100us + dice_.UpTo(dice_.OneIn(3) ? 60ms : 2ms);
  runtime.exit_lag = dice_.UpTo(dice_.OneIn(4) ? 2s : 50ms);
  runtime.event_delays = [this] {
    std::vector<Duration> delays(calm_ ? 1 : dice_.Below(3));
    for (Duration& delay : delays) delay = dice_.UpTo(dice_.OneIn(2) ? 5ms : 3s);
    return delays;
  };
  node_.loop.blocking_latency = 100us + dice_.UpTo(dice_.OneIn(4) ? 100ms : 2ms);
  call_fault_odds_ = dice_.Pick(std::array<size_t, 4>{0, 200, 40, 12});
  if (!dice_.OneIn(4)) node_.withdraw = std::bind_front(&Simulation::Withdraw, this);
  clustered_ = dice_.OneIn(3);
  if (!clustered_) return;
  node_.sources.insert(Source::kApi);
  offline_autonomy_ = dice_.OneIn(2);
  api_fault_odds_ = dice_.Pick(std::array<size_t, 3>{0, 30, 6});
  api_.fault = [this](const ApiRequest&) {
    using enum FakeApi::Fault;
    if (calm_ || api_fault_odds_ == 0 || !dice_.OneIn(api_fault_odds_)) return kNone;
    return FakeApi::Fault(dice_.Pick(std::array{kRefused, kHang, kReplyLost, kThrottled, kForbidden}));
  };
}

FakeFault Simulation::FaultFor(const FakeCall& call) {
  if (calm_ || call_fault_odds_ == 0 || !dice_.OneIn(call_fault_odds_)) return {};
  const std::array<std::pair<const char*, FakeFault>, 6> faults{{
      {"fails", {.error = Error{"injected"}}},
      {"is slow", {.delay = dice_.UpTo(20s)}},
      {"answers late", {.reply_delay = dice_.UpTo(5s)}},
      {"loses its reply", {.lose_reply = true}},
      {"hangs", {.hang = true}},
      {"is done but hangs", {.hang = true, .lose_reply = true}},
  }};
  // A hang costs its pod minutes, in which nothing else would be tried on it.
  const auto& [what, fault] = faults.at(dice_.Below(dice_.OneIn(4) ? faults.size() : faults.size() - 2));
  pull_hung_ |= fault.hang && call.operation == Operation::kPullImage;
  Trace(fmt::format("({:.8}) {} {}", call.pod.value, Name(call.operation), what));
  return fault;
}

void Simulation::Act() {
  if (!node_.agent && !dice_.OneIn(3)) StartAgent();
  if (!node_.runtime.up() && !dice_.OneIn(3)) {
    Trace("the runtime is back");
    node_.runtime.SetUp(true);
  }
  if (node_.facts.shutting_down && dice_.OneIn(2)) {
    if (dice_.OneIn(2)) return KillAgent(/*reboot=*/true, /*wipe=*/false);
    Trace("the shutdown is called off");
    node_.facts.shutting_down = false;
    return node_.agent->core.ResyncAll();
  }
  if (!scenarios_.empty() && dice_.OneIn(4)) return dice_.Pick(scenarios_)->Act();
  const size_t roll = dice_.Below(24);
  if (roll >= 22) return StopOrStart();
  if (roll >= 20) return PressNode();
  if (roll < 5) return ChangeFiles();
  if (roll < 7) return ReleaseGuardedPod();
  if (roll < 11 && clustered_) return roll < 10 ? ChangeCluster() : DisruptApiServer();
  if (roll < 15) return DisruptProcess();
  if (roll < 18) return DisruptAgent();
  DisruptMachine();
}

json::value Simulation::NewManifest(std::string_view name, Source source) {
  json::value manifest = RandomManifest(dice_, name, Flavour::kAny, ++serial_);
  for (const auto& scenario : scenarios_) scenario->AddRequests(manifest.as_object(), source);
  return manifest;
}

void Simulation::ChangeFiles() {
  const std::string name = dice_.Pick(kFileNames);
  const size_t roll = dice_.Below(8);
  if (roll == 0 && node_.agent && files_.contains(name) && node_.agent->core.Find(files_.at(name)->uid)) {
    Trace("restart " + name);
    requests_.Spawn(Restart(files_.at(name)->uid));
    return;
  }
  if (roll <= 2) {
    Trace("remove file " + name);
    files_.erase(name);
    history_.DoubtStop(name);
  } else {
    const bool restored = roll == 3 && !earlier_files_.empty();
    if (!restored) earlier_files_.push_back(PodFromYaml(json::serialize(NewManifest(name, Source::kFile))));
    const PodPtr& pod = restored ? dice_.Pick(earlier_files_) : earlier_files_.back();
    Trace(fmt::format("write file {} ({:.8}) {}", pod->manifest_name, pod->uid.value, pod->spec_json));
    files_[pod->manifest_name] = pod;
  }
  PublishFiles(true);
}

Task<> Simulation::Restart(PodUid uid) {
  const Story& story = history_.stories.at(uid);
  const int life = story.sandbox_life;
  const TimePoint asked = node_.loop.Now();
  history_.RestartAsked(uid);
  const int order = history_.DoubtStop(story.pod->manifest_name);
  const Status answer = co_await node_.agent->core.Restart(uid, "asked");
  Trace(fmt::format("({:.8}) the restart is answered: {}", uid.value, answer ? "done" : answer.error().message));
  if (answer) history_.EndStop(story.pod->manifest_name, order);
  if (answer && story.wanted && story.since <= asked && story.sandbox_life <= life)
    history_.stories.at(uid).owed_life = life;
}

void Simulation::PressNode() {
  if (!node_.agent) return;
  const size_t roll = dice_.Below(6);
  if (roll == 0) return BeginShutdown();
  if (roll == 1) {
    node_.facts.pressure.disk = !node_.facts.pressure.disk;
    Trace(node_.facts.pressure.disk ? "disk pressure begins" : "disk pressure ends");
    history_.NodeTurnsPodsAway();
  } else if (roll == 2) {
    if (node_.facts.labels.erase(kNodeLabel) == 0) node_.facts.labels[kNodeLabel] = "fast";
    Trace("the node's label comes or goes");
  } else if (roll == 3) {
    node_.host.prepare_delay = dice_.OneIn(2) ? 0s : dice_.UpTo(30s);
    Trace("volumes take " + FormatDuration(node_.host.prepare_delay));
  } else if (const std::vector<PodUid> uids = node_.agent->core.Uids(); !uids.empty()) {
    const PodUid& uid = dice_.Pick(uids);
    if (history_.stories.at(uid).pod->manifest_name == kGuardedName) return;
    const Seconds grace(1 + dice_.Below(5));
    Trace(fmt::format("evict ({:.8}) with grace {}", uid.value, grace.count()));
    requests_.Spawn(Evict(uid, grace));
  }
  node_.agent->core.RetryRefused();
}

Task<> Simulation::Evict(PodUid uid, Seconds grace) {
  history_.Evicted(uid, grace);
  const Cause cause{Reason::kEvicted, "The node was low on resource: memory. "};
  co_await node_.agent->core.Evict(uid, cause, grace, dice_.UpTo(10s));
  history_.stories.at(uid).evicting.reset();
}

void Simulation::BeginShutdown() {
  Trace("the machine begins to shut down");
  node_.facts.shutting_down = true;
  history_.NodeTurnsPodsAway();
  node_.agent->core.ResyncAll();
  for (const PodUid& uid : node_.agent->core.Uids()) requests_.Spawn(StopForShutdown(uid, Seconds(2 + dice_.Below(5))));
}

Task<> Simulation::StopForShutdown(PodUid uid, Seconds grace) {
  Story& story = history_.stories.at(uid);
  story.pod->IsStatic() ? history_.Paused(uid, grace) : history_.EndedByNode(uid, grace);
  co_await node_.agent->core.StopForShutdown(uid, grace);
  story.pausing.reset();
}

void Simulation::ReleaseGuardedPod() {
  if (node_.agent && node_.agent->checkpoints.problems().empty()) {
    // A revision that has been Ready for a while, on a sound disk, is one that podloop must be able to go back to.
    for (const auto& [uid, entry] : node_.agent->statuses.entries()) {
      if (entry.pod->manifest_name != kGuardedName || !entry.status.IsReady()) continue;
      const PodUid serving = uid;
      const auto falters = [&] {
        const auto view = node_.agent->core.Find(serving);
        return !view || !view->wanted || view->status == nullptr || !view->status->IsReady();
      };
      has_good_revision_ |= !node_.loop.RunUntil(falters, 8s) && node_.agent->checkpoints.problems().empty();
      break;
    }
  }
  const Flavour flavour = has_good_revision_ && dice_.OneIn(2) ? Flavour::kGuardedBad : Flavour::kGuardedGood;
  const PodPtr pod = PodFromYaml(json::serialize(RandomManifest(dice_, kGuardedName, flavour, ++serial_)));
  Trace(fmt::format("write file {} ({:.8}) {}", kGuardedName, pod->uid.value, pod->spec_json));
  files_[kGuardedName] = pod;
  PublishFiles(true);
}

void Simulation::ChangeCluster() {
  const std::string name = dice_.Pick(kClusterNames);
  const JsonView stored = api_.FindPod(name);
  if (!stored) {
    const PodPtr defaulted = PodFromYaml(json::serialize(NewManifest(name, Source::kApi)));
    json::value pod =
        *ParseJson(R"({"metadata":{"namespace":"default","annotations":{"podloop.io/max-restart-backoff":"20s"}}})");
    pod.at("metadata").as_object()["name"] = name;
    pod.as_object()["spec"] = *ParseJson(defaulted->spec_json);
    cluster_pods_[name] = PodUid(api_.CreatePod(std::move(pod), node_.facts.name));
    Trace(fmt::format("create pod {} ({:.8}) {}", name, cluster_pods_[name].value, defaulted->spec_json));
    history_.Wanted(*DecodeApiPod(api_.FindPod(name), node_.loop.WallNow()));
    return;
  }
  const PodUid uid(stored["metadata"]["uid"].String());
  if (dice_.OneIn(3)) {
    Trace("set the image of " + name);
    json::value spec = stored["spec"].Value();
    const std::string image = fmt::format("app:{}", 10 + ++serial_);
    spec.at("containers").at(0).at("image") = image;
    history_.ImageChanged(uid, JsonView(spec.at("containers").at(0))["name"].String(), image);
    api_.Patch({"pods", "default", name}, json::object{{"spec", std::move(spec)}});
    return;
  }
  const auto grace = dice_.OneIn(2) ? std::nullopt : std::optional(Seconds(dice_.Below(2)));
  Trace(fmt::format("delete pod {} with grace {}", name, grace.value_or(-1s).count()));
  history_.Dropped(uid, grace);
  cluster_pods_.erase(name);
  api_.DeletePod(name, grace);
}

void Simulation::DisruptProcess() {
  if (node_.runtime.containers().empty()) return;
  const FakeContainer& container = dice_.Pick(node_.runtime.containers()).second;
  const size_t roll = dice_.Below(6);
  if (roll < 2) {
    node_.runtime.ExitContainer(container.id, dice_.Pick(std::array{0, 1, 137}));
  } else if (roll == 2 && container.shim != container.sandbox.value && dice_.OneIn(4)) {
    const Duration lasts = dice_.UpTo(30s);
    Trace(fmt::format("the shim {} is frozen for {}", container.shim, FormatDuration(lasts)));
    node_.runtime.FreezeShim(container.shim, lasts);
  } else if (roll == 2 && container.shim != container.sandbox.value && dice_.OneIn(2)) {
    const bool leave_running = dice_.OneIn(2);
    Trace(fmt::format("the shim {} dies{}", container.shim, leave_running ? ", and its containers run on" : ""));
    node_.runtime.KillShim(container.shim, leave_running);
  } else if (roll == 2) {
    // On CRI-O a sandbox has no process that could die.
    if (!options_.crio) node_.runtime.KillSandbox(container.sandbox);
  } else {
    const std::pair probe{container.id, static_cast<ProbeKind>(roll - 3)};
    if (failing_probes_.erase(probe) == 0) failing_probes_.insert(probe);
    Trace(
        fmt::format("({:.8}) {}: the {} probe flips", container.pod.value, container.config.name, Name(probe.second)));
  }
}

// A call takes so little time that a fault at a random instant seldom meets one.
void Simulation::AwaitRuntimeCall() {
  if (!node_.agent || !dice_.OneIn(3)) return;
  const bool start_only = !dice_.OneIn(3);
  const auto aimed = [&](const FakeCall& call) { return !start_only || call.operation == Operation::kStartContainer; };
  const auto under_way = [&] { return std::ranges::any_of(node_.runtime.awaited_changes(), aimed); };
  if (node_.loop.RunUntil(under_way, 3s)) RunFor(dice_.UpTo(node_.runtime.latency));
}

void Simulation::DisruptAgent() {
  AwaitRuntimeCall();
  const bool reboot = dice_.OneIn(3);
  if (!reboot && node_.agent && dice_.OneIn(4)) {
    Trace("the agent gets SIGTERM");
    node_.loop.Await(node_.agent->core.Drain());
    const auto starts = [](const FakeCall& call) { return call.operation == Operation::kStartContainer; };
    referee_.Expect(std::ranges::none_of(node_.runtime.awaited_changes(), starts), nullptr, "SIGTERM abandons a start");
  }
  KillAgent(reboot, reboot && dice_.OneIn(3));
  if (dice_.OneIn(10) && !node_.disk->files.empty()) {
    const std::string path = dice_.Pick(node_.disk->files).first;
    Trace("torn: " + path);
    node_.disk->files[path].resize(node_.disk->files[path].size() / 2);
    history_.RecordTorn(path);
    if (path.find(kGuardedName) != std::string::npos) ++torn_histories_;
  }
  if (dice_.OneIn(2)) StartAgent();
}

void Simulation::DisruptMachine() {
  const size_t roll = dice_.Below(5);
  if (roll < 2) {
    AwaitRuntimeCall();
    Trace("the runtime goes down");
    if (dice_.OneIn(2)) {
      for (const ContainerId& id : node_.runtime.LoseExitCodes()) history_.runs.at(id).code_lost = true;
    }
    node_.runtime.SetUp(false);
  } else if (roll == 2) {
    node_.disk->full = !node_.disk->full;
    // An edit could not store the stop that it takes over.
    history_.DoubtAllStops();
    Trace(node_.disk->full ? "the disk is full" : "the disk has room");
  } else {
    const Duration step = dice_.UpTo(dice_.OneIn(2) ? Duration(1min) : Duration(48h)) * (dice_.OneIn(2) ? 1 : -1);
    Trace("the clock steps by " + FormatDuration(step));
    node_.loop.StepWallClock(step);
    history_.ClockStepped(step);
  }
}

void Simulation::DisruptApiServer() {
  const size_t roll = dice_.Below(5);
  Trace(std::array{"the API server is down", "the API server is up", "watches go dead", "history is compacted",
                   "the list cache freezes"}
            .at(roll));
  if (roll < 2) api_.SetDown(roll == 0);
  if (roll == 2) api_.DeadenWatches();
  if (roll == 3) api_.store.Compact();
  if (roll == 4) api_.FreezeCache();
}

void Simulation::StopFaults() {
  Trace("faults stop");
  calm_ = true;
  failing_probes_.clear();
  node_.disk->full = false;
  node_.runtime.SetUp(true);
  api_.SetDown(false);
  node_.host.prepare_delay = 0s;
  node_.facts.pressure = {};
  node_.facts.labels[kNodeLabel] = "fast";
  for (const auto& scenario : scenarios_) scenario->StopFaults();
  if (!node_.agent) StartAgent();
  if (std::exchange(node_.facts.shutting_down, false)) node_.agent->core.ResyncAll();
  node_.agent->core.RetryRefused();
  PublishFiles(true);
}

}  // namespace podloop
