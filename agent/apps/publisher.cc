#include "agent/apps/publisher.h"

#include "agent/apps/plan/wanted_services.h"
#include "agent/releases/pinned_images.h"
#include "api/apps/app_pod.h"

namespace podloop::apps {
namespace {

constexpr Duration kStoreRetry = 2s;

}  // namespace

Publisher::Publisher(Stage& stage, std::string app, AppState stored, const Blueprints& blueprints)
    : stage_(stage),
      app_(std::move(app)),
      blueprints_(blueprints),
      state_(std::move(stored)),
      live_revisions_(state_.LiveRevisions()),
      services_(WantedServices(state_, blueprints_)) {
  if (!services_.empty()) stage_.parts.services.Set(app_, services_);
  MakePods();
}

Task<> Publisher::Publish(AppState state, std::function<void()> on_problem) {
  live_revisions_.merge(state.LiveRevisions());
  while (!state.revisions.empty()) {
    const Status stored = co_await stage_.records.Store(app_, state);
    problem_ = stored ? "" : "its state cannot be stored, so nothing changes: " + stored.error().message;
    if (stored) break;
    on_problem();
    co_await Sleep(stage_.parts.loop, kStoreRetry);
  }
  co_await TellServices(state);
  state_ = std::move(state);
  live_revisions_ = state_.LiveRevisions();
  MakePods();
  stage_.on_pods();
}

Task<> Publisher::Erase() {
  while (true) {
    const Status erased = co_await stage_.records.Erase(app_);
    if (erased) co_return;
    co_await Sleep(stage_.parts.loop, kStoreRetry);
  }
}

// A new pod must find the names, and a release is Ready only when its pods get traffic and the old ones get none.
Task<> Publisher::TellServices(const AppState& state) {
  std::vector<WantedService> services = WantedServices(state, blueprints_);
  const bool other_services = services != services_;
  if (other_services) stage_.parts.services.Set(app_, services_ = std::move(services));
  const bool settles = state.whole != state_.whole || (state_.going_back && !state.going_back);
  if (!other_services && (!settles || services_.empty())) co_return;
  // The Services report a failure themselves, and pods are of more use running than not.
  std::ignore = co_await stage_.parts.services.Flush();
}

void Publisher::MakePods() {
  std::map<PodUid, PodPtr> pods;
  for (const AppPod& pod : state_.pods) {
    if (pod.leaving) continue;
    if (auto made = pods_.extract(pod.uid)) {
      pods.insert(std::move(made));
      continue;
    }
    const Workload& workload = *blueprints_.at(pod.revision)->Find(pod.workload);
    const PodIdentity identity{pod.uid, pod.name, pod.version, pod.index, pod.job, pod.created_at};
    pods[pod.uid] = WithImages(MakeAppPod(workload, identity, stage_.parts.node_name), pod.pinned_images);
  }
  pods_ = std::move(pods);
}

}  // namespace podloop::apps
