#pragma once

// What an app's folder asks for, checked and with Kubernetes' defaults.

#include "api/apps/schedule.h"
#include "api/apps/service.h"
#include "api/document/problem.h"
#include "api/references.h"

namespace podloop {

inline constexpr size_t kMaxApps = 100;
// For one app.
inline constexpr size_t kMaxAppFiles = 1000;
inline constexpr size_t kMaxAppBytes = 16 << 20;
inline constexpr size_t kMaxAppObjects = 1000;
inline constexpr int kMaxAppReplicas = 500;  // Of all its workloads, with its Jobs' parallelism.
inline constexpr int kMaxCompletions = 10'000;
// For the machine.
inline constexpr size_t kMaxServices = 250;

enum class WorkloadKind { kDeployment, kStatefulSet, kDaemonSet, kJob, kCronJob, kPod };
std::string_view Name(WorkloadKind kind);

struct ClaimSpec {
  std::string ns;
  std::string name;
  int64_t requested_bytes = 0;
  bool operator==(const ClaimSpec&) const = default;
};

// For pods that are kept running. A DaemonSet and a Pod have one replica.
struct Replication {
  int replicas = 1;
  Duration min_ready{};
  Duration progress_deadline = 600s;
  bool recreate = false;  // No new pod starts until the old ones have gone. Always so for a Pod.
  // In pods, and never both 0. A StatefulSet has no surge.
  int max_surge = 0;
  int max_unavailable = 1;
  // For a StatefulSet.
  bool ordered = true;
  int first_ordinal = 0;
  int partition = 0;  // So many pods, from the first, keep their version. OnDelete makes it all of them.
};

// For pods that run to their end: those of a Job or a CronJob, and a Pod whose restartPolicy is not Always.
struct JobRules {
  int parallelism = 1;
  std::optional<int> completions = 1;  // Nothing: no pod starts after the first has succeeded.
  bool indexed = false;
  // Failed pods, or under OnFailure restarts, that are borne. For a Pod: 0 under Never, and the greatest int otherwise.
  int backoff_limit = 6;
  std::optional<Seconds> active_deadline;
  std::optional<Seconds> keep_after_end;  // ttlSecondsAfterFinished
  bool suspended = false;

  // podFailurePolicy. The first rule that a failed pod matches counts.
  struct FailureRule {
    enum class Action { kCount, kIgnore, kFailJob };
    Action action = Action::kCount;
    bool on_disruption = false;  // It matches a pod that the node ended, and has no exit codes.
    std::string container;       // Empty: any.
    bool among = true;           // In, as against NotIn.
    std::vector<int> exit_codes;
  };
  std::vector<FailureRule> failure_rules;
};

struct CronRules {
  enum class Concurrency { kAllow, kForbid, kReplace };
  Schedule schedule;
  Concurrency concurrency = Concurrency::kAllow;
  std::optional<Seconds> starting_deadline;
  bool suspended = false;
  int keep_succeeded = 3;
  int keep_failed = 1;
};

// helm.sh/hook, on a Job or on a Pod that runs to its end. With none of the four it is no hook.
struct HelmHook {
  bool pre_install = false;
  bool pre_upgrade = false;
  bool post_install = false;
  bool post_upgrade = false;
  int weight = 0;

  explicit operator bool() const { return pre_install || pre_upgrade || post_install || post_upgrade; }
};

struct Workload {
  WorkloadKind kind = WorkloadKind::kPod;
  std::string ns;
  std::string name;
  // The template, as a pod with the workload's name and no UID. See MakeAppPod.
  PodPtr pod;
  // 32 hex digits of what its pods are made from: the template, and a StatefulSet's serviceName and claim names.
  // With `job` it is what a run is known by: the spec less suspend, ttlSecondsAfterFinished and the labels and
  // annotations, which charts change with each version. It must never change between releases of podloop.
  std::string hash;
  Replication replication;  // Of no meaning with `job`.
  std::optional<JobRules> job;
  std::optional<CronRules> cron;  // Only with `job`.
  HelmHook hook;
  // For a StatefulSet. A pod's claim is <template>-<pod>.
  std::string service_name;
  std::vector<ClaimSpec> claim_templates;

  // "Deployment shop/web", which is unique in an app.
  std::string Title() const { return std::string(Name(kind)) + " " + ns + "/" + name; }
};

struct AppSpec {
  // Changes with whatever has an effect, Secrets included, so it is never shown. It does not depend on the files'
  // names, format, order or comments, nor on objects that have no effect.
  std::string hash;
  std::vector<Workload> workloads;  // By title.
  std::vector<ServicePtr> services;
  std::vector<DataPtr> data;
  std::vector<ClaimSpec> claims;
  // The objects as a JSON array, with defaults. It holds Secrets. See LoadApp.
  std::string objects;
};
using AppPtr = std::shared_ptr<const AppSpec>;

}  // namespace podloop
