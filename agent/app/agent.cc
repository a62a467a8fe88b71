#include "agent/app/agent.h"

#include <random>

#include "agent/app/applications.h"
#include "agent/app/device_plugins.h"
#include "agent/app/event_log.h"
#include "agent/app/plugin_registration.h"
#include "agent/app/resource_managers.h"
#include "agent/app/runtime_adapters.h"
#include "agent/cluster/cluster.h"
#include "agent/debug/debug_endpoint.h"
#include "agent/eviction/eviction.h"
#include "agent/loop/core.h"
#include "agent/node/addresses.h"
#include "agent/node/iptables_chains.h"
#include "agent/node/network_watch.h"
#include "agent/node/notifier.h"
#include "agent/node/pod_cidr.h"
#include "agent/node/shutdown.h"
#include "agent/plugins/csi/storage.h"
#include "agent/plugins/dra/dynamic_resources.h"
#include "agent/plugins/pod_resources/pod_resources_service.h"
#include "agent/releases/releases.h"
#include "agent/releases/static_references.h"
#include "agent/resources/user_namespaces.h"
#include "agent/server/servers.h"
#include "agent/services/linux_network.h"
#include "agent/services/services.h"
#include "agent/sources/adoption.h"
#include "agent/sources/cluster_uid_guard.h"
#include "agent/sources/file_source.h"
#include "agent/sources/manifest_images.h"
#include "agent/sources/manifest_store.h"
#include "agent/sources/url_source.h"
#include "agent/stats/node_stats.h"
#include "base/loop/disk_reserve.h"
#include "probes/transport/real_prober.h"
#include "runtime/cri/cri_client.h"
#include "runtime/host/gather_facts.h"
#include "runtime/host/linux_pod_host.h"
#include "runtime/images/credential_providers.h"
#include "runtime/images/image_gc.h"
#include "runtime/images/image_guard.h"
#include "runtime/logs/log_rotator.h"
#include "runtime/mounters/inherited_driver.h"
#include "runtime/mounters/local_driver.h"
#include "runtime/mounters/nfs_driver.h"
#include "runtime/pleg/pidfd_watcher.h"
#include "runtime/spec/pod_paths.h"

namespace podloop {

// Members are in the order of their dependencies, so each is destroyed before what it uses.
class Agent::Parts {
 public:
  Parts(UvLoop& loop, const Settings& settings, NodeFacts node, RuntimeCheck check_runtime)
      : loop_(loop), settings_(settings), node_(std::move(node)), check_runtime_(std::move(check_runtime)) {}
  ~Parts() {
    if (cluster_) cluster_->Stop();
  }

  Status Start() {
    if (Status joined = OpenCluster(); !joined) return joined;
    if (cluster_) StartCsi();
    if (Status opened = OpenDra(); !opened) return opened;
    if (Status opened = managers_.Open(node_, devices_.allocator(), runtime_, statuses_); !opened) return opened;
    if (!cluster_ && !settings_.sources.apps_dir.empty()) applications_.emplace(loop_, settings_, checkpoints_);
    if (applications_ || settings_.sources.local_pod_names || MayHaveLeftRules()) StartServices();
    StartCore();
    StartStaticSources();
    StartNodeDuties();
    if (Status serving = StartServers(); !serving) return serving;
    if (applications_) StartApps();
    if (cluster_) {
      PodSink& sink = cluster_uid_guard_.emplace(loop_, core_->uid_holders(), recorder_, core_->sink());
      cluster_->Start(sink, *core_, [this] {
        addresses_->NodeObjectChanged();
        core_->RetryRefused();
      });
    }
    devices_.Start(registration_.registry());
    pod_resources_ = ServePodResources(loop_, settings_.paths.root_dir, *core_, core_->allocators());
    registration_.Start();
    notifier_.Ready();
    return {};
  }

  Task<> Stop() {
    notifier_.Stopping();
    co_await core_->Drain();
    if (debug_) debug_->SaveEvents();
    co_await checkpoints_.FlushAll();
  }

 private:
  RuntimeFor Views() {
    return [this](PodPtr pod) { return TrackedRuntime(cri_, calls_, std::move(pod)); };
  }

  RunProgram Programs() {
    return [this](Command command) { return RunCommand(loop_, std::move(command)); };
  }

