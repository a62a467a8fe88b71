#pragma once

#include <fmt/format.h>

#include "agent/apps/plan/plan.h"
#include "agent/apps/plan/revisions.h"
#include "api/apps/read_app.h"
#include "base/text.h"
#include "test/support/catch.h"

namespace podloop::apps {

// `tag` tells the versions apart, and a pod does what its tag says: see World.
inline std::string Template(std::string_view tag, std::string_view spec = "", std::string_view container = "") {
  return fmt::format(
      "template: {{metadata: {{labels: {{app: a}}}}, spec: {{{} containers: [{{{} name: c, image: {}}}]}}}}", spec,
      container, tag);
}
inline constexpr const char* kProbe = "readinessProbe: {tcpSocket: {port: 80}},";

inline std::string Server(std::string_view kind, std::string_view name, std::string_view fields,
                          std::string_view pods) {
  return fmt::format(
      "{{apiVersion: apps/v1, kind: {}, metadata: {{name: {}}}, spec: {{{} selector: {{matchLabels: {{app: a}}}}, "
      "{}}}}}\n---\n",
      kind, name, fields, pods);
}
inline std::string Web(std::string_view tag, std::string_view fields = "") {
  return Server("Deployment", "web", fields, Template(tag, "", kProbe));
}
inline std::string Db(std::string_view tag, std::string_view fields = "") {
  return Server("StatefulSet", "db", fmt::format("serviceName: db, replicas: 3, {}", fields),
                Template(tag, "", kProbe));
}
inline std::string Job(std::string_view tag, std::string_view fields = "", std::string_view hook = "") {
  return fmt::format(
      "{{apiVersion: batch/v1, kind: Job, metadata: {{name: job, annotations: {{{}}}}}, spec: {{{} {}}}}}\n---\n",
      hook.empty() ? "" : fmt::format("helm.sh/hook: '{}'", hook), fields, Template(tag, "restartPolicy: Never,"));
}
inline std::string Cron(std::string_view tag, std::string_view schedule, std::string_view fields = "") {
  return fmt::format(
      "{{apiVersion: batch/v1, kind: CronJob, metadata: {{name: cron}}, spec: {{timeZone: Etc/UTC, schedule: '{}', {} "
      "jobTemplate: {{spec: {{{}}}}}}}}}\n---\n",
      schedule, fields, Template(tag, "restartPolicy: Never,"));
}

// Calls Plan for pods that take a second to become Ready, to end and to go. One whose tag begins with "bad" is never
// Ready, or fails; "brief" is Ready for one second; and a Job's that begins with "long" never ends, nor does "stuck",
// which does no work.
class World {
 public:
  void Release(const std::string& yaml, bool cleared = true) {
    const AppFile file{"app.yaml", yaml};
    const AppReading reading = ReadApp("shop", {&file, 1});
    INFO((reading.problems.empty() ? "" : Describe(reading.problems.front())));
    REQUIRE(reading.app);
    const int made = ProposeFolder(state, scene.blueprints, reading.app->hash, scene.wall_now);
    if (made != 0) scene.blueprints[made] = std::make_shared<Blueprint>(reading.app, "salt");
    if (made != 0 && cleared) state.clearances[made];
  }

  // What it adds and lets go meanwhile, as "+tag" and "-tag" with any ordinal, and what it stops and starts again, as
  // "stop tag" and "start tag". A "|" marks time that passes between.
  std::string Run(Seconds span) {
    std::vector<std::string> turns;
    for (; span > 0s; --span) {
      scene.now += 1s;
      scene.trial_now += runtime_is_up ? 1s : 0s;
      scene.wall_now += 1s;
      if (std::string changes = Settle(); !changes.empty()) turns.push_back(std::move(changes));
    }
    return Join(turns, " | ");
  }
  void RestartAgent() {
    timings_ = {};
    born_.clear();
  }
  AppRevision::Outcome OutcomeOf(int revision) { return state.At(revision).outcome; }

  AppState state;
  Scene scene{.app = "shop", .wall_now = *ParseTime("2030-01-01T12:00:30Z")};
  bool runtime_is_up = true;
  std::string stopped_tag;  // The operator has stopped the pods that have it.

 private:
  std::string TagOf(const AppPod& pod) const {
    return scene.blueprints.at(pod.revision)->Find(pod.workload)->pod->spec.containers[0].image;
  }

  std::string NameOf(const AppPod& pod) const { return TagOf(pod) + (pod.index ? fmt::format(".{}", *pod.index) : ""); }

  void StopAndStart(Step& step, std::vector<std::string>& changes) {
    for (AppPod& pod : step.state.pods) {
      if (pod.leaving) parked_.erase(pod.uid);
      if (std::ranges::count(step.to_stop, pod.uid) > 0 && parked_.insert(pod.uid).second)
        changes.push_back("stop " + NameOf(pod));
      if (std::ranges::count(step.to_start, pod.uid) == 0) continue;
      pod.parked = false;
      parked_.erase(pod.uid);
      born_.erase(pod.uid.value);
      changes.push_back("start " + NameOf(pod));
    }
  }

  PodFacts FactsOf(const AppPod& pod) {
    const Duration age = scene.now - born_.emplace(pod.uid.value + (pod.leaving ? "-" : ""), scene.now).first->second;
    if (pod.leaving) return {.gone = age >= 1s};
    const std::string tag = TagOf(pod);
    PodFacts facts{.known = true, .stopped = tag == stopped_tag || parked_.contains(pod.uid)};
    if (age < 1s || parked_.contains(pod.uid)) return facts;
    if (pod.run.empty()) {
      facts.ready = !tag.starts_with("bad") && (tag != "brief" || age < 2s);
    } else if (tag.starts_with("bad")) {
      facts.end = Phase::kFailed;
      facts.exit_codes["c"] = 7;
    } else if (tag == "stuck") {
      facts.stuck = true;
    } else if (!tag.starts_with("long")) {
      facts.end = Phase::kSucceeded;
    }
    return facts;
  }

  std::string Settle() {
    std::vector<std::string> changes;
    while (true) {
      scene.pods.clear();
      for (const AppPod& pod : state.pods) scene.pods[pod.uid] = FactsOf(pod);
      Step step = Plan(state, timings_, scene);
      timings_ = step.timings;
      StopAndStart(step, changes);
      if (step.state == state) return Join(changes, " ");
      for (const AppPod& pod : step.state.pods) {
        const AppPod* before = state.FindPod(pod.uid);
        const bool is_new = before == nullptr || (before->leaving && !pod.leaving);
        if (is_new) std::erase_if(born_, [&](const auto& entry) { return entry.first.starts_with(pod.uid.value); });
        if (!is_new && (pod.leaving == before->leaving || pod.counted)) continue;
        changes.push_back((is_new ? "+" : "-") + NameOf(pod));
      }
      state = std::move(step.state);
    }
  }

  Timings timings_;
  std::map<std::string, TimePoint> born_;
  std::set<PodUid> parked_;
};

}  // namespace podloop::apps
