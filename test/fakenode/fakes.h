#pragma once

#include <fmt/core.h>

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/stats/meter.h"
#include "base/loop/async.h"
#include "test/support/pods/pods.h"

namespace podloop {

// A cluster pod whose uid is its name. `container` and `spec` are further members of those two flow-style maps.
inline PodPtr ClusterPod(const std::string& name, const std::string& container = "", const std::string& spec = "",
                         Source source = Source::kApi) {
  auto pod = std::make_shared<Pod>(*PodFromYaml(fmt::format(
      "{{apiVersion: v1, kind: Pod, metadata: {{name: {}}}, spec: {{containers: [{{name: app, image: i, {}}}], {}}}}}",
      name, container, spec)));
  pod->uid = PodUid(name);
  pod->name = name;
  pod->source = source;
  return pod;
}

// Pods take their whole grace period to stop.
class FakePods final : public PodDirectory {
 public:
  struct Ousting {
    std::string pod;
    Seconds grace;
    TimePoint at;
    std::string message;
  };

  explicit FakePods(Loop& loop) : loop_(loop) {}
  void Add(const PodPtr& pod) { views[pod->uid] = {.pod = pod, .stage = PodStage::kSyncing}; }

  std::vector<PodUid> Uids() const override {
    std::vector<PodUid> uids;
    uids.reserve(views.size());
    for (const auto& [uid, view] : views) uids.push_back(uid);
    return uids;
  }
  std::optional<PodView> Find(const PodUid& uid) const override {
    return views.contains(uid) ? std::optional(views.at(uid)) : std::nullopt;
  }
  std::vector<Leftover> Leftovers() const override { return {}; }
  std::optional<Cause> WouldRefuse(const Pod&) const override { return std::nullopt; }
  Task<Status> Restart(PodUid, std::string) override { co_return Status(); }
  Task<Status> Stop(PodUid) override { co_return Status(); }
  Task<Status> Start(PodUid) override { co_return Status(); }
  Task<> Evict(PodUid uid, Cause cause, Seconds grace, Duration /*least_back_off*/) override {
    stops.push_back({uid.value, grace, loop_.Now(), cause.message});
    views.at(uid).stage = PodStage::kStopping;
    co_await Sleep(loop_, grace);
    views.at(uid).stage = PodStage::kFinished;
  }
  Task<> StopForShutdown(PodUid uid, Seconds grace) override { return Evict(uid, {}, grace, 0s); }

  std::map<PodUid, PodView> views;
  std::vector<Ousting> stops;

 private:
  Loop& loop_;
};

struct FakeMeter final : Meter {
  Task<NodeLevels> Levels() override { co_return levels; }
  Result<CgroupUsage> NodeUsage() override { return node; }
  Task<Result<CgroupUsage>> PodUsage(PodPtr pod) override { co_return pods[pod->name]; }
  Task<PodDisks> Disks(std::vector<PodPtr> asked) override {
    PodDisks found;
    for (const PodPtr& pod : asked) {
      ++walks;
      found[pod->uid] = disks[pod->name];
    }
    co_return found;
  }
  Task<Survey> Surveyed(std::vector<SurveyedPod> asked, Detail /*detail*/) override {
    const auto cgroup_of = [&](const std::string& name) {
      return pods.contains(name) ? std::optional(SurveyedCgroup{name, {pods.at(name)}}) : std::nullopt;
    };
    for (SurveyedPod& pod : asked) {
      pod.cgroup = cgroup_of(pod.pod->name);
      for (SurveyedContainer& container : pod.containers)
        container.cgroup = cgroup_of(pod.pod->name + "/" + container.name);
    }
    co_return Survey{.at = WallTime(1s), .pods = std::move(asked)};
  }

  NodeLevels levels;
  CgroupUsage node;
  std::map<std::string, CgroupUsage> pods;  // By a pod's name, or by <pod>/<container>.
  std::map<std::string, PodDisk> disks;
  int walks = 0;
};

}  // namespace podloop
