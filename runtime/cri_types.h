#pragma once

// The parts of CRI v1 that podloop uses, as plain types. Protobuf stays inside the client and the fake's server.

#include <optional>
#include <string>
#include <vector>

#include "api/observed.h"
#include "api/pod.h"
#include "api/settings.h"

namespace podloop::cri {

inline constexpr std::string_view kPodNameLabel = "io.kubernetes.pod.name";
inline constexpr std::string_view kPodNamespaceLabel = "io.kubernetes.pod.namespace";
inline constexpr std::string_view kPodUidLabel = "io.kubernetes.pod.uid";
inline constexpr std::string_view kContainerNameLabel = "io.kubernetes.container.name";
// Which run of its pod a sandbox or container belongs to. Absent means 0.
inline constexpr std::string_view kLifeLabel = "podloop.io/life";
inline constexpr std::string_view kHashAnnotation = "io.kubernetes.container.hash";
inline constexpr std::string_view kRestartCountAnnotation = "io.kubernetes.container.restartCount";
inline constexpr std::string_view kTerminationPathAnnotation = "io.kubernetes.container.terminationMessagePath";
inline constexpr std::string_view kGraceAnnotation = "io.kubernetes.pod.terminationGracePeriod";
// On a sidecar, so that it stops in its turn even if neither a manifest nor a record is left.
inline constexpr std::string_view kStopRankAnnotation = "podloop.io/stop-rank";
// On the containers of a cluster's pod: the size that each was made with.
inline constexpr std::string_view kSizeAnnotation = "podloop.io/size";
inline constexpr std::string_view kSourceAnnotation = "kubernetes.io/config.source";

// The host's user and group ids that a pod sees from 0.
struct IdRange {
  uint32_t first = 0;
  uint32_t count = 0;
  bool operator==(const IdRange&) const = default;
};

enum class NamespaceMode { kPod, kContainer, kNode, kTarget };
struct Namespaces {
  NamespaceMode network = NamespaceMode::kPod;
  NamespaceMode pid = NamespaceMode::kContainer;
  NamespaceMode ipc = NamespaceMode::kPod;
  ContainerId target;
  std::optional<IdRange> user{};  // Without one, the host's users.
};

struct LinuxResources {
  int64_t cpu_period = 0;
  int64_t cpu_quota = 0;
  int64_t cpu_shares = 0;
  int64_t memory_limit = 0;
  int64_t memory_swap_limit = 0;
  int64_t oom_score_adj = 0;
  std::map<std::string, uint64_t> hugepage_limits;  // By page size, such as 2MB.
  StringMap unified;
  std::string cpus{};  // Lists such as 0-1,6. Empty: all, or in an update, as they are.
  std::string memory_nodes{};
};

// A sandbox uses the fields up to `seccomp`.
struct SecurityContext {
  Namespaces namespaces;
  bool privileged = false;
  std::optional<int64_t> run_as_user;
  std::optional<int64_t> run_as_group;
  std::vector<int64_t> supplemental_groups;
  bool strict_supplemental_groups = false;
  std::optional<SeLinuxOptions> selinux;
  std::optional<SecurityProfile> seccomp;
  std::optional<SecurityProfile> apparmor;
  std::string run_as_username;
  std::vector<std::string> add_capabilities;
  std::vector<std::string> drop_capabilities;
  bool read_only_root = false;
  bool no_new_privileges = false;
  std::vector<std::string> masked_paths;
  std::vector<std::string> read_only_paths;
};

struct SandboxMetadata {
  std::string name;
  std::string ns;
  PodUid uid;
  int attempt = 0;
};

struct SandboxConfig {
  SandboxMetadata metadata;
  std::string hostname;
  std::string log_directory;
  DnsConfig dns;
  std::vector<ContainerPort> ports;
  StringMap labels;
  StringMap annotations;
  std::string cgroup_parent;
  SecurityContext security;
  StringMap sysctls;
  LinuxResources overhead;
  LinuxResources resources;
  std::string runtime_handler;
};

struct Mount {
  std::string container_path;
  std::string host_path;
  bool read_only = false;
  bool recursive_read_only = false;
  bool selinux_relabel = false;
  Propagation propagation = Propagation::kNone;
  std::optional<IdRange> id_mapping{};
  std::string image_id{};  // In place of `host_path`, with the next two.
  std::string user_image{};
  std::string image_sub_path{};
  bool operator==(const Mount&) const = default;
};

struct Device {
  std::string container_path;
  std::string host_path;
  std::string permissions = "rwm";  // Read, write and mknod.
  bool operator==(const Device&) const = default;
};

struct ContainerConfig {
  std::string name;
  int attempt = 0;
  std::string image_ref;
  std::string user_image;
  std::vector<std::string> command;
  std::vector<std::string> args;
  std::string working_dir;
  std::vector<std::pair<std::string, std::string>> env;
  std::vector<Mount> mounts;
  std::vector<Device> devices;
  std::vector<std::string> cdi_devices;  // Such as vendor.com/gpu=0; the runtime resolves them.
  StringMap labels;
  StringMap annotations;
  std::string log_path;
  bool keep_stdin_open = false;
  bool stdin_once = false;
  bool tty = false;
  LinuxResources resources;
  SecurityContext security;
  int stop_signal = 0;  // In CRI's enum.
};

// List entries keep only what the relist needs, which keeps it small.
struct SandboxEntry {
  SandboxId id;
  SandboxMetadata metadata;
  bool ready = false;
  std::string source;  // kSourceAnnotation
};
struct ContainerEntry {
  ContainerId id;
  SandboxId sandbox;
  PodUid pod;  // kPodUidLabel
  std::string name;
  int attempt = 0;
  InstanceState state = InstanceState::kCreated;
  std::string image_ref;
};

struct SandboxStatus {
  SandboxId id;
  SandboxMetadata metadata;
  bool ready = false;
  bool host_network = false;
  std::vector<std::string> ips;
  StringMap labels;
  StringMap annotations;
  int pid = 0;       // Only if verbose, and 0 if the runtime does not say.
  std::string info;  // Only if verbose: the runtime's own JSON.
};

struct ContainerStatus {
  ContainerId id;
  std::string name;
  int attempt = 0;
  InstanceState state = InstanceState::kCreated;
  WallTime started_at;
  WallTime finished_at;
  int exit_code = 0;
  std::string reason;
  std::string message;
  std::string image;
  std::string image_ref;
  std::string image_id;  // Empty if the runtime does not say.
  StringMap labels;
  StringMap annotations;
  std::vector<Mount> mounts;
  std::string log_path;
  std::optional<ContainerUser> user;
  int pid = 0;  // As for a sandbox.
  std::string info;
};

struct Version {
  std::string runtime_name;
  std::string runtime_version;
};

struct RuntimeHandler {
  std::string name;
  bool recursive_read_only = false;
  bool user_namespaces = false;
};
struct RuntimeStatus {
  bool runtime_ready = false;
  std::string runtime_problem;
  bool network_ready = false;
  std::string network_problem;
  std::vector<RuntimeHandler> handlers;
  bool supplemental_groups_policy = false;
  StringMap info;  // Only if verbose.
};

enum class Caller { kAgent, kDetached };

struct ExecOutput {
  int exit_code = 0;
  std::string out;
  std::string err;
};

struct StreamRequest {
  enum class Kind { kExec, kAttach, kPortForward };
  Kind kind = Kind::kExec;
  ContainerId container;
  SandboxId sandbox;  // For kPortForward.
  std::vector<std::string> command;
  std::vector<int> ports;
  bool input = false;
  bool output = false;
  bool error = false;
  bool tty = false;
};

struct ContainerStats {
  ContainerId id;
  PodUid pod;
  std::string name;
  WallTime at;
  uint64_t cpu_nanoseconds = 0;
  uint64_t working_set_bytes = 0;
  uint64_t usage_bytes = 0;
  uint64_t rss_bytes = 0;
  uint64_t writable_layer_bytes = 0;
  uint64_t writable_layer_inodes = 0;
};

struct Image {
  std::string id;
  std::vector<std::string> tags;
  std::vector<std::string> digests;
  uint64_t size_bytes = 0;
  std::optional<int64_t> uid;
  std::string username;
  bool pinned = false;
};

struct Credentials {
  std::string username;
  std::string password;
  std::string identity_token;
  std::string registry_token;
  std::string server;
};

struct ImageFilesystem {
  std::string mountpoint;
  uint64_t used_bytes = 0;
  std::string container_mountpoint{};  // Of the writable layers. Empty if the runtime does not say.
};

}  // namespace podloop::cri
