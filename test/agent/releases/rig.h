#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "agent/releases/releases.h"
#include "base/text.h"
#include "test/support/memory_disk.h"
#include "test/support/pods/pods.h"
#include "test/support/sim_loop.h"

namespace podloop {

// What outlives the agent.
struct Machine {
  SimLoop loop;
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  StringMap images = {{"v1", "id1"}, {"v2", "id2"}, {"v3", "id3"}, {"id1", "id1"}};
  std::optional<StringMap> conf;  // The ConfigMap "conf".
  std::set<std::string> pullable;
  bool runtime_up = true;
  bool host_paths_exist = true;
  bool source_in_doubt = true;
  bool registry_hangs = false;
  std::optional<Cause> refusal;
  std::vector<std::string> steps;  // "+image" for a pod given to the loop, "-image" for one taken, "restart".
};

// One run of the agent: the release stage, and a stand-in for all that lies behind it.
class Agent final : public PodSink, public PodDirectory, public References {
 public:
  explicit Agent(Machine& machine, int64_t evidence_budget = 1 << 20)
      : checkpoints(machine.loop, machine.disk),
        statuses(machine.loop),
        releases({machine.loop,
                  checkpoints,
                  recorder,
                  *this,
                  *this,
                  statuses,
                  *this,
                  Host(),
                  {Source::kFile, Source::kHttp}},
                 evidence_budget),
        machine_(machine) {}

  void SetStatus(bool ready, Phase phase = Phase::kRunning) {
    const PodPtr pod = Current();
    PodStatus status{.phase = phase, .conditions = {{.type = "Ready", .status = ready ? "True" : "False"}}};
    status.containers = {{.name = "app", .state = Running(), .ready = ready}};
    status.containers[0].image_id = machine_.images[pod->spec.containers[0].image];
    statuses.SetPodStatus(pod, status);
  }
  PodPtr Current() const {
    for (const auto& [uid, view] : views) {
      if (view.wanted) return view.pod;
    }
    return nullptr;
  }
  void FinishStopping() {
    std::erase_if(views, [](const auto& entry) { return !entry.second.wanted; });
  }

  void Replace(Source source, std::vector<PodPtr> pods, bool is_complete) override {
    complete = is_complete;
    for (const auto& [uid, view] : std::map(views)) {
      if (view.wanted && view.pod->source == source && std::ranges::count(pods, uid, &Pod::uid) == 0) Remove(uid);
    }
    for (const PodPtr& pod : pods) Put(pod);
  }
  void Put(PodPtr pod) override {
    PodView& view = views[pod->uid];
    const bool starts = !view.pod || !view.wanted;
    view = {.pod = pod};
    if (!starts) return;
    machine_.steps.push_back("+" + pod->spec.containers[0].image);
    stored_when_given = machine_.disk->files;
    statuses.SetPodStatus(pod, {});
  }
  void Remove(const PodUid& uid) override {
    machine_.steps.push_back("-" + views.at(uid).pod->spec.containers[0].image);
    views.at(uid).wanted = false;
    if (!slow_stops) FinishStopping();
  }
  void Resync(const PodUid& /*uid*/) override { ++resyncs; }

  std::vector<PodUid> Uids() const override { return {}; }
  std::optional<PodView> Find(const PodUid& uid) const override {
    if (!views.contains(uid)) return std::nullopt;
    PodView view = views.at(uid);
    view.observed = &observed;
    view.status = &statuses.Find(uid)->status;
    view.stage = !view.wanted ? PodStage::kRemoving : views.size() > 1 ? PodStage::kQueued : PodStage::kSyncing;
    return view;
  }
  std::vector<Leftover> Leftovers() const override { return {}; }
  std::optional<Cause> WouldRefuse(const Pod& /*pod*/) const override { return machine_.refusal; }
  Task<Status> Restart(PodUid /*uid*/, std::string /*why*/) override {
    machine_.steps.emplace_back("restart");
    co_return {};
  }
  Task<Status> Stop(PodUid /*uid*/) override { co_return Status(); }
  Task<Status> Start(PodUid /*uid*/) override { co_return Status(); }
  Task<> Evict(PodUid /*uid*/, Cause /*cause*/, Seconds /*grace*/, Duration /*back_off*/) override { co_return; }
  Task<> StopForShutdown(PodUid /*uid*/, Seconds /*grace*/) override { co_return; }

