#include "agent/app/agent.h"

#include <algorithm>
#include <iterator>

#include "agent/app/applications.h"
#include "agent/app/cluster_plugins.h"
#include "agent/app/device_plugins.h"
#include "agent/app/node_duties.h"
#include "agent/app/plugin_registration.h"
#include "agent/app/resource_managers.h"
#include "agent/app/static_pods.h"
#include "agent/node/notifier.h"
#include "agent/plugins/pod_resources/pod_resources_service.h"
#include "agent/resources/user_namespaces.h"
#include "agent/server/servers.h"
#include "agent/sources/cluster_uid_guard.h"

namespace podloop {

//   StaticPods ───┐                                         ┌─▶ Servers and the DebugEndpoint
//   Applications ─┼─ pods ─▶ Core (the loop) ─▶ statuses ───┼─▶ Cluster
//   Cluster ──────┘           │         ▲                   └─▶ Applications
//                             ▼         │
//        RuntimeParts, allocators      NodeDuties
class Agent::Parts {
 public:
  Parts(UvLoop& loop, const Settings& settings, NodeFacts node, RuntimeCheck check_runtime)
      : loop_(loop),
        settings_(settings),
        basics_{loop, settings, std::move(node)},
        runtime_(basics_, std::move(check_runtime)) {}
  ~Parts() {
    if (cluster_) cluster_->Stop();
  }

  Status Start() {
    if (Status opened = OpenCluster(); !opened) return opened;
    if (Status opened = OpenResourceManagers(); !opened) return opened;
    StartCore();
    static_pods_.Start(runtime_, *core_);
    StartNodeDuties();
    if (Status serving = StartServers(); !serving) return serving;
    if (Status serving = OpenDebugEndpoint(); !serving) return serving;
    applications_->Start(*core_, *debug_);
    if (cluster_) StartCluster();
    StartPlugins();
    notifier_.Ready();
    return {};
  }

  Task<> Stop() {
    notifier_.Stopping();
    co_await core_->Drain();
    if (debug_) debug_->SaveEvents();
    co_await basics_.checkpoints.FlushAll();
  }

 private:
  Status OpenCluster() {
    if (settings_.cluster.kubeconfig.empty()) return {};
    auto cluster = Cluster::Open({loop_, settings_, basics_.node, runtime_.monitor.health(), runtime_.tracked,
                                  basics_.statuses, basics_.recorder, basics_.checkpoints});
    if (!cluster) return cluster.error();
    cluster_ = std::move(*cluster);
    const auto evict = [this](const PodUid& uid, Cause cause) {
      evictions_.Spawn(core_->Evict(uid, std::move(cause), 0s, 0s));
    };
    return cluster_plugins_.Open(basics_, *cluster_, runtime_.host, registration_.registry(), evict);
  }

  Status OpenResourceManagers() {
    return managers_.Open(basics_.node, devices_.allocator(), runtime_.tracked, basics_.statuses);
  }

  void StartCore() {
    runtime_.AddVolumeDrivers();
    applications_.emplace(basics_, runtime_);
    CoreParts parts{.loop = loop_,
                    .runtime = runtime_.cri,
                    .calls = runtime_.calls,
                    .monitor = runtime_.monitor,
                    .processes = runtime_.processes,
                    .images = runtime_.images,
                    .host = runtime_.host,
                    .prober = runtime_.prober,
                    .status = basics_.statuses,
                    .checkpoints = basics_.checkpoints,
                    .recorder = basics_.recorder,
                    .node = basics_.node,
                    .node_settings = settings_.node,
                    .sync = settings_.sync};

    static_pods_.AddTo(parts);
    applications_->AddTo(parts);
    if (cluster_) parts.sources[Source::kApi] = &cluster_->references();

    parts.allocators.push_back(&user_namespaces_);
    managers_.AddTo(parts.allocators);
    devices_.AddTo(parts.allocators);
    cluster_plugins_.AddTo(parts.allocators);
    core_.emplace(parts);
  }

  void StartNodeDuties() {
    const auto resync_all = [this] {
      core_->ResyncAll();
      applications_->NodeChanged();
    };
    duties_.emplace(basics_, runtime_, *core_,
                    NodeDuties::Hooks{.on_facts = resync_all,
                                      .on_status = [this] { ReportNode(); },
                                      .images_to_spare = [this] { return ImagesToSpare(); },
                                      .volume_usage = std::bind_front(&ClusterPlugins::UsageOf, &cluster_plugins_)});
    runtime_changes_ = runtime_.monitor.OnChange([this] {
      const std::string& problem = runtime_.monitor.health().problem;
      notifier_.SetStatus(problem.empty() ? "Running pods" : problem);
    });
  }

  Status StartServers() {
    ServerSources sources{.pods = *core_,
                          .probes = core_->probes(),
                          .stats = duties_->stats(),
                          .runtime = runtime_.tracked,
                          .health = [this] { return core_->Health(); },
                          .write_metrics = [this](MetricsWriter& writer) { WriteMetrics(writer); },
                          .serving_hosts = [this] { return ServingHosts(basics_.node); }};
    if (cluster_) {
      sources.reviewer = &cluster_->reviewer();
      sources.issued_certificate = [this] { return cluster_->ServingCertificate(); };
    }
    auto servers = Servers::Start(loop_, settings_, std::move(sources));
    if (!servers) return servers.error();
    servers_ = std::move(*servers);
    return {};
  }

