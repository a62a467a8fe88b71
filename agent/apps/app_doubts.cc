#include "agent/apps/app_doubts.h"

#include <ranges>

#include "agent/apps/plan/names.h"

namespace podloop::apps {

bool AppDoubts::MayWantPod(const std::string& ns, const std::string& name, bool /*on_record*/) const {
  for (const auto& [app_name, app] : apps_) {
    for (const AppPod& pod : app->controller().state().pods) {
      if (pod.ns == ns && pod.name == name) return !pod.leaving;
    }
  }
  // An app that is whole has all its replicas, whatever another app may have lost.
  const auto is_its_stray = [&](const std::shared_ptr<App>& app) {
    const AppController& controller = app->controller();
    const int whole = controller.state().whole;
    const auto names_it = [&](const Workload& each) { return each.ns == ns && IsReplicaName(each, name); };
    return whole != 0 && std::ranges::any_of(controller.blueprints().at(whole)->spec().workloads, names_it);
  };
  return !IsReadable() && std::ranges::none_of(std::views::values(apps_), is_its_stray);
}

bool AppDoubts::NamesUid(const PodUid& uid) const {
  return std::ranges::any_of(apps_, [&](const auto& entry) { return entry.second->controller().pods().contains(uid); });
}

// An app that has never been whole may be one whose record was lost, and whose pods still run.
bool AppDoubts::IsReadable() const {
  return listed_ && std::ranges::all_of(*listed_, [this](const std::string& name) {
           const auto app = apps_.find(name);
           return app != apps_.end() && app->second->controller().state().whole != 0;
         });
}

}  // namespace podloop::apps