  Task<Result<DataPtr>> Data(PodPtr /*pod*/, DataKind /*kind*/, std::string name) override {
    if (!machine_.conf) co_return Error{"configmap conf not found", Code::kNotFound};
    co_return std::make_shared<const DataObject>(DataObject{.name = name, .data = *machine_.conf});
  }
  Task<Result<BoundVolume>> Claim(PodPtr /*pod*/, ClaimVolume /*claim*/) override { co_return Error(); }
  Task<Result<StringMap>> ServiceVariables(PodPtr /*pod*/) override { co_return Error(); }

  std::map<PodUid, PodView> views;
  ObservedPod observed;
  bool slow_stops = false;
  bool complete = false;
  int resyncs = 0;
  StringMap stored_when_given;
  Checkpoints checkpoints;
  Recorder recorder;
  StatusManager statuses;
  Releases releases;

 private:
  ReleaseHost Host() {
    return {
        .image_id = [this](std::string image) { return ImageId(std::move(image)); },
        .ensure_image = [this](const PodPtr&, const ImageUse& use) { return Pull(use.image); },
        .forget_pulls = [](const PodUid&) {},
        .check_host_paths = [this](PodPtr) { return CheckPaths(); },
        .last_log = [](PodPtr, Instance instance, int, size_t) { return LogOf(std::move(instance)); },
        .judge_edits = [this](auto, auto edits) { return Refusals(edits.size(), machine_.refusal); },
        .runtime_status = [] { return RuntimeIsReady(); },
        .is_leaving = [](auto&&...) { return false; },
        .may_be_wanted = [this](const Pod&) { return machine_.source_in_doubt; },
    };
  }
  Task<Result<std::string>> ImageId(std::string image) {
    if (!machine_.runtime_up) co_return Error{"connection refused", Code::kUnavailable};
    if (!machine_.images.contains(image)) co_return Error{"no such image", Code::kNotFound};
    co_return machine_.images.at(image);
  }
  Task<Status> Pull(std::string image) {
    if (machine_.registry_hangs) co_await Sleep(machine_.loop, 24h);
    if (!machine_.pullable.contains(image))
      co_return Error{"cannot pull " + image, Code::kFailed, Reason::kErrImagePull};
    machine_.images[image] = "pulled";
    co_return {};
  }
  static Task<Result<cri::RuntimeStatus>> RuntimeIsReady() { co_return cri::RuntimeStatus{.runtime_ready = true}; }
  Task<Status> CheckPaths() const { co_return machine_.host_paths_exist ? Status() : Error{"/data does not exist"}; }
  static Task<std::string> LogOf(Instance instance) { co_return "last words of " + instance.id.value; }

  Machine& machine_;
};

inline constexpr const char* kRevert = "podloop.io/revert-after: 60s";
inline constexpr const char* kFollowConfig = "podloop.io/restart-on-config-change: 'true'";
inline constexpr const char* kUsesKey = "env: [{name: A, valueFrom: {configMapKeyRef: {name: conf, key: a}}}]";

struct WebPod {
  std::string image = "v1";
  std::string annotations{};
  std::string container = "readinessProbe: {tcpSocket: {port: 80}}";
  std::string metadata{};
  std::string spec{};
  std::string pull_policy = "IfNotPresent";

  PodPtr Make() const {
    return PodFromYaml(
        fmt::format("{{apiVersion: v1, kind: Pod, metadata: {{name: web, annotations: {{{}}}, {}}},\n"
                    " spec: {{containers: [{{name: app, image: {}, imagePullPolicy: {}, {}}}], {}}}}}",
                    annotations, metadata, image, pull_policy, container, spec));
  }
};

struct ReleaseRig : Machine {
  static constexpr const char* kName = "default/web";

  void Write(const WebPod& pod) {
    file = pod.Make();
    agent->releases.Replace(Source::kFile, {file}, true);
    loop.RunFor(20ms);
  }
  void SetReady(bool ready = true, Phase phase = Phase::kRunning) {
    agent->SetStatus(ready, phase);
    loop.RunFor(20ms);
  }
  void RunReady(const WebPod& pod) {
    Write(pod);
    SetReady();
    steps.clear();
  }
  void PowerCut() {
    agent.reset();
    loop.DropBlockingWork();
    steps.clear();
    agent = std::make_unique<Agent>(*this);
    agent->releases.Replace(Source::kFile, {file}, true);
    loop.RunFor(20ms);
  }
  std::string Steps() const { return Join(steps, " "); }
  ReleaseReport Report() const { return agent->releases.Report(kName).value(); }

  std::unique_ptr<Agent> agent = std::make_unique<Agent>(*this);
  PodPtr file;
};

}  // namespace podloop