  Status OpenCluster() {
    if (settings_.cluster.kubeconfig.empty()) return {};
    auto cluster =
        Cluster::Open({loop_, settings_, node_, monitor_.health(), runtime_, statuses_, recorder_, checkpoints_});
    if (!cluster) return cluster.error();
    cluster_ = std::move(*cluster);
    return {};
  }

  void StartCsi() {
    const csi::Layout layout{settings_.paths.root_dir};
    csi_.emplace(csi::Storage::Parts{
        cluster_->api(), cluster_->node(), recorder_, node_.name, layout, settings_.cluster.volume_stats_period,
        csi::RealDisk(layout, node_.name), csi::GrpcDial(loop_),
        [this](const PodUid& uid, Cause cause) { rejections_.Spawn(core_->Evict(uid, std::move(cause), 0s, 0s)); }});
    host_.AddVolumeDriver(csi_->volumes());
    registration_.registry().AddHandler(kCsiPluginType, csi_->plugins());
  }

  Status OpenDra() {
    if (!cluster_) return {};
    auto dra = dra::DynamicResources::Open(cluster_->api(), node_.name, CheckpointFolder(settings_.paths.root_dir),
                                           dra::GrpcEndpoints(loop_));
    if (!dra) return dra.error();
    dra_ = std::move(*dra);
    registration_.registry().AddHandler(kDraPluginType, dra_->handler());
    return {};
  }

  // Services that nothing asks for remove their table, whose addresses may be a cluster's by now.
  bool MayHaveLeftRules() const {
    return PathExists(fmt::format("{}/{}", StateFolder(settings_.paths), services::AddressBook::kKind.folder));
  }

  void StartServices() {
    services_.emplace(ServiceParts{loop_, settings_, statuses_, checkpoints_, recorder_, service_network_, Programs(),
                                   std::bind_front(&LinuxPodHost::SetLocalNames, &host_)});
    if (!applications_) services_->HeardAll();
  }

  void StartApps() {
    Apps& apps = applications_->apps();
    const auto new_salt = [] {
      std::random_device chance;
      return fmt::format("{:08x}{:08x}{:08x}{:08x}", chance(), chance(), chance(), chance());
    };
    apps.Start({loop_, recorder_, core_->sink(), *core_, core_->uid_holders(), statuses_, *services_,
                applications_->claims(), ReleaseHostOf(loop_, Views(), images_, apps.references(), settings_.paths),
                node_.name, std::bind_front(&DebugEndpoint::Explain, debug_.get()), new_salt});
  }

  void StartCore() {
    host_.AddVolumeDriver(nfs_);
    host_.AddVolumeDriver(local_volumes_);
    host_.AddVolumeDriver(inherited_volumes_);
    std::map<Source, References*> sources;
    if (!settings_.sources.static_pod_path.empty()) sources[Source::kFile] = &file_store_;
    if (!settings_.sources.static_pod_url.empty()) {
      sources[Source::kHttp] = &url_store_.emplace(loop_, Source::kHttp, node_.name, checkpoints_, recorder_);
    }
    source_references_.emplace(sources);
    revision_references_.emplace(
        sources, [this](const Pod& pod, const DataName& object) { return releases_->CopyToServe(pod, object); });
    for (auto& [source, references] : sources) references = &*revision_references_;
    if (cluster_) sources[Source::kApi] = &cluster_->references();
    std::map<Source, const SourceDoubts*> doubts;
    for (const Source source : {Source::kFile, Source::kHttp}) {
      if (sources.contains(source)) {
        doubts[source] = source == Source::kFile ? &file_store_ : &*url_store_;
      } else {
        EraseLastGoodVersions(checkpoints_, source);
      }
    }
    if (applications_) {
      sources[Source::kApp] = &applications_->apps().references();
      doubts[Source::kApp] = &applications_->apps().doubts();
    }
    std::function<Task<>(PodUid)> withdraw;
    if (services_) withdraw = std::bind_front(&Services::Withdraw, &*services_);
    std::vector<Allocator*> allocators{&user_namespaces_};
    managers_.AddTo(allocators);
    devices_.AddTo(allocators);
    if (dra_) allocators.push_back(&dra_->allocator());
    core_.emplace(CoreParts{
        loop_, cri_, calls_, monitor_, processes_, images_, host_, prober_, statuses_, checkpoints_, recorder_, node_,
        settings_.node, settings_.sync, std::move(sources),
        [this](PodPtr pod, Instance instance) { return releases_->Keep(std::move(pod), std::move(instance)); },
        std::move(doubts), std::move(allocators), std::move(withdraw)});
  }