  Status OpenDebugEndpoint() {
    DebugParts parts{loop_,
                     settings_,
                     basics_.node,
                     runtime_.monitor.health(),
                     runtime_.cri,
                     runtime_.calls,
                     *core_,
                     basics_.statuses,
                     core_->probes(),
                     basics_.recorder,
                     static_pods_.releases(),
                     duties_->stats()};
    parts.manifests = [this] { return static_pods_.Reports(); };
    parts.provider_waits = [this] { return runtime_.images.ProviderWaits(); };
    parts.channels = [this] { return core_->Channels(); };
    parts.plugins = [this] { return registration_.registry().Report(); };
    parts.cgroup_driver = [&cgroups = runtime_.cgroups] {
      return cgroups.knows_driver() ? std::optional(cgroups.driver()) : std::nullopt;
    };
    parts.health = [this] {
      const Status health = core_->Health();
      return health ? "" : health.error().message;
    };
    parts.checkpoints = &basics_.checkpoints;
    if (FileSource* files = static_pods_.files()) parts.rescan = [files] { return files->Rescan(); };
    if (cluster_) parts.cluster = [this] { return cluster_->State(); };
    applications_->AddTo(parts);
    auto endpoint = DebugEndpoint::Open(std::move(parts));
    if (!endpoint) return endpoint.error();
    debug_ = std::move(*endpoint);
    return {};
  }

  void StartCluster() {
    PodSink& sink = cluster_uid_guard_.emplace(loop_, core_->uid_holders(), basics_.recorder, core_->sink());
    cluster_->Start(sink, *core_, [this] {
      duties_->addresses().NodeObjectChanged();
      core_->RetryRefused();
    });
  }

  void StartPlugins() {
    devices_.Start(registration_.registry());
    pod_resources_ = ServePodResources(loop_, settings_.paths.root_dir, *core_, core_->allocators());
    registration_.Start();
  }

  void ReportNode() {
    if (cluster_) cluster_->NodeChanged();
  }

  std::optional<std::vector<std::string>> ImagesToSpare() const {
    std::optional<std::vector<std::string>> images = static_pods_.ImagesToSpare();
    if (!images) return std::nullopt;
    std::ranges::move(applications_->ImagesToSpare(), std::back_inserter(*images));
    for (const auto& [uid, entry] : basics_.statuses.entries()) {
      // A cluster pod that has not ended may need its images again while the registry is out of reach.
      if (!entry.pod->IsStatic() && entry.finished) continue;
      for (const ImageUse& use : ImagesOf(entry.pod->spec)) images->push_back(use.image);
    }
    return images;
  }

  void WriteMetrics(MetricsWriter& writer) const {
    core_->WriteMetrics(writer);
    runtime_.WriteMetrics(writer);
    duties_->WriteMetrics(writer);
    static_pods_.WriteMetrics(writer);
    applications_->WriteMetrics(writer);
    registration_.registry().WriteMetrics(writer);
    devices_.WriteMetrics(writer);
    managers_.WriteMetrics(writer);
    if (cluster_) cluster_->WriteMetrics(writer);
    cluster_plugins_.WriteMetrics(writer);
  }

  UvLoop& loop_;
  const Settings& settings_;
  SystemdNotifier notifier_{loop_};
  NodeBasics basics_;
  RuntimeParts runtime_;

  // The sources and allocators outlive the core, whose workers may be waiting inside them.
  StaticPods static_pods_{basics_};
  std::optional<Applications> applications_;
  std::unique_ptr<Cluster> cluster_;
  UserNamespaces user_namespaces_{loop_, settings_.paths, settings_.node};
  DevicePlugins devices_{loop_, settings_.paths, basics_.node, [this] {
                           core_->RetryRefused();
                           ReportNode();
                         }};
  ResourceManagers managers_{loop_, settings_, basics_.checkpoints};
  ClusterPlugins cluster_plugins_;

  std::optional<Core> core_;

  // These use the core, and so end before it.
  std::optional<ClusterUidGuard> cluster_uid_guard_;
  std::optional<NodeDuties> duties_;
  PluginRegistration registration_{loop_, settings_.paths};
  std::unique_ptr<rpc::OnDemandServer> pod_resources_;
  std::unique_ptr<Servers> servers_;
  std::unique_ptr<DebugEndpoint> debug_;
  Subscription runtime_changes_;
  TaskGroup evictions_;
};

Agent::Agent(UvLoop& loop, const Settings& settings, NodeFacts node, RuntimeCheck check_runtime)
    : parts_(std::make_unique<Parts>(loop, settings, std::move(node), std::move(check_runtime))) {}
Agent::~Agent() = default;
Status Agent::Start() { return parts_->Start(); }
Task<> Agent::Stop() { return parts_->Stop(); }

}  // namespace podloop
