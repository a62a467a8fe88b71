#include "agent/app/node_duties.h"

namespace podloop {

NodeDuties::NodeDuties(NodeBasics& basics, RuntimeParts& runtime, Core& core, const Hooks& hooks)
    : basics_(basics),
      runtime_(runtime),
      rotator_(basics.loop, runtime.tracked, basics.settings.paths, basics.settings.logs),
      meter_(basics.loop, runtime.tracked, runtime.cgroups, basics.node, basics.settings),
      host_writes_(basics.loop, runtime.cgroups, basics.settings.paths) {
  const auto facts_changed = [on_facts = hooks.on_facts, on_status = hooks.on_status] {
    on_facts();
    on_status();
  };
  const auto pressure_changed = [&core, on_status = hooks.on_status] {
    core.RetryRefused();
    on_status();
  };
  StartNetwork(facts_changed);
  StartImageGc(hooks);
  eviction_.emplace(basics.loop, basics.settings.eviction, basics.node, meter_, core, basics.recorder,
                    Eviction::Hooks{[this] { return image_gc_->ReclaimAll(); }, pressure_changed,
                                    std::bind_front(&HostWrites::Measure, &host_writes_)});
  shutdown_.emplace(basics.loop, basics.settings.shutdown, basics.node, core, basics.recorder, facts_changed);
  stats_.emplace(basics.loop, runtime.tracked, meter_, core, basics.node, hooks.volume_usage);
  links_.push_back(basics.statuses.OnChange([this](const PodUid& uid) {
    const StatusManager::Entry* entry = basics_.statuses.Find(uid);
    if (entry != nullptr) return rotator_.Track(*entry->pod, entry->status);
    rotator_.Forget(uid);
  }));
  links_.push_back(runtime.monitor.OnChange(hooks.on_status));
}

void NodeDuties::StartNetwork(std::function<void()> on_addresses) {
  const auto copy_hosts_file = [this] {
    for (const auto& [uid, entry] : basics_.statuses.entries()) runtime_.host.FollowNodesHostsFile(entry.pod);
  };
  network_.emplace(basics_.loop, [this] { addresses_->LookSoon(); });
  addresses_.emplace(basics_.loop, basics_.node, basics_.settings.node,
                     NodeAddresses::Hooks{std::move(on_addresses), copy_hosts_file});
  iptables_.emplace(basics_.loop, basics_.settings, basics_.Programs());
  pod_cidr_.emplace(basics_.loop, runtime_.tracked, basics_.settings);
}

void NodeDuties::StartImageGc(const Hooks& hooks) {
  const bool standalone = basics_.settings.cluster.kubeconfig.empty();
  if (standalone) {
    used_images_.emplace(basics_.checkpoints);
    links_.push_back(runtime_.images.OnEnsured([this](const std::string& id) { used_images_->Note(id); }));
  }
  image_gc_.emplace(basics_.loop, runtime_.tracked, basics_.settings.images, basics_.recorder, hooks.images_to_spare,
                    used_images_ ? &*used_images_ : nullptr);
  links_.push_back(image_gc_->OnListed(std::bind_front(&PullRecords::KeepOnly, &runtime_.image_guard.records())));
}

void NodeDuties::WriteMetrics(MetricsWriter& writer) const {
  image_gc_->WriteMetrics(writer);
  eviction_->WriteMetrics(writer);
}

}  // namespace podloop
