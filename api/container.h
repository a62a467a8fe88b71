#pragma once

// The fields of a container that a node acts on, with Kubernetes' defaults filled in.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "api/quantity.h"
#include "base/time.h"

namespace podloop {

using PortRef = std::variant<int, std::string>;  // A number, or the name of one of the container's ports.

struct ExecAction {
  std::vector<std::string> command;
};
struct HttpGetAction {
  std::string path = "/";
  PortRef port;
  std::string host;
  bool https = false;
  std::vector<std::pair<std::string, std::string>> headers;
};
struct TcpSocketAction {
  PortRef port;
  std::string host;
};
struct GrpcAction {
  int port = 0;
  std::string service;
};
struct SleepAction {
  Seconds duration{};
};
// Probes never sleep and hooks never use gRPC.
using Handler = std::variant<ExecAction, HttpGetAction, TcpSocketAction, GrpcAction, SleepAction>;

struct Probe {
  Handler handler;
  Seconds initial_delay{0};
  Seconds timeout{1};
  Seconds period{10};
  int success_threshold = 1;
  int failure_threshold = 3;
  std::optional<Seconds> termination_grace;
};

enum class Protocol { kTcp, kUdp, kSctp };
struct ContainerPort {
  std::string name;
  int container_port = 0;
  int host_port = 0;
  Protocol protocol = Protocol::kTcp;
  std::string host_ip;
};

enum class DataKind { kConfigMap, kSecret };
struct DataRef {
  DataKind kind = DataKind::kConfigMap;
  std::string name;
  bool optional = false;
  auto operator<=>(const DataRef&) const = default;
};
struct KeyRef {
  DataRef object;
  std::string key;
};
struct FieldRef {
  std::string path;  // Such as metadata.labels['tier'].
};
struct ResourceRef {
  std::string container;  // Empty: the one that asks.
  std::string resource;   // Such as limits.memory.
  Quantity divisor = Quantity::Of(1);
};
// A variable in a file that an earlier container has left in an emptyDir.
struct FileKeyRef {
  std::string volume;
  std::string path;
  std::string key;
  bool optional = false;
};
struct EnvVar {
  std::string name;
  std::variant<std::string, FieldRef, ResourceRef, KeyRef, FileKeyRef> value;
};
struct EnvFrom {
  std::string prefix;
  DataRef object;
};

enum class Propagation { kNone, kHostToContainer, kBidirectional };
enum class RecursiveReadOnly { kDisabled, kIfPossible, kEnabled };
struct VolumeMount {
  std::string name;
  std::string mount_path;
  std::string sub_path;
  std::string sub_path_expr;
  bool read_only = false;
  RecursiveReadOnly recursive_read_only = RecursiveReadOnly::kDisabled;
  Propagation propagation = Propagation::kNone;
};

// A claim that the container gets as a block device.
struct VolumeDevice {
  std::string name;
  std::string device_path;
};

struct SeLinuxOptions {
  std::string user, role, type, level;
  bool operator==(const SeLinuxOptions&) const = default;
};
struct SecurityProfile {
  enum class Type { kRuntimeDefault, kUnconfined, kLocalhost };
  Type type = Type::kRuntimeDefault;
  std::string localhost_profile;
  bool operator==(const SecurityProfile&) const = default;
};
// What both a pod and a container can set. The container's value wins, field by field.
struct SharedSecurity {
  std::optional<int64_t> run_as_user;
  std::optional<int64_t> run_as_group;
  std::optional<bool> run_as_non_root;
  std::optional<SeLinuxOptions> selinux;
  std::optional<SecurityProfile> seccomp;
  std::optional<SecurityProfile> apparmor;  // For a container, from the field or else the pod's annotation.
};
struct ContainerSecurity : SharedSecurity {
  std::vector<std::string> add_capabilities;
  std::vector<std::string> drop_capabilities;
  bool privileged = false;
  bool read_only_root = false;
  std::optional<bool> allow_privilege_escalation;
  bool unmasked_proc = false;
};

enum class RestartPolicy { kAlways, kOnFailure, kNever };
enum class RestartAction { kRestart, kRestartAll };
struct RestartRule {
  RestartAction action = RestartAction::kRestart;
  bool negated = false;  // operator: NotIn
  std::vector<int> exit_codes;
};

enum class ContainerRole { kInit, kSidecar, kRegular, kEphemeral };
enum class PullPolicy { kIfNotPresent, kAlways, kNever };

struct Container {
  std::string name;
  ContainerRole role = ContainerRole::kRegular;
  std::string image;
  PullPolicy pull_policy = PullPolicy::kIfNotPresent;
  std::vector<std::string> command;
  std::vector<std::string> args;
  std::string working_dir;
  std::vector<ContainerPort> ports;
  std::vector<EnvFrom> env_from;
  std::vector<EnvVar> env;
  Resources resources;
  bool restarts_for_cpu = false;  // Its resizePolicy, here and in the next.
  bool restarts_for_memory = false;
  std::optional<RestartPolicy> restart_policy;
  std::vector<RestartRule> restart_rules;
  std::vector<VolumeMount> mounts;
  std::vector<VolumeDevice> volume_devices;
  std::optional<Probe> liveness;
  std::optional<Probe> readiness;
  std::optional<Probe> startup;
  std::optional<Handler> post_start;
  std::optional<Handler> pre_stop;
  std::string stop_signal;  // Empty for the image's.
  std::string termination_message_path = "/dev/termination-log";
  bool fallback_to_logs = false;
  ContainerSecurity security;
  bool keep_stdin_open = false;
  bool stdin_once = false;
  bool tty = false;
  std::string target_container;  // Ephemeral containers only.
};

}  // namespace podloop
