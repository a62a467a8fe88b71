#pragma once

// The KubeletConfiguration and the flags, checked and with defaults filled in. Each part takes only its own group.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/features.h"
#include "api/node.h"
#include "base/log.h"
#include "base/time.h"

namespace podloop {

struct PathSettings {
  std::string root_dir = "/var/lib/kubelet";
  std::string pod_logs_dir = "/var/log/pods";
  std::string container_logs_dir = "/var/log/containers";
};

struct SourceSettings {
  std::string static_pod_path;
  std::string static_pod_url;
  std::vector<std::pair<std::string, std::string>> static_pod_url_headers;
  Duration file_check_frequency = 20s;
  Duration http_check_frequency = 20s;
  bool local_pod_names = false;
  std::string apps_dir;      // Empty: no apps.
  std::string service_cidr;  // Where Services and local names get their addresses.
  int64_t evidence_budget_bytes = 32 << 20;
};

struct RuntimeSettings {
  std::string endpoint = "unix:///run/containerd/containerd.sock";
  std::string image_endpoint;  // Empty: the same.
  Duration request_timeout = 2min;
};

struct SyncSettings {
  Duration sync_frequency = 1min;
  Duration max_restart_backoff = 300s;
  Duration first_restart_backoff = 10s;
};

// A program that hands out registry logins.
struct CredentialProvider {
  // The provider is given a token of the pod's service account.
  struct TokenAttributes {
    std::string audience;
    bool cache_by_token = false;  // Otherwise by service account.
    bool require_account = false;
    std::vector<std::string> required_annotations;
    std::vector<std::string> optional_annotations;
  };

