#include "test/sim/simulation.h"

#include "base/text.h"

namespace podloop {
namespace {

// Covers the deadline of a call that hangs, a back-off and a revert, one after the other.
constexpr Duration kLongestConvergence = 20min;
constexpr Duration kLongestPull = 6h;

Task<Result<std::string>> ImageIdIn(Runtime& runtime, std::string name) {
  const auto image = co_await runtime.ImageStatus(std::move(name));
  if (!image) co_return image.error();
  co_return image->id;
}

Task<Status> EnsureImageIn(SimNode& node, PodPtr pod, ImageUse use) {
  const auto image = co_await node.agent->images.Ensure(node.agent->runtime, node.references, pod, use, std::nullopt);
  co_return image ? Status() : image.error();
}

template <class T>
Task<T> Always(T value) {
  co_return value;
}

constexpr auto kVerbs =
    std::to_array<std::string_view>({"started", "is asked to stop", "is killed", "exited", "cannot start"});

}  // namespace

Simulation::Simulation(uint64_t seed, Options options) : node_(seed), options_(options) {
  node_.keep_evidence = [this](PodPtr pod, Instance instance) {
    return releases_->Keep(std::move(pod), std::move(instance));
  };
  node_.runtime.behaviour = [this](const FakeContainer& container) { return BehaviourOf(dice_, container, calm_); };
  if (options_.crio) node_.runtime.dialect = FakeDialect::kCrio;
  if (options_.verbose) {
    events_ = node_.recorder.Subscribe([](const Pod* pod, const Event& event) {
      if (pod == nullptr) return;
      fmt::print("{:9}    {} ({:.8}) {} {}: {}\n", "", pod->name, pod->uid.value, event.container, event.reason,
                 event.message);
    });
  }
  Observe();
}

// Lets the referee watch the runtime, the disks, the probes and the hooks.
void Simulation::Observe() {
  node_.runtime.fault = [this](const FakeCall& call) {
    process_rules_.Check(call);
    history_.Called(call);
    return FaultFor(call);
  };
  node_.on_change = [this](const FakeChange& change) {
    const cri::SandboxMetadata& sandbox = change.sandbox.config.metadata;
    const FakeContainer* container = change.container;
    Trace(fmt::format("{} ({:.8}) {}#{} of life {} {}{}", sandbox.name, sandbox.uid.value,
                      container != nullptr ? container->config.name : "sandbox",
                      container != nullptr ? container->config.attempt : sandbox.attempt,
                      LifeOf(change.sandbox.config.labels), kVerbs.at(static_cast<size_t>(change.kind)),
                      container != nullptr && change.kind == FakeChange::Kind::kExited
                          ? fmt::format(" with {}", container->exit_code)
                          : ""));
    process_rules_.Check(change);
    history_.Changed(change);
    for (const auto& scenario : scenarios_) scenario->Changed(change);
    if (container != nullptr && change.kind == FakeChange::Kind::kExited)
      status_rules_.ExpectReadinessToFollow(container->id);
  };
  node_.host.on_delete = [this](const PodUid& uid, bool whole) {
    Trace(fmt::format("({:.8}) loses its {}", uid.value, whole ? "folder" : "volumes"));
    process_rules_.CheckDeletion(uid, whole);
    if (whole) history_.FolderRemoved(uid);
  };
  node_.disk->on_write = [this](const std::string& path, bool stored) { history_.RecordWritten(path, stored); };
  node_.prober.passes = [this](const ProbeRequest& request, ProbeKind kind, bool alive) {
    const bool passes =
        alive && request.container->command.at(0) != "broken" && !failing_probes_.contains({request.id, kind});
    history_.Probed(request, kind, passes);
    const bool decisive = passes || !history_.runs.at(request.id).readiness_passes;
    if (kind == ProbeKind::kReadiness && decisive) status_rules_.ExpectReadinessToFollow(request.id);
    return passes;
  };
  node_.prober.hook_begins = [this](const ProbeRequest& request) {
    if (IsPreStop(request)) process_rules_.CheckWithdrawn(request.id);
    history_.HookBegan(request);
    return dice_.UpTo(dice_.OneIn(3) ? 5s : 20ms);
  };
  node_.prober.hook_succeeds = [this](const ProbeRequest& request) {
    const bool succeeds = calm_ || !dice_.OneIn(6);
    history_.HookEnded(request, succeeds);
    return succeeds;
  };
}

Simulation::~Simulation() {
  options_.verbose = false;
  KillAgent(false, false);
}

SimulationResult Simulation::Run() {
  ChooseFaultMix();
  if (options_.drivers) {
    scenarios_ = ChooseDriverScenarios(
        {node_, api_, dice_, history_, referee_, clustered_, std::bind_front(&Simulation::Trace, this)});
  }
  StartAgent();
  // Steps of any size, so that faults land both inside a pod's start and in its steady life.
  for (size_t acts = 6 + dice_.Below(30); acts > 0; --acts) {
    Act();
    if (!RunFor(dice_.UpTo(dice_.Pick(std::array<Duration, 4>{5ms, 100ms, 2s, 10s})))) break;
  }
  StopFaults();
  const TimePoint deadline = node_.loop.Now() + kLongestConvergence + (pull_hung_ ? kLongestPull : 0s);
  // It must still hold after the next relist.
  for (Duration settled{}; settled < 35s && RunFor(5s);) {
    const std::string amiss = Unsettled();
    settled = amiss.empty() ? settled + 5s : 0s;
    referee_.Expect(amiss.empty() || node_.loop.Now() < deadline, nullptr, "no convergence: " + amiss);
  }
  return {referee_.violation(), trace_, referee_.excuses()};
}

bool Simulation::RunFor(Duration duration) {
  return !node_.loop.RunUntil([this] { return !referee_.violation().empty(); }, duration);
}

void Simulation::Trace(std::string_view line) {
  const Duration at = node_.loop.Now().time_since_epoch();
  trace_ = (trace_ ^ Fingerprint(line)) * 31 + at.count();
  if (options_.verbose) fmt::print("{:9.3f} {}\n", ToSeconds(at), line);
}

ReleaseHost Simulation::HostForReleases() {
  return {
      .image_id = [this](std::string image) { return ImageIdIn(node_.agent->runtime, std::move(image)); },
      .ensure_image = [this](PodPtr pod, ImageUse use) { return EnsureImageIn(node_, std::move(pod), std::move(use)); },
      .forget_pulls =
          [this](const PodUid& uid) {
            if (node_.agent) node_.agent->images.Forget(uid);
          },
      .check_host_paths = [](const PodPtr&) { return Always(Status()); },
      .last_log = [](auto&&...) { return Always(std::string("last words\n")); },
      .judge_edits = std::bind_front(&Core::JudgeEdits, &node_.agent->core),
      .runtime_status = [this] { return node_.agent->runtime.RuntimeStatus(/*verbose=*/false); },
      .is_leaving = [](auto&&...) { return false; }};
}

void Simulation::StartAgent() {
  Trace("the agent starts");
  if (clustered_) api_server_.emplace(node_.loop, api_);
  for (const auto& scenario : scenarios_) scenario->BeforeAgentStarts(api_server_ ? &*api_server_ : nullptr);
  node_.StartAgent();
  for (const auto& scenario : scenarios_) scenario->AgentStarted();
  SimNode::Agent& agent = *node_.agent;
  statuses_ = agent.statuses.OnChange([this, &agent](const PodUid& uid) {
    const StatusManager::Entry* entry = agent.statuses.Find(uid);
    bool& lingers = history_.stories.at(uid).old_status_lingers;
    lingers &= entry != nullptr;
    if (entry == nullptr || lingers) return;
    Trace(fmt::format("{} ({:.8}) is {} {}{}", entry->pod->name, uid.value, Name(entry->status.phase),
                      entry->status.reason, entry->status.IsReady() ? "and Ready" : ""));
    status_rules_.Check(*entry);
  });
  releases_.emplace(ReleaseParts{node_.loop, agent.checkpoints, node_.recorder, *this, agent.core, agent.statuses,
                                 node_.references, HostForReleases()},
                    1 << 20);
  PublishFiles(calm_ || !dice_.OneIn(6));
  if (!clustered_) return;
  cluster_.emplace(ClusterPods::Parts{*api_server_, node_.facts.name, agent.core.sink(), agent.statuses, agent.core,
                                      offline_autonomy_ ? &agent.checkpoints : nullptr});
  cluster_->NodeHeard("node-uid");
}

void Simulation::KillAgent(bool reboot, bool wipe) {
  Trace(wipe ? "power cut that wipes the runtime" : reboot ? "power cut" : "the agent is killed");
  requests_.Cancel();
  cluster_.reset();
  statuses_.reset();
  releases_.reset();
  for (const auto& scenario : scenarios_) scenario->BeforeAgentDies();
  node_.KillAgent();
  node_.facts.shutting_down = false;
  status_rules_.AgentKilled();
  if (reboot) history_.LoseOrderOfExits();
  if (reboot) node_.Reboot(wipe);
  for (const auto& scenario : scenarios_) scenario->AgentDied(reboot);
  api_server_.reset();
  history_.AgentKilled(wipe);
}

void Simulation::PublishFiles(bool complete) {
  if (!releases_) return;
  std::vector<PodPtr> pods;
  pods.reserve(files_.size());
  for (const auto& [name, pod] : files_) pods.push_back(pod);
  releases_->Replace(Source::kFile, std::move(pods), complete);
}

void Simulation::Replace(Source source, std::vector<PodPtr> pods, bool complete) {
  for (const PodPtr& pod : pods) history_.Wanted(pod);
  if (complete) history_.DroppedAllBut(source, pods);
  node_.agent->core.sink().Replace(source, std::move(pods), complete);
}

void Simulation::Put(PodPtr pod) {
  history_.Wanted(pod);
  node_.agent->core.sink().Put(std::move(pod));
}

void Simulation::Remove(const PodUid& uid) {
  history_.Dropped(uid);
  node_.agent->core.sink().Remove(uid);
}

void Simulation::Resync(const PodUid& uid) { node_.agent->core.sink().Resync(uid); }

}  // namespace podloop