  ManifestStore& StoreOf(const Pod& pod) { return pod.source == Source::kFile ? file_store_ : *url_store_; }

  ReleaseParts PartsForReleases() {
    ReleaseHost host = ReleaseHostOf(loop_, Views(), images_, *source_references_, settings_.paths);
    host.judge_edits = std::bind_front(&Core::JudgeEdits, &*core_);
    host.is_leaving = [this](const Pod& pod, DataKind kind, const std::string& name) {
      return StoreOf(pod).catalogue().IsLeaving(DataKey(kind, pod.ns, name));
    };
    host.is_being_written = [this](const Pod& pod) {
      return StoreOf(pod).catalogue().IsBeingWritten({ObjectKey::Kind::kPod, pod.ns, pod.manifest_name});
    };
    host.may_be_wanted = [this](const Pod& pod) {
      return StoreOf(pod).MayWantPod(pod.ns, pod.name, /*on_record=*/true);
    };
    std::set<Source> configured;
    if (!settings_.sources.static_pod_path.empty()) configured.insert(Source::kFile);
    if (url_store_) configured.insert(Source::kHttp);
    return {loop_,     checkpoints_,        recorder_,       core_->sink(),        *core_,
            statuses_, *source_references_, std::move(host), std::move(configured)};
  }

  // files and URL -> adoption -> releases -> the loop
  void StartStaticSources() {
    const SourceSettings& sources = settings_.sources;
    releases_.emplace(PartsForReleases(), sources.evidence_budget_bytes);
    adoption_.emplace(loop_, runtime_, checkpoints_, node_, GatherHostFacts(settings_, cgroups_), *releases_,
                      std::bind_front(GrantedBy, std::cref(core_->allocators())));
    file_store_.Connect(*adoption_, core_->uid_holders());
    links_.push_back(file_store_.OnDataChange(std::bind_front(&Releases::DataChanged, &*releases_)));
    if (!sources.static_pod_path.empty()) file_source_.emplace(loop_, sources, file_store_);
    if (url_store_) {
      url_store_->Connect(*adoption_, core_->uid_holders());
      url_source_.emplace(loop_, sources, *url_store_);
      links_.push_back(url_store_->OnDataChange(std::bind_front(&Releases::DataChanged, &*releases_)));
    }
  }

  void StartNodeDuties() {
    const auto report_node = [this] {
      if (cluster_) cluster_->NodeChanged();
    };
    const auto resync_all = [this, report_node] {
      core_->ResyncAll();
      if (services_) services_->NodeChanged();
      report_node();
    };
    const auto pressure_changed = [this, report_node] {
      core_->RetryRefused();
      report_node();
    };
    const auto copy_hosts_file = [this] {
      for (const auto& [uid, entry] : statuses_.entries()) host_.FollowNodesHostsFile(entry.pod);
    };
    network_.emplace(loop_, [this] { addresses_->LookSoon(); });
    addresses_.emplace(loop_, node_, settings_.node, NodeAddresses::Hooks{resync_all, copy_hosts_file});
    iptables_.emplace(loop_, settings_, Programs());
    pod_cidr_.emplace(loop_, runtime_, settings_);
    if (!cluster_) {
      used_images_.emplace(checkpoints_);
      links_.push_back(images_.OnEnsured([this](const std::string& id) { used_images_->Note(id); }));
    }
    image_gc_.emplace(
        loop_, runtime_, settings_.images, recorder_, [this] { return ImagesToSpare(); },
        used_images_ ? &*used_images_ : nullptr);
    links_.push_back(image_gc_->OnListed(std::bind_front(&PullRecords::KeepOnly, &image_guard_.records())));
    eviction_.emplace(loop_, settings_.eviction, node_, meter_, *core_, recorder_,
                      Eviction::Hooks{[this] { return image_gc_->ReclaimAll(); }, pressure_changed,
                                      std::bind_front(&HostWrites::Measure, &host_writes_)});
    shutdown_.emplace(loop_, settings_.shutdown, node_, *core_, recorder_, resync_all);
    stats_.emplace(loop_, runtime_, meter_, *core_, node_,
                   [this](const PodUid& uid) { return csi_ ? csi_->UsageOf(uid) : std::vector<VolumeUsage>(); });
    links_.push_back(statuses_.OnChange([this](const PodUid& uid) {
      if (const StatusManager::Entry* entry = statuses_.Find(uid)) return rotator_.Track(*entry->pod, entry->status);
      rotator_.Forget(uid);
    }));
    links_.push_back(monitor_.OnChange(report_node));
    links_.push_back(monitor_.OnChange([this] {
      const std::string& problem = monitor_.health().problem;
      notifier_.SetStatus(problem.empty() ? "Running pods" : problem);
    }));
  }

