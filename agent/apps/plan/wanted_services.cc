#include "agent/apps/plan/wanted_services.h"

namespace podloop::apps {

std::vector<WantedService> WantedServices(const AppState& state, const Blueprints& blueprints) {
  if (state.running == 0 || (state.deleting && state.pods.empty())) return {};
  const Blueprint& running = *blueprints.at(state.running);
  std::map<std::string, WantedService> wanted;
  for (const ServicePtr& service : running.spec().services) wanted[service->FullName()].service = service;

  std::map<int, std::vector<const AppPod*>> others;
  if (state.running != state.whole && state.whole != 0) others[state.whole];
  for (const AppPod& pod : state.pods) {
    if ((state.IsChanging() || pod.leaving) && pod.run.empty() && pod.revision != state.running)
      others[pod.revision].push_back(&pod);
  }
  for (const auto& [revision, pods] : others) {
    for (const ServicePtr& own : blueprints.at(revision)->spec().services) {
      WantedService& entry = wanted.try_emplace(own->FullName(), own).first->second;
      if (*entry.service == *own) continue;
      for (const AppPod* pod : pods) {
        const Workload* workload = running.Find(pod->workload);
        const bool stays = workload != nullptr && running.VersionOf(*workload) == pod->version;
        entry.versions[pod->uid] = stays ? std::vector{entry.service, own} : std::vector{own, entry.service};
      }
    }
  }
  std::vector<WantedService> services;
  services.reserve(wanted.size());
  for (auto& [name, service] : wanted) services.push_back(std::move(service));
  return services;
}

}  // namespace podloop::apps
