#include "agent/app/applications.h"

#include <fmt/format.h>

#include <random>

#include "base/files.h"

namespace podloop {
namespace {

// Services that nothing asks for remove their table, whose addresses may be a cluster's by now.
bool MayHaveLeftRules(const PathSettings& paths) {
  return PathExists(fmt::format("{}/{}", StateFolder(paths), services::AddressBook::kKind.folder));
}

std::string NewSalt() {
  std::random_device chance;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", chance(), chance(), chance(), chance());
}

}  // namespace

Applications::Applications(NodeBasics& basics, RuntimeParts& runtime)
    : basics_(basics), runtime_(runtime), network_(basics.loop) {
  const Settings& settings = basics.settings;
  if (settings.cluster.kubeconfig.empty() && !settings.sources.apps_dir.empty()) {
    claims_.emplace(basics.loop, settings.paths);
    apps_.emplace(basics.loop, basics.checkpoints);
    folder_.emplace(basics.loop, settings.sources, basics.checkpoints, *apps_);
  }
  if (!apps_ && !settings.sources.local_pod_names && !MayHaveLeftRules(settings.paths)) return;
  services_.emplace(ServiceParts{basics.loop, settings, basics.statuses, basics.checkpoints, basics.recorder, network_,
                                 basics.Programs(), std::bind_front(&LinuxPodHost::SetLocalNames, &runtime.host)});
  if (!apps_) services_->HeardAll();
}

void Applications::AddTo(CoreParts& core) {
  if (services_) core.withdraw = std::bind_front(&Services::Withdraw, &*services_);
  if (!apps_) return;
  core.sources[Source::kApp] = &apps_->references();
  core.doubts[Source::kApp] = &apps_->doubts();
}

void Applications::AddTo(DebugParts& debug) {
  if (!apps_) return;
  debug.apps = &*apps_;
  debug.rescan_app = std::bind_front(&AppFolder::Rescan, &*folder_);
}

void Applications::Start(Core& core, const DebugEndpoint& debug) {
  if (!apps_) return;
  apps_->Start({basics_.loop, basics_.recorder, core.sink(), core, core.uid_holders(), basics_.statuses, *services_,
                *claims_, runtime_.HostFor(apps_->references(), core), basics_.node.name,
                std::bind_front(&DebugEndpoint::Explain, &debug), NewSalt});
}

void Applications::NodeChanged() {
  if (services_) services_->NodeChanged();
}

std::vector<std::string> Applications::ImagesToSpare() const {
  return apps_ ? apps_->ImagesToSpare() : std::vector<std::string>();
}

void Applications::WriteMetrics(MetricsWriter& writer) const {
  if (apps_) apps_->WriteMetrics(writer);
  if (services_) services_->WriteMetrics(writer);
}

}  // namespace podloop