  std::optional<std::vector<std::string>> ImagesToSpare() const {
    auto images = WithManifestImages(releases_->ImagesToSpare(),
                                     {file_source_ ? &file_store_ : nullptr, url_store_ ? &*url_store_ : nullptr});
    if (images && applications_) std::ranges::move(applications_->apps().ImagesToSpare(), std::back_inserter(*images));
    for (const auto& [uid, entry] : statuses_.entries()) {
      // A cluster pod that has not ended may need its images again while the registry is out of reach.
      if (!images || (!entry.pod->IsStatic() && entry.finished)) continue;
      for (const ImageUse& use : ImagesOf(entry.pod->spec)) images->push_back(use.image);
    }
    return images;
  }

  Status StartServers() {
    ServerSources sources{*core_,
                          core_->probes(),
                          *stats_,
                          runtime_,
                          [this] { return core_->Health(); },
                          [this](MetricsWriter& writer) { WriteMetrics(writer); }};
    sources.serving_hosts = [this] { return ServingHosts(node_); };
    DebugParts debug{loop_,  settings_, node_,           monitor_.health(), cri_,       calls_,
                     *core_, statuses_, core_->probes(), recorder_,         *releases_, *stats_};
    debug.manifests = [this] {
      std::vector<SourceReport> reports;
      for (auto& [source, report] : ManifestReports()) reports.push_back(std::move(report));
      return reports;
    };
    debug.provider_waits = [this] { return images_.ProviderWaits(); };
    debug.channels = [this] { return core_->Channels(); };
    debug.plugins = [this] { return registration_.registry().Report(); };
    debug.cgroup_driver = [this] { return cgroups_.knows_driver() ? std::optional(cgroups_.driver()) : std::nullopt; };
    debug.health = [this] {
      const Status health = core_->Health();
      return health ? "" : health.error().message;
    };
    if (file_source_) debug.rescan = [this] { return file_source_->Rescan(); };
    debug.checkpoints = &checkpoints_;
    if (applications_) {
      debug.apps = &applications_->apps();
      debug.rescan_app = std::bind_front(&AppFolder::Rescan, &applications_->folder());
    }
    if (cluster_) {
      sources.reviewer = &cluster_->reviewer();
      sources.issued_certificate = [this] { return cluster_->ServingCertificate(); };
      debug.cluster = [this] { return cluster_->State(); };
    }
    auto servers = Servers::Start(loop_, settings_, std::move(sources));
    if (!servers) return servers.error();
    servers_ = std::move(*servers);
    auto endpoint = DebugEndpoint::Open(std::move(debug));
    if (!endpoint) return endpoint.error();
    debug_ = std::move(*endpoint);
    return {};
  }

  std::vector<std::pair<Source, SourceReport>> ManifestReports() const {
    std::vector<std::pair<Source, SourceReport>> reports;
    if (file_source_) reports.emplace_back(Source::kFile, file_store_.Report());
    if (url_store_) reports.emplace_back(Source::kHttp, url_store_->Report());
    return reports;
  }

  void WriteMetrics(MetricsWriter& writer) const {
    core_->WriteMetrics(writer);
    calls_.WriteMetrics(writer);
    host_.WriteMetrics(writer);
    image_gc_->WriteMetrics(writer);
    credential_providers_.WriteMetrics(writer);
    eviction_->WriteMetrics(writer);
    releases_->WriteMetrics(writer);
    registration_.registry().WriteMetrics(writer);
    devices_.WriteMetrics(writer);
    managers_.WriteMetrics(writer);
    WriteManifestMetrics(writer, ManifestReports());
    if (applications_) applications_->apps().WriteMetrics(writer);
    if (services_) services_->WriteMetrics(writer);
    if (cluster_) cluster_->WriteMetrics(writer);
    if (csi_) csi_->WriteMetrics(writer);
    if (dra_) dra_->WriteMetrics(writer);
  }

