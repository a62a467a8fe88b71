#pragma once

#include "test/simnode/sim_node.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"

namespace podloop {

// `spec` is the inside of a flow-style spec.
inline PodPtr SpecPod(std::string_view name, std::string_view spec = "containers: [{name: app, image: 'app:1'}]",
                      std::string_view metadata = "") {
  return PodFromYaml(
      fmt::format("{{apiVersion: v1, kind: Pod, metadata: {{name: {}, {}}}, spec: {{{}}}}}", name, metadata, spec));
}

// Applies `fault` to the first call of `operation` alone.
inline std::function<FakeFault(const FakeCall&)> Once(Operation operation, FakeFault fault) {
  return [=, spent = false](const FakeCall& call) mutable {
    return call.operation == operation && !std::exchange(spent, true) ? fault : FakeFault{};
  };
}

// A simulated node whose file source the test plays. It notes each start, stop and event.
class Rig : public SimNode {
 public:
  Rig() {
    on_change = [this](const FakeChange& change) {
      const bool started = change.kind == FakeChange::Kind::kStarted;
      if (change.container == nullptr || (!started && change.kind != FakeChange::Kind::kStopAsked)) return;
      story.push_back((started ? "start " : "stop ") + change.container->config.name);
      (started ? starts : stops).push_back(loop.Now());
    };
    events_ = recorder.Subscribe([this](const Pod*, const Event& event) { events[event.reason] = event.message; });
  }

  void Start(bool complete = true) {
    StartAgent();
    Publish(complete);
  }
  void RestartAgent() {
    KillAgent();
    Start();
  }
  void Want(std::vector<PodPtr> pods) {
    wanted = std::move(pods);
    if (agent) return Publish(true);
    Start();
  }
  void Publish(bool complete) { agent->core.sink().Replace(Source::kFile, wanted, complete); }

  const PodStatus* StatusOf(const PodPtr& pod) const {
    const StatusManager::Entry* entry = agent->core.status().Find(pod->uid);
    return entry != nullptr ? &entry->status : nullptr;
  }
  bool IsReady(const PodPtr& pod) const { return StatusOf(pod) != nullptr && StatusOf(pod)->IsReady(); }
  const ContainerStatus& App(const PodPtr& pod, std::string_view name = "app") const {
    REQUIRE(StatusOf(pod) != nullptr);
    return *StatusOf(pod)->FindContainer(name);
  }
  void Until(const std::function<bool()>& holds, Duration limit = 1min) { REQUIRE(loop.RunUntil(holds, limit)); }
  void UntilReady(const PodPtr& pod, Duration limit = 1min) {
    Until([&] { return IsReady(pod); }, limit);
  }
  void UntilPhase(const PodPtr& pod, Phase phase) {
    Until([&] { return StatusOf(pod) != nullptr && StatusOf(pod)->phase == phase; });
  }
  void Run(const PodPtr& pod) {
    Want({pod});
    UntilReady(pod);
    loop.RunFor(1s);
  }
  void Crash(const PodPtr& pod, int code = 1, std::string_view name = "app") {
    REQUIRE(runtime.FindAlive(pod->uid, name) != nullptr);
    runtime.ExitContainer(runtime.FindAlive(pod->uid, name)->id, code);
  }

  std::vector<PodPtr> wanted;
  std::vector<std::string> story;
  std::vector<TimePoint> starts;
  std::vector<TimePoint> stops;
  StringMap events;  // The last message of each reason.

 private:
  Subscription events_;
};

using Story = std::vector<std::string>;

}  // namespace podloop
