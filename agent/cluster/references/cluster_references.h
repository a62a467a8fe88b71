#pragma once

#include <set>

#include "agent/cluster/client/list_watch.h"
#include "agent/cluster/references/lookups.h"
#include "agent/cluster/references/pod_certificates.h"
#include "api/node.h"
#include "status/status_manager.h"

namespace podloop {

// Answers what cluster pods refer to, from the API server. A pod holds its lookups until it has finished.
class ClusterReferences final : public References {
 public:
  // Each watch is a TLS connection. Objects beyond this many are read for each new pod, and once a minute.
  static constexpr size_t kMaxWatches = 48;

  struct Parts {
    ApiServer& api;
    const NodeFacts& node;
    StatusManager& statuses;
    Recorder& recorder;
    Checkpoints* offline_copy;
    std::function<std::string()> node_uid;  // Gives nothing while there is no Node.
    // Is called for a pod when something that it has asked for changes or appears.
    std::function<void(const PodUid&)> resync;
  };
  explicit ClusterReferences(const Parts& parts);

  Task<Result<DataPtr>> Data(PodPtr pod, DataKind kind, std::string name) override;
  Task<Result<std::string>> Token(PodPtr pod, TokenProjection token) override;
  Task<Result<std::string>> TrustBundle(PodPtr pod, TrustBundleProjection source) override;
  Task<Result<PodCredential>> Certificate(PodPtr pod, std::string source_name, CertificateProjection source) override;
  Task<Result<ServiceAccount>> Account(PodPtr pod) override;
  Task<Result<BoundVolume>> Claim(PodPtr pod, ClaimVolume claim) override;
  Task<Result<StringMap>> ServiceVariables(PodPtr pod) override;
  Task<Result<std::string>> RuntimeHandler(PodPtr pod) override;

  // After the pods have been listed, what the local copy holds for others can go.
  void PodsListed() { forget_unused_.StartNoLaterThan(api_.loop().Now() + 1min); }
  size_t size() const { return lookups_.size() + certificates_.size(); }

 private:
  using Lookup = Lookups::Lookup;
  using LookupPtr = Lookups::LookupPtr;

  void OnStatus(const PodUid& uid);
  void Prefetch(const PodPtr& pod);
  template <class T>
  Task<Result<T>> Ask(PodPtr pod, LookupPtr lookup, std::string what);
  LookupPtr UseData(const Pod& pod, DataKind kind, const std::string& name);
  std::vector<LookupPtr> UseServices(const Pod& pod);
  LookupPtr UseRuntimeClass(const Pod& pod);

  Task<> Follow(Lookup& lookup, Selection selection, WatchHandler& handler);
  Task<> FollowData(Lookup& lookup, Selection selection, DataKind kind);
  Task<> FollowBundles(Lookup& lookup, TrustBundleProjection source);
  Task<> FollowServices(Lookup& lookup, Selection selection);

  ApiServer& api_;
  const NodeFacts& node_;
  const StatusManager& statuses_;
  size_t watches_ = 0;
  std::set<PodUid> prefetched_;
  CertificatesApi certificates_api_;
  CertificateRequests certificate_requests_;
  PodCertificates certificates_;
  Lookups lookups_;
  Timer forget_unused_;
  Subscription status_changes_;
};

}  // namespace podloop