  UvLoop& loop_;
  const Settings& settings_;
  NodeFacts node_;
  RuntimeCheck check_runtime_;
  SystemdNotifier notifier_{loop_};
  Recorder recorder_;
  Subscription event_log_ = recorder_.Subscribe(LogEvent);
  Checkpoints checkpoints_{loop_, CheckpointFolderWithReserve(StateFolder(settings_.paths))};
  StatusManager statuses_{loop_};

  CgroupTree cgroups_{settings_.cgroups};
  CriClient cri_{loop_, settings_.runtime, [this](int socket) {
                   cgroups_.DoubtDriver();
                   return check_runtime_(socket);
                 }};
  CallTracker calls_{loop_, recorder_, settings_.runtime.request_timeout};
  TrackedRuntime runtime_{cri_, calls_};
  RuntimeMonitor monitor_{loop_, runtime_};
  PidfdWatcher processes_{loop_};
  ImageGuard image_guard_{loop_, settings_.images, CheckpointFolder(settings_.paths.root_dir)};
  CredentialProviders credential_providers_{loop_, settings_.images.credential_providers, Programs()};
  ImagePuller images_{loop_,     settings_.images, settings_.paths.root_dir,
                      recorder_, &image_guard_,    &credential_providers_};
  NfsDriver nfs_{loop_, settings_.paths, Programs()};
  LocalDriver local_volumes_{loop_, settings_.paths, Programs()};
  InheritedDriver inherited_volumes_{loop_, settings_.paths};
  LinuxPodHost host_{loop_, settings_, node_, runtime_, monitor_.health(), cgroups_, recorder_};
  LogRotator rotator_{loop_, runtime_, settings_.paths, settings_.logs};
  RealProber prober_{loop_, ExecThrough(Views())};
  MachineMeter meter_{loop_, runtime_, cgroups_, node_, settings_};
  HostWrites host_writes_{loop_, cgroups_, settings_.paths};

  ManifestStore file_store_{loop_, Source::kFile, node_.name, checkpoints_, recorder_};
  std::optional<ManifestStore> url_store_;
  std::optional<StaticReferences> source_references_;    // What the two stores hold.
  std::optional<StaticReferences> revision_references_;  // What a pod in the loop reads.
  std::unique_ptr<Cluster> cluster_;
  UserNamespaces user_namespaces_{loop_, settings_.paths, settings_.node};
  DevicePlugins devices_{loop_, settings_.paths, node_, [this] {
                           core_->RetryRefused();
                           if (cluster_) cluster_->NodeChanged();
                         }};
  ResourceManagers managers_{loop_, settings_, checkpoints_};
  // Before the core, whose workers may be waiting inside them.
  std::optional<csi::Storage> csi_;
  std::unique_ptr<dra::DynamicResources> dra_;
  services::LinuxNetwork service_network_{loop_};
  std::optional<Services> services_;
  std::optional<Applications> applications_;
  std::optional<Releases> releases_;
  std::optional<Core> core_;
  std::optional<Adoption> adoption_;
  std::optional<ClusterUidGuard> cluster_uid_guard_;
  std::optional<FileSource> file_source_;
  std::optional<UrlSource> url_source_;

  std::optional<NodeAddresses> addresses_;
  std::optional<NetworkWatch> network_;
  std::optional<IptablesChains> iptables_;
  std::optional<PodCidrSetter> pod_cidr_;
  std::optional<UsedImages> used_images_;
  std::optional<ImageGc> image_gc_;
  std::optional<Eviction> eviction_;
  std::optional<GracefulShutdown> shutdown_;
  std::optional<NodeStats> stats_;
  PluginRegistration registration_{loop_, settings_.paths};
  std::unique_ptr<rpc::OnDemandServer> pod_resources_;
  std::unique_ptr<Servers> servers_;
  std::unique_ptr<DebugEndpoint> debug_;
  std::vector<Subscription> links_;
  TaskGroup rejections_;
};

Agent::Agent(UvLoop& loop, const Settings& settings, NodeFacts node, RuntimeCheck check_runtime)
    : parts_(std::make_unique<Parts>(loop, settings, std::move(node), std::move(check_runtime))) {}
Agent::~Agent() = default;
Status Agent::Start() { return parts_->Start(); }
Task<> Agent::Stop() { return parts_->Stop(); }

}  // namespace podloop