  std::string name;
  std::string program;
  std::vector<std::string> match_images;
  Duration default_cache_duration{};
  std::string api_version;
  std::vector<std::string> args;
  std::vector<std::string> env;  // NAME=value
  std::optional<TokenAttributes> token;
};

// Which of the images on the node a pod may use without showing that it could pull them.
enum class VerificationPolicy { kNeverVerify, kNeverVerifyPreloaded, kNeverVerifyAllowlisted, kAlwaysVerify };

struct ImageSettings {
  int max_parallel_pulls = 1;  // 0: no limit.
  int pulls_per_second = 5;    // 0: no limit.
  int pull_burst = 10;
  int gc_high_percent = 85;
  int gc_low_percent = 80;
  Duration gc_minimum_age = 2min;
  Duration gc_maximum_age = 0s;  // 0: off.
  std::string sandbox_image;     // --pod-infra-container-image
  VerificationPolicy verification = VerificationPolicy::kNeverVerifyPreloaded;
  std::vector<std::string> verification_allowlist;  // Repositories, or their beginnings with a final "/*".
  std::vector<CredentialProvider> credential_providers;
};

struct LogSettings {
  int64_t max_size_bytes = 10 << 20;
  int max_files = 5;
  Duration monitor_interval = 10s;
};

enum class CgroupDriver { kCgroupfs, kSystemd };
struct CgroupSettings {
  CgroupDriver driver = CgroupDriver::kCgroupfs;
  bool per_qos = true;
  std::string root;
  bool enforce_allocatable = true;
  bool cpu_cfs_quota = true;
  Duration cpu_cfs_period = 100ms;
  int64_t pod_pids_limit = -1;
  bool single_process_oom_kill = false;
  double memory_throttling_factor = 0;  // 0: memory.high is not set.
  bool tiered_memory_reservation = false;
};

struct PodDefaults {
  std::vector<std::string> cluster_dns;
  std::string cluster_domain;
  std::string resolv_conf = "/etc/resolv.conf";
  bool seccomp_default = false;
  StringMap sysctls;
};

struct NodeSettings {
  std::string name;  // --hostname-override, else the host name in lower case. See ChooseNodeName.
  bool name_is_override = false;
  std::vector<std::string> ips;
  StringMap labels;
  int max_pods = 110;
  int pods_per_core = 0;
  ResourceList reserved;  // kubeReserved plus systemReserved; may hold "pid".
  std::vector<std::string> allowed_unsafe_sysctls;
  std::string pod_cidr;
  bool static_cpu_policy = false;
  bool static_memory_policy = false;
  bool limited_swap = false;
  Features disabled_features;
  int64_t ids_per_pod = 65536;
  bool fail_swap_on = true;
  bool fail_cgroup_v1 = false;
  int oom_score_adj = -999;
  int64_t max_open_files = 1'000'000;
  bool make_iptables_chains = true;
};

enum class TopologyPolicy { kNone, kBestEffort, kRestricted, kSingleNumaNode };
// How the CPU, memory and topology managers choose. NodeSettings says whether the first two are on.
struct PinningSettings {
  std::set<int> reserved_cpus;
  bool full_cores_only = false;
  bool strict_cpu_reservation = false;
  bool prefer_one_cache = false;
  bool distribute_across_numa = false;
  bool distribute_across_cores = false;
  bool align_by_socket = false;
  Duration reconcile_period = 10s;
  std::map<int, ResourceList> reserved_memory;  // By NUMA node.
  TopologyPolicy topology_policy = TopologyPolicy::kNone;
  bool pod_scope = false;
  bool prefer_closest_numa = false;
  int max_numa_nodes = 8;
};

// An amount, or a share of the capacity.
struct Threshold {
  int64_t amount = 0;
  double fraction = 0;
  int64_t Of(int64_t capacity) const { return amount + static_cast<int64_t>(fraction * static_cast<double>(capacity)); }
};
struct EvictionSettings {
  using BySignal = std::map<std::string, Threshold, std::less<>>;  // Such as memory.available.
  BySignal hard;
  BySignal soft;
  BySignal minimum_reclaim;
  std::map<std::string, Duration, std::less<>> soft_grace;
  Duration pressure_transition = 5min;
  Seconds max_pod_grace{0};
  bool storage_isolation = true;
};

// Pods of at least this priority, and below the next stage's, get `grace` to stop.
struct ShutdownStage {
  int32_t priority = 0;
  Duration grace{};
};

struct ServerSettings {
  std::string address = "0.0.0.0";
  int read_only_port = 0;
  std::string healthz_address = "127.0.0.1";
  int healthz_port = 10248;
  std::string debug_socket = "/run/podloop/podloop.sock";
  std::string debug_address;  // host:port on loopback; empty: off.
};

// The HTTPS server.
struct SecureServerSettings {
  bool enabled = true;
  std::string address = "0.0.0.0";
  int port = 10250;
  std::string cert_file;
  std::string key_file;
  std::string tls_min_version;
  std::vector<std::string> tls_cipher_suites;
  std::vector<int> tls_curves;  // By their IANA numbers.
  bool bootstrap_serving_certificate = false;
  std::string client_ca_file;
  bool anonymous = false;
  bool token_webhook = true;
  bool authorization_webhook = true;  // False: AlwaysAllow.
  Duration token_ttl = 2min;
  Duration allowed_ttl = 5min;
  Duration denied_ttl = 30s;
  bool debugging_handlers = true;
  bool system_log_handler = true;
  bool system_log_query = false;
  bool debug_flags_handler = true;
};

struct ClusterSettings {
  std::string kubeconfig;  // Empty: standalone.
  std::string bootstrap_kubeconfig;
  std::string cert_dir = "/var/lib/kubelet/pki";
  bool rotate_certificates = false;
  bool register_node = true;
  std::vector<Taint> taints;
  std::string provider_id;
  bool external_cloud_provider = false;
  bool controller_attach_detach = true;
  Duration volume_stats_period = 1min;  // 0: CSI volumes are not measured.
  Duration status_update_frequency = 10s;
  Duration status_report_frequency = 5min;
  Seconds lease_duration{40};
  int status_max_images = 50;
  int api_qps = 50;
  int api_burst = 100;
  int event_qps = 50;
  int event_burst = 100;
  bool offline_autonomy = false;
};

struct Settings {
  PathSettings paths;
  SourceSettings sources;
  RuntimeSettings runtime;
  SyncSettings sync;
  ImageSettings images;
  LogSettings logs;
  CgroupSettings cgroups;
  PodDefaults pod_defaults;
  NodeSettings node;
  PinningSettings pinning;
  EvictionSettings eviction;
  std::vector<ShutdownStage> shutdown;  // Lowest priority first; empty: off.
  ServerSettings server;
  SecureServerSettings secure_server;
  ClusterSettings cluster;
  log::Level log_level = log::Level::kInfo;
  log::Format log_format = log::Format::kText;
  // The effective v1beta1 KubeletConfiguration as JSON, with header values hidden.
  std::string effective_json;
};

}  // namespace podloop
