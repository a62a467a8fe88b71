#include "agent/cluster/references/cluster_references.h"

#include <fmt/core.h>

#include "agent/cluster/references/fetchers.h"
#include "agent/cluster/references/objects.h"
#include "agent/cluster/references/trust_bundles.h"
#include "api/pod_facts.h"
#include "api/schema/pod_codec.h"

namespace podloop {
namespace {

// Publishes the variables of all the Services in a selection.
class ServiceSet final : public WatchHandler {
 public:
  explicit ServiceSet(Lookups::Lookup& lookup) : lookup_(lookup) {}

  void BeginList() override { services_.clear(); }
  void Listed(JsonView object) override { services_[object["metadata"]["name"].String()] = VariablesOfService(object); }
  void EndList() override { Publish(); }
  void Changed(JsonView object) override {
    Listed(object);
    Publish();
  }
  void Deleted(JsonView object) override {
    services_.erase(object["metadata"]["name"].String());
    Publish();
  }
  void Failed(const Error& error) override { lookup_.Fail(error); }

 private:
  void Publish() {
    StringMap all;
    for (const auto& [name, variables] : services_) all.insert(variables.begin(), variables.end());
    lookup_.Publish(std::move(all));
  }

  Lookups::Lookup& lookup_;
  std::map<std::string, StringMap> services_;
};

std::string Named(std::string_view kind, std::string_view name) { return fmt::format("{} \"{}\"", kind, name); }

}  // namespace

ClusterReferences::ClusterReferences(const Parts& parts)
    : api_(parts.api),
      node_(parts.node),
      statuses_(parts.statuses),
      certificates_api_(api_),
      certificate_requests_(api_, certificates_api_, node_.name, parts.node_uid),
      certificates_(api_, certificate_requests_, parts.recorder, parts.resync),
      lookups_(api_, parts.offline_copy, parts.resync),
      forget_unused_(api_.loop(), [this] { lookups_.ForgetUnused(); }),
      status_changes_(parts.statuses.OnChange([this](const PodUid& uid) { OnStatus(uid); })) {}

void ClusterReferences::OnStatus(const PodUid& uid) {
  const StatusManager::Entry* entry = statuses_.Find(uid);
  if (entry == nullptr || entry->finished) {
    prefetched_.erase(uid);
    lookups_.Release(uid);
    certificates_.Release(uid);
  } else if (!entry->pod->IsStatic() && !IsTerminal(entry->status.phase)) {
    Prefetch(entry->pod);
  }
}

// What only a container's start asks for must be at hand when one restarts during an outage.
void ClusterReferences::Prefetch(const PodPtr& pod) {
  if (!prefetched_.insert(pod->uid).second) return;
  for (const DataRef& reference : DataRefsOf(pod->spec)) UseData(*pod, reference.kind, reference.name);
  UseServices(*pod);
  if (!pod->spec.runtime_class.empty()) UseRuntimeClass(*pod);
}

template <class T>
Task<Result<T>> ClusterReferences::Ask(PodPtr pod, LookupPtr lookup, std::string what) {
  Prefetch(pod);
  Result<Lookups::Answer> answer = co_await lookups_.Await(std::move(lookup));
  if (!answer) co_return Error{"cannot use " + what + ": " + answer.error().message, Code::kUnavailable};
  if (T* value = std::get_if<T>(&*answer)) co_return std::move(*value);
  co_return Error{"the local copy of " + what + " is damaged"};
}

Task<Result<DataPtr>> ClusterReferences::Data(PodPtr pod, DataKind kind, std::string name) {
  const std::string what = Named(kind == DataKind::kSecret ? "secret" : "configmap", name);
  Result<DataPtr> data = co_await Ask<DataPtr>(pod, UseData(*pod, kind, name), what);
  if (data && !*data) co_return Error{what + " not found", Code::kNotFound};
  co_return data;
}

Task<Result<std::string>> ClusterReferences::Token(PodPtr pod, TokenProjection token) {
  const std::string key = fmt::format("token/{}/{}/{}", pod->uid.value, token.lifetime.count(), token.audience);
  const auto fetch = [&](Lookup& lookup) { return KeepTokenFresh(api_, lookup, pod, token); };
  return Ask<std::string>(pod, lookups_.Use(pod->uid, key, fetch),
                          Named("a token of service account", pod->spec.service_account));
}

Task<Result<std::string>> ClusterReferences::TrustBundle(PodPtr pod, TrustBundleProjection source) {
  if (source.name.empty() && !source.selector) {
    if (source.optional) co_return std::string();
    co_return Error{DescribeBundles(source) + " not found: without a labelSelector none matches", Code::kNotFound};
  }
  const std::string what = DescribeBundles(source);
  const auto fetch = [&](Lookup& lookup) { return FollowBundles(lookup, source); };
  const std::string key = fmt::format("trust/{}/{} {}", source.name, source.signer, source.selector.value_or(""));
  Result<std::string> pem = co_await Ask<std::string>(pod, lookups_.Use(pod->uid, key, fetch), what);
  if (pem && pem->empty() && !source.optional) co_return Error{what + " not found", Code::kNotFound};
  co_return pem;
}

Task<Result<PodCredential>> ClusterReferences::Certificate(PodPtr pod, std::string source_name,
                                                           CertificateProjection source) {
  return certificates_.Get(std::move(pod), std::move(source_name), std::move(source));
}

Task<Result<ServiceAccount>> ClusterReferences::Account(PodPtr pod) {
  const std::string& name = pod->spec.service_account;
  const auto fetch = [&](Lookup& lookup) { return PollAccount(api_, lookup, pod->ns, name); };
  return Ask<ServiceAccount>(pod, lookups_.Use(pod->uid, "serviceaccounts/" + pod->ns + "/" + name, fetch),
                             Named("service account", name));
}

Task<Result<BoundVolume>> ClusterReferences::Claim(PodPtr pod, ClaimVolume claim) {
  const auto fetch = [&](Lookup& lookup) { return FetchClaim(api_, lookup, pod, claim, node_); };
  LookupPtr lookup = lookups_.Use(pod->uid, "claim/" + pod->uid.value + "/" + claim.claim_name, fetch);
  Result<BoundVolume> volume =
      co_await Ask<BoundVolume>(pod, std::move(lookup), Named("PersistentVolumeClaim", claim.claim_name));
  if (volume) volume->read_only = claim.read_only;
  co_return volume;
}

Task<Result<StringMap>> ClusterReferences::ServiceVariables(PodPtr pod) {
  StringMap all;
  for (const LookupPtr& lookup : UseServices(*pod)) {
    Result<StringMap> variables = co_await Ask<StringMap>(pod, lookup, "the cluster's Services");
    if (!variables) co_return variables;
    all.merge(*variables);
  }
  co_return all;
}

Task<Result<std::string>> ClusterReferences::RuntimeHandler(PodPtr pod) {
  if (pod->spec.runtime_class.empty()) co_return std::string();
  co_return co_await Ask<std::string>(pod, UseRuntimeClass(*pod), Named("RuntimeClass", pod->spec.runtime_class));
}

Lookups::LookupPtr ClusterReferences::UseData(const Pod& pod, DataKind kind, const std::string& name) {
  const std::string resource = kind == DataKind::kSecret ? "secrets" : "configmaps";
  return lookups_.Use(pod.uid, resource + "/" + pod.ns + "/" + name, [&](Lookup& lookup) {
    return FollowData(lookup, {CorePath(pod.ns, resource), "metadata.name=" + name}, kind);
  });
}

// The pod's own namespace comes first, and wins. Other namespaces' Services are never fetched.
std::vector<Lookups::LookupPtr> ClusterReferences::UseServices(const Pod& pod) {
  std::vector<LookupPtr> used;
  const auto use = [&](const std::string& ns, const std::string& selector) {
    used.push_back(lookups_.Use(pod.uid, "services/" + ns + "/" + selector, [&](Lookup& lookup) {
      return FollowServices(lookup, {CorePath(ns, "services"), selector});
    }));
  };
  if (pod.spec.service_links) use(pod.ns, "");
  if (!pod.spec.service_links || pod.ns != "default") use("default", "metadata.name=kubernetes");
  return used;
}

// For each pod by itself, since a class may be deleted and made again with another handler.
Lookups::LookupPtr ClusterReferences::UseRuntimeClass(const Pod& pod) {
  return lookups_.Use(pod.uid, "handler/" + pod.uid.value,
                      [&](Lookup& lookup) { return FetchRuntimeHandler(api_, lookup, pod.spec.runtime_class); });
}

Task<> ClusterReferences::Follow(Lookup& lookup, Selection selection, WatchHandler& handler) {
  while (watches_ >= kMaxWatches) {
    co_await ListUntilHeard(api_, selection, handler);
    co_await lookup.RestFor(50s + api_.loop().Jitter(10s));
  }
  const std::unique_ptr<size_t, decltype([](size_t* count) { --*count; })> slot(&++watches_);
  co_await ListAndWatch(api_, selection, handler);
}

Task<> ClusterReferences::FollowData(Lookup& lookup, Selection selection, DataKind kind) {
  const auto publish = [&](JsonView object) {
    const Result<DataPtr> data = object ? DecodeClusterData(object, kind) : DataPtr();
    data ? lookup.Publish(*data) : lookup.Fail(data.error());
  };
  SingleObject handler(publish, [&](const Error& error) { lookup.Fail(error); });
  co_await Follow(lookup, std::move(selection), handler);
}

Task<> ClusterReferences::FollowBundles(Lookup& lookup, TrustBundleProjection source) {
  TrustBundleSet bundles(certificates_api_, std::move(source), lookup);
  // A bundle may hold a mebibyte, hence the short pages.
  const auto follow = [&](std::string path) {
    return Follow(lookup, {std::move(path), bundles.FieldSelector(), /*page_size=*/10}, bundles);
  };
  co_await certificates_api_.Follow(CertificatesApi::kBundles, bundles, follow);
}

Task<> ClusterReferences::FollowServices(Lookup& lookup, Selection selection) {
  ServiceSet services(lookup);
  co_await Follow(lookup, std::move(selection), services);
}

}  // namespace podloop
