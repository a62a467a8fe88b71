#pragma once

#include <fmt/format.h>

#include "agent/pod/next.h"
#include "api/pod_facts.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"

namespace podloop {

// A pod's state that a test feeds by hand, with no loop and no runtime. Each input comes a second after the last.
class Scene {
 public:
  explicit Scene(std::string_view policy, std::string_view more = "") {
    state.pod =
        PodFromYaml(fmt::format("{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{restartPolicy: {}, "
                                "containers: [{{name: app, image: i}}], {}}}}}",
                                policy, more));
  }

  // These edit what the next look shows. An instance's id is its container's name.
  ObservedSandbox& Sandbox(const char* id = "new", int attempt = 1) {
    return *runtime.sandboxes.insert(runtime.sandboxes.begin(), {SandboxId(id), attempt, true, false, {"10.0.0.2"}});
  }
  Instance& Has(const char* name, InstanceState in, int exit_code = 0) {
    Instance* instance = FindById(runtime.instances, ContainerId(name));
    if (instance == nullptr) {
      instance = &runtime.instances.emplace_back(Instance{.id = ContainerId(name),
                                                          .sandbox = SandboxId("new"),
                                                          .name = name,
                                                          .hash = ContainerHash(*state.pod->FindContainer(name))});
    }
    instance->state = in;
    instance->exit_code = exit_code;
    instance->finished_at = WallTime(now.time_since_epoch() + 500ms);
    return *instance;
  }

  void Give(Input input, bool stale = false) {
    now += 1s;
    const PodFacts facts{now,
                         WallTime(now.time_since_epoch() + clock_step),
                         settings,
                         node,
                         runtime_status,
                         admittance,
                         health,
                         gone,
                         stale,
                         draining};
    Step step = Next(std::move(state), std::move(input), facts);
    state = std::move(step.state);
    effects = std::move(step.effects);
  }
  template <class Kind>
  void End(JobResult result = {}) {
    REQUIRE(state.FindJob<Kind>() != nullptr);
    Give(input::JobEnded{state.FindJob<Kind>()->id, std::move(result)});
  }
  void Look() {
    if (state.FindJob<job::Look>() == nullptr) Give(input::Sync(), /*stale=*/true);
    End<job::Look>({.yield = runtime});
  }

  // The stage, and the jobs that the last input began or cancelled.
  std::string Summary() const {
    constexpr std::array kStages{"Observing", "Queued", "Refused",  "Running",  "Stopping", "Evicted",
                                 "Stopped",   "Ended",  "Released", "Removing", "Removed"};
    constexpr std::array kJobs{"look",  "store",       "volumes", "configure", "postStart", "files",   "sandbox",
                               "start", "stopSandbox", "remove",  "preStop",   "stop",      "release", "removeFolders"};
    std::string text = fmt::format("{}:", kStages.at(state.stage.index()));
    for (const Effect& effect : effects) {
      if (std::holds_alternative<effect::Cancel>(effect)) text += " cancel";
      const auto* begin = std::get_if<effect::Begin>(&effect);
      if (begin != nullptr && !IsA<job::KeepFiles>(begin->job))
        text += fmt::format(" {}", kJobs.at(begin->job.index()));
    }
    return text;
  }

  PodState state;
  ObservedPod runtime;
  Admittance admittance = Turn::kGo;
  PodHealth health;
  std::vector<std::string> gone;
  bool draining = false;
  TimePoint now{1h};
  Duration clock_step{};
  SyncSettings settings;
  NodeFacts node;
  cri::RuntimeStatus runtime_status{.network_ready = true};
  std::vector<Effect> effects;
};

}  // namespace podloop
