#include "agent/apps/app_doubts.h"

#include <ranges>

#include "agent/apps/plan/names.h"

namespace podloop::apps {

bool AppDoubts::MayWantPod(const std::string& ns, const std::string& name, bool /*on_record*/) const {
  for (const auto& [app_name, app] : apps_) {
    for (const AppPod& pod : app->state().pods) {
      if (pod.ns == ns && pod.name == name) return !pod.leaving;
    }
  }
  // An app that is whole has all its replicas, whatever another app may have lost.
  const auto is_its_stray = [&](const std::shared_ptr<App>& app) {
    const int whole = app->state().whole;
    return whole != 0 && std::ranges::any_of(app->blueprints().at(whole)->spec().workloads, [&](const Workload& each) {
             return each.ns == ns && IsReplicaName(each, name);
           });
  };
  return !IsReadable() && std::ranges::none_of(std::views::values(apps_), is_its_stray);
}

bool AppDoubts::NamesUid(const PodUid& uid) const {
  return std::ranges::any_of(apps_, [&](const auto& entry) { return entry.second->pods().contains(uid); });
}

// An app that has never been whole may be one whose record was lost, and whose pods still run.
bool AppDoubts::IsReadable() const {
  return listed_ && std::ranges::all_of(*listed_, [this](const std::string& name) {
           const auto app = apps_.find(name);
           return app != apps_.end() && app->second->state().whole != 0;
         });
}

}  // namespace podloop::apps
