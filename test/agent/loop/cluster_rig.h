#pragma once

#include "test/agent/loop/rig.h"

namespace podloop {

// A simulated node whose pods come from a cluster that the test plays.
class ClusterRig : public Rig {
 public:
  ClusterRig() {
    sources = {Source::kApi};
    StartAgent();
    PublishAll();
  }

  // Adds the pod, or gives it a new generation. `spec` is the inside of a JSON object.
  PodPtr Put(const std::string& name, std::string_view spec) {
    const int64_t generation = pods.contains(name) ? pods.at(name)->generation + 1 : first_generation;
    const Result<json::value> object =
        ParseJson(fmt::format(R"({{"metadata": {{"name": "{0}", "uid": "{0}", "generation": {1}}}, "spec": {{{2}}}}})",
                              name, generation, spec));
    REQUIRE(object);
    pods[name] = *DecodeApiPod(*object, loop.WallNow());
    if (agent) agent->core.sink().Put(pods[name]);
    return pods[name];
  }
  void Delete(const std::string& name) {
    agent->core.sink().Remove(pods.at(name)->uid);
    pods.erase(name);
  }
  // The server holds the last status that the agent showed.
  void Kill() {
    for (auto& [name, pod] : pods) {
      if (StatusOf(pod) == nullptr) continue;
      auto copy = std::make_shared<Pod>(*pod);
      copy->api_status = std::make_shared<const PodStatus>(*StatusOf(pod));
      pod = copy;
    }
    KillAgent();
  }
  void Revive() {
    StartAgent();
    PublishAll();
  }

  std::map<std::string, PodPtr> pods;
  int64_t first_generation = 1;

 private:
  void PublishAll() {
    std::vector<PodPtr> all;
    all.reserve(pods.size());
    for (const auto& [name, pod] : pods) all.push_back(pod);
    agent->core.sink().Replace(Source::kApi, std::move(all), /*complete=*/true);
  }
};

}  // namespace podloop
