#pragma once

#include <memory>

#include "api/container.h"
#include "api/ids.h"
#include "api/pod_claims.h"
#include "api/pod_status.h"
#include "api/reason.h"
#include "api/volume.h"
#include "base/json.h"

namespace podloop {

enum class DnsPolicy { kClusterFirst, kClusterFirstWithHostNet, kDefault, kNone };

struct PodSecurity : SharedSecurity {
  std::vector<int64_t> supplemental_groups;
  bool strict_supplemental_groups = false;
  std::optional<int64_t> fs_group;
  bool fs_group_on_root_mismatch = false;
  std::vector<std::pair<std::string, std::string>> sysctls;
};

struct DnsConfig {
  std::vector<std::string> servers;
  std::vector<std::string> searches;
  std::vector<std::string> options;  // "name" or "name:value".
  bool operator==(const DnsConfig&) const = default;
};

struct HostAlias {
  std::string ip;
  std::vector<std::string> hostnames;
  bool operator==(const HostAlias&) const = default;
};

struct Toleration {
  enum class Operator { kEqual, kExists, kLess, kGreater };
  std::string key;
  Operator op = Operator::kEqual;
  std::string value;
  std::string effect;
};

struct NodeRequirement {
  std::string key;
  std::string op;  // In, NotIn, Exists, DoesNotExist, Gt or Lt.
  std::vector<std::string> values;
};
struct NodeSelectorTerm {
  std::vector<NodeRequirement> labels;
  std::vector<NodeRequirement> fields;
};

struct PodSpec {
  // Init containers and sidecars first, then regular, then ephemeral ones; each group in manifest order.
  std::vector<Container> containers;
  std::vector<Volume> volumes;
  RestartPolicy restart_policy = RestartPolicy::kAlways;
  Seconds termination_grace{30};
  std::optional<Seconds> active_deadline;
  bool host_network = false;
  bool host_pid = false;
  bool host_ipc = false;
  bool host_users = true;
  bool share_process_namespace = false;
  PodSecurity security;
  std::string hostname;
  std::string hostname_override;
  std::string subdomain;
  bool hostname_as_fqdn = false;
  std::vector<HostAlias> host_aliases;
  DnsPolicy dns_policy = DnsPolicy::kClusterFirst;
  DnsConfig dns_config;
  std::string node_name;
  StringMap node_selector;
  std::optional<std::vector<NodeSelectorTerm>> required_node_affinity;
  std::vector<Toleration> tolerations;
  std::string os;
  std::string priority_class;
  std::optional<int32_t> priority;
  std::string service_account;
  bool service_links = true;
  std::vector<std::string> image_pull_secrets;
  std::vector<std::string> readiness_gates;
  std::string runtime_class;
  ResourceList overhead;
  Resources resources;     // Pod-level.
  std::optional<Qos> qos;  // The API server's verdict, which versions reach by different rules.
};

enum class Source { kFile, kHttp, kApi, kApp };
inline constexpr Source kSources[] = {Source::kFile, Source::kHttp, Source::kApi, Source::kApp};

// What the podloop.io/ annotations ask for. Only the back-off cap applies to a pod that is not from a file.
struct PodloopOptions {
  std::optional<Duration> max_restart_backoff;
  std::optional<Duration> revert_after;
  bool restart_on_config_change = false;
  std::vector<std::string> devices;
};

// A change of size that the node has not accepted.
struct PendingResize {
  Cause cause;                       // kDeferred or kInfeasible.
  bool judged = false;               // Until the node knows what runs on it, `cause` is only the last verdict.
  int64_t allocated_generation = 0;  // The one whose sizes the pod has.
  bool operator==(const PendingResize&) const = default;
};

struct Pod {
  PodUid uid;
  std::string name;  // For a manifest's pod, with the node suffix.
  std::string ns = "default";
  Source source = Source::kFile;
  std::string manifest_name;  // A static pod's name without the suffix.
  std::string origin;         // A static pod's file, URL or app.
  std::string manifest_hash;  // A static pod's ManifestHash, whatever its UID.
  StringMap labels;
  StringMap annotations;  // The kubernetes.io/config.* ones included.
  int64_t generation = 0;
  WallTime created_at;
  WallTime deleted_at;  // Set once the API server has been asked to delete it.
  std::optional<Seconds> deletion_grace;
  PodSpec spec;
  PodloopOptions options;
  // Each valid field that podloop cannot honour, as "spec.volumes[0].rbd: ...". Any entry holds a new pod back.
  std::vector<std::string> unsupported;
  std::vector<std::string> unknown_fields;  // Those of a newer API server that the pod runs without.
  // While this is set, `spec` has the sizes that are allocated, and `spec_json` those that are desired.
  std::shared_ptr<const PendingResize> pending_resize;
  // The whole defaulted spec, with the fields that are only carried along.
  std::string spec_json;
  // Metadata that is only carried along, such as ownerReferences, as JSON members without braces.
  std::string metadata_json;
  // Of the status at the API server: what seeds ours, and the conditions that others own.
  std::shared_ptr<const PodStatus> api_status;
  std::shared_ptr<const PodClaims> claims;  // Null if it has none.

  // Such an extended resource is no matter for admission or for a device plugin.
  bool IsBackedByClaim(std::string_view resource) const { return claims && claims->Backs(resource); }
  // No API server owns it, so nobody would put it elsewhere: it waits for room, and returns after an eviction.
  bool IsStatic() const { return source != Source::kApi; }
  bool IsFromManifest() const { return source == Source::kFile || source == Source::kHttp; }
  bool IsFromApp() const { return source == Source::kApp; }
  bool IsAppReplica() const { return IsFromApp() && spec.restart_policy == RestartPolicy::kAlways; }
  // Once it has ended, nothing but a user runs it again.
  bool IsAppJob() const { return IsFromApp() && !IsAppReplica(); }
  bool IsBeingDeleted() const { return deleted_at != WallTime(); }
  std::string FullName() const { return ns + "/" + name; }
  const Container* FindContainer(std::string_view container_name) const {
    for (const Container& container : spec.containers) {
      if (container.name == container_name) return &container;
    }
    return nullptr;
  }
};

// A pod never changes; an update is a new object.
using PodPtr = std::shared_ptr<const Pod>;

// The value of kubernetes.io/config.source.
inline std::string_view Name(Source source) {
  if (source == Source::kApp) return "app";
  return source == Source::kFile ? "file" : source == Source::kHttp ? "http" : "api";
}

// <name>_<namespace>(<uid>), as the kubelet's messages name a pod.
inline std::string KubeletName(const Pod& pod) { return pod.name + "_" + pod.ns + "(" + pod.uid.value + ")"; }

}  // namespace podloop
