#include "agent/cluster/cluster.h"

#include "agent/cluster/node/api_reviewer.h"
#include "agent/cluster/node/event_writer.h"
#include "agent/cluster/node/lease.h"
#include "agent/cluster/node/node_reporter.h"
#include "agent/cluster/pods/cluster_pods.h"
#include "agent/cluster/references/cluster_references.h"
#include "agent/cluster/transport/connection.h"
#include "agent/node/machine.h"
#include "base/files.h"

namespace podloop {
namespace {

// Switching the option off takes the Secrets off the disk.
Checkpoints* OfflineCopy(const Cluster::Parts& parts) {
  if (parts.settings.cluster.offline_autonomy) return &parts.checkpoints;
  for (const CheckpointKind kind : {OfflinePods::kKind, Lookups::kKind, NodeWatch::kKind}) {
    parts.checkpoints.Load(kind,
                           [&](const Checkpoints::Record& record) { parts.checkpoints.Erase(kind, record.name); });
    parts.checkpoints.KeepSetAsideOnly(kind, {});
  }
  return nullptr;
}

class JoinedCluster final : public Cluster {
 public:
  JoinedCluster(const Parts& parts, ChosenKubeconfig kubeconfig)
      : parts_(parts),
        own_labels_(parts.node.labels),
        offline_copy_(OfflineCopy(parts)),
        connection_(parts.loop, parts.settings.cluster, parts.node.name, std::move(kubeconfig)),
        events_(api(), parts.node.name, parts.recorder),
        reviewer_(api(), parts.node.name),
        references_({.api = api(),
                     .node = parts.node,
                     .statuses = parts.statuses,
                     .recorder = parts.recorder,
                     .offline_copy = offline_copy_,
                     .node_uid = [this] { return node_.uid(); },
                     .resync = [this](const PodUid& uid) { Resync(uid); }}),
        node_(api(), parts.node, offline_copy_),
        lease_(api(), node_, parts.node.name, parts.settings.cluster.lease_duration) {
    if (parts.settings.cluster.external_cloud_provider) parts.node.cloud_addresses.emplace();
    const SecureServerSettings& server = parts.settings.secure_server;
    if (server.bootstrap_serving_certificate && server.cert_file.empty()) RotateServingCertificate();
  }

  void Start(PodSink& sink, const PodDirectory& directory, std::function<void()> on_node_change) override {
    sink_ = &sink;
    parts_.recorder.Send(nullptr, {.reason = "Starting", .message = "Starting kubelet."});
    pods_.emplace(ClusterPods::Parts{api(), parts_.node.name, sink, parts_.statuses, directory, offline_copy_});
    subscriptions_ = {
        node_.OnChange(std::move(on_node_change)), node_.OnChange([this] { pods_->NodeHeard(node_.uid()); }),
        node_.OnChange([this] { FollowAddresses(); }), pods_->source().OnList([this] { references_.PodsListed(); })};
    if (node_.heard()) pods_->NodeHeard(node_.uid());
    FollowAddresses();
    NodeSources state{parts_.settings, parts_.node, parts_.runtime_health, ReadMachineInfo()};
    reporter_.emplace(api(), node_, std::move(state), own_labels_, parts_.runtime, parts_.recorder);
  }

  void Stop() override {
    subscriptions_.clear();
    reporter_.reset();
    pods_.reset();
    sink_ = nullptr;
  }

  void NodeChanged() override {
    FollowAddresses();
    if (reporter_) reporter_->Wake();
  }

  ApiServer& api() override { return connection_.api(); }
  NodeWatch& node() override { return node_; }
  References& references() override { return references_; }
  Reviewer& reviewer() override { return reviewer_; }
  std::optional<KeyPair> ServingCertificate() const override { return serving_ ? serving_->current() : std::nullopt; }

  ClusterState State() const override {
    return {.server = connection_.server(),
            .connected = connection_.api().connected(),
            .registered = static_cast<bool>(node_.object()),
            .pods_listed = pods_ && pods_->listed(),
            .running_offline_copy = pods_ && pods_->running_offline_copy(),
            .last_error = connection_.api().last_error()};
  }

  void WriteMetrics(MetricsWriter& out) const override {
    connection_.api().WriteMetrics(out);
    out.Gauge("podloop_api_status_backlog", "Pods whose status waits to be sent to the API server.")
        .Add(pods_ ? pods_->status_backlog() : 0);
    out.Counter("podloop_api_events_dropped_total", "Events that were over a limit, or that the API server refused.")
        .Add(events_.dropped());
    WriteRotationMetrics(out, "client", connection_.rotation());
    WriteRotationMetrics(out, "server", serving_.get());
  }

 private:
  std::vector<std::string> Hosts() const { return ServingHosts(parts_.node); }

  void Resync(const PodUid& uid) {
    if (sink_ != nullptr) sink_->Resync(uid);
  }

  void FollowAddresses() {
    if (serving_) serving_->HostsChanged();
    const NodeFacts& node = parts_.node;
    const std::string own = !node.stand_in_ip.empty() || node.ips.empty() ? node.stand_in_ip : node.ips.front();
    // A connection from an address that has gone stays silent, and would hide changes until it times out.
    const std::string before = std::exchange(own_ip_, own);
    if (before.empty() || before == own) return;
    api().Reconnect();
    api().RetrySoon();
  }

  void RotateServingCertificate() {
    serving_ = std::make_unique<CertificateRotation>(
        parts_.loop, CertificateRotation::Options{
                         .store = {AbsolutePath(parts_.settings.cluster.cert_dir), "kubelet-server"},
                         .request = [this](bool) { return RequestCertificate(api(), parts_.node.name, Hosts()); },
                         .hosts = [this] { return Hosts(); }});
  }

  void WriteRotationMetrics(MetricsWriter& out, const std::string& side, const CertificateRotation* rotation) const {
    if (rotation == nullptr) return;
    const std::string errors = side == "client" ? "kubelet_certificate_manager_client_expiration_renew_errors"
                                                : "kubelet_server_expiration_renew_errors";
    out.Counter(errors + "_total", "Failed attempts to get a new certificate.").Add(rotation->failures());
    // The name that the usual alerts ask for. A counter may not have it, for want of the suffix.
    out.Gauge(errors, "Failed attempts to get a new certificate, under the kubelet's name.").Add(rotation->failures());
    if (!rotation->current()) return;
    out.Gauge("kubelet_certificate_manager_" + side + "_ttl_seconds", "Seconds until the certificate expires.")
        .Add(ToSeconds(rotation->expires_at() - parts_.loop.WallNow()));
  }

  Parts parts_;
  StringMap own_labels_;  // The facts' labels become the Node's.
  Checkpoints* offline_copy_;
  std::string own_ip_;
  PodSink* sink_ = nullptr;
  ClusterConnection connection_;
  EventWriter events_;
  ApiReviewer reviewer_;
  ClusterReferences references_;
  NodeWatch node_;
  NodeLease lease_;
  std::unique_ptr<CertificateRotation> serving_;
  std::optional<ClusterPods> pods_;
  std::optional<NodeReporter> reporter_;
  std::vector<Subscription> subscriptions_;
};

}  // namespace

Result<std::unique_ptr<Cluster>> Cluster::Open(Parts parts) {
  Result<ChosenKubeconfig> kubeconfig = ChooseKubeconfig(parts.settings.cluster, parts.loop.WallNow());
  if (!kubeconfig) return kubeconfig.error();
  return std::make_unique<JoinedCluster>(parts, std::move(*kubeconfig));
}

}  // namespace podloop
