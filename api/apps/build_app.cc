#include "api/apps/build_app.h"

#include <algorithm>

#include "api/apps/helm_hooks.h"
#include "api/apps/object_index.h"
#include "api/apps/object_parts.h"
#include "api/schema/annotations.h"
#include "api/schema/container_reader.h"
#include "api/schema/content_hash.h"
#include "api/schema/defaults.h"
#include "api/schema/pod_assembly.h"
#include "api/schema/pod_codec.h"
#include "base/text.h"

namespace podloop {
namespace {

int Narrowed(int64_t number) { return static_cast<int>(std::clamp<int64_t>(number, 0, INT32_MAX)); }

// At most 68 years, so that adding it to a clock in nanoseconds cannot overflow.
std::optional<Seconds> OptionalSeconds(JsonView value) {
  return value ? std::optional(Seconds(Narrowed(value.Int()))) : std::nullopt;
}

// The enumerator at the place of `value` among `names`, or else the first.
template <class Enum>
Enum Enumerator(JsonView value, std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, value.Text());
  return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
}

ClaimSpec BuildClaim(JsonView claim, std::string ns) {
  const ResourceList requests = ReadResourceList(claim["spec"]["resources"]["requests"]);
  return {std::move(ns), claim["metadata"]["name"].String(), AmountOf(requests, "storage").Value()};
}

ServicePtr BuildService(JsonView object) {
  const JsonView spec = object["spec"];
  const bool headless = spec["clusterIP"].Text() == "None";
  Service service{.ns = object["metadata"]["namespace"].String(),
                  .name = object["metadata"]["name"].String(),
                  .type = Enumerator<Service::Type>(spec["type"], {"ClusterIP", "NodePort", "LoadBalancer"}),
                  .headless = headless,
                  .cluster_ip = headless ? "" : spec["clusterIP"].String(),
                  .selector = spec["selector"].Map(),
                  .external_ips = spec["externalIPs"].Strings(),
                  .publish_not_ready = spec["publishNotReadyAddresses"].Bool(),
                  .client_affinity = OptionalSeconds(spec["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"])};
  for (const JsonView range : spec["loadBalancerSourceRanges"].Items()) {
    service.source_ranges.emplace_back(Trim(range.Text()));
  }
  for (const JsonView port : spec["ports"].Items()) {
    const JsonView target = port["targetPort"];
    service.ports.push_back({.name = port["name"].String(),
                             .protocol = Enumerator<Protocol>(port["protocol"], {"TCP", "UDP", "SCTP"}),
                             .port = Narrowed(port["port"].Int()),
                             .target = target.Text().empty() ? PortRef(Narrowed(target.Int())) : target.String(),
                             .node_port = Narrowed(port["nodePort"].Int())});
  }
  return std::make_shared<const Service>(std::move(service));
}

Replication BuildReplication(JsonView object, WorkloadKind kind, bool exclusive) {
  const JsonView spec = object["spec"];
  const JsonView strategy = StrategyOf(object);
  const JsonView rolling = strategy["rollingUpdate"];
  Replication rules{.replicas = Narrowed(spec["replicas"].Int(1)),
                    .min_ready = Seconds(Narrowed(spec["minReadySeconds"].Int())),
                    .ordered = spec["podManagementPolicy"].Text() != "Parallel",
                    .first_ordinal = Narrowed(spec["ordinals"]["start"].Int())};
  if (const std::optional<Seconds> deadline = OptionalSeconds(spec["progressDeadlineSeconds"])) {
    rules.progress_deadline = *deadline;
  } else {
    // Unless it is set, a pod has as long to become Ready as one of a Deployment without minReadySeconds.
    rules.progress_deadline = ParseDuration(object["metadata"]["annotations"][kRevertAnnotation].Text())
                                  .value_or(rules.progress_deadline + rules.min_ready);
  }
  const bool on_delete = strategy["type"].Text() == "OnDelete";
  if (kind == WorkloadKind::kStatefulSet) {
    rules.partition = on_delete ? rules.replicas : std::min(Narrowed(rolling["partition"].Int()), rules.replicas);
  }
  if (!exclusive && !on_delete) {
    rules.max_surge =
        Narrowed(std::min<int64_t>(ScaledCount(rolling["maxSurge"], rules.replicas, true), kMaxAppReplicas));
  }
  const int64_t unavailable = ScaledCount(rolling["maxUnavailable"], rules.replicas, false);
  rules.max_unavailable = std::max(std::min(Narrowed(unavailable), rules.replicas), rules.max_surge == 0 ? 1 : 0);
  rules.recreate = kind == WorkloadKind::kDeployment ? exclusive || strategy["type"].Text() == "Recreate"
                                                     : kind != WorkloadKind::kStatefulSet && rules.max_surge == 0;
  return rules;
}

std::vector<JobRules::FailureRule> BuildFailureRules(JsonView policy) {
  using Rule = JobRules::FailureRule;
  const auto is_disruption = [](JsonView condition) {
    return condition["type"].Text() == "DisruptionTarget" && condition["status"].Text() == "True";
  };
  std::vector<Rule> rules;
  for (const JsonView given : policy["rules"].Items()) {
    const JsonView codes = given["onExitCodes"];
    Rule rule{.action = Enumerator<Rule::Action>(given["action"], {"Count", "Ignore", "FailJob"}),
              .on_disruption = std::ranges::any_of(given["onPodConditions"].Items(), is_disruption),
              .container = codes["containerName"].String(),
              .among = codes["operator"].Text() != "NotIn"};
    for (const JsonView code : codes["values"].Items()) rule.exit_codes.push_back(static_cast<int>(code.Int()));
    if (codes || rule.on_disruption) rules.push_back(std::move(rule));
  }
  return rules;
}

std::optional<JobRules> BuildJobRules(JsonView object, WorkloadKind kind) {
  const JsonView spec = JobSpecOf(object);
  const std::string_view restart = TemplateOf(object)["spec"]["restartPolicy"].Text();
  if (restart == "Always") return std::nullopt;
  if (kind == WorkloadKind::kPod) return JobRules{.backoff_limit = restart == "Never" ? 0 : INT32_MAX};
  return JobRules{
      .parallelism = Narrowed(spec["parallelism"].Int()),
      .completions = spec["completions"] ? std::optional(Narrowed(spec["completions"].Int())) : std::nullopt,
      .indexed = spec["completionMode"].Text() == "Indexed",
      .backoff_limit = Narrowed(spec["backoffLimit"].Int()),
      .active_deadline = OptionalSeconds(spec["activeDeadlineSeconds"]),
      .keep_after_end = OptionalSeconds(spec["ttlSecondsAfterFinished"]),
      .suspended = spec["suspend"].Bool(),
      .failure_rules = BuildFailureRules(spec["podFailurePolicy"])};
}

CronRules BuildCronRules(JsonView spec) {
  // A zone can vanish from the machine. The rest of a stored app then runs on, and its folder shows the error.
  const Result<Schedule> schedule = Schedule::Parse(spec["schedule"].Text(), spec["timeZone"].Text());
  return {.schedule = schedule ? *schedule : Schedule(),
          .concurrency = Enumerator<CronRules::Concurrency>(spec["concurrencyPolicy"], {"Allow", "Forbid", "Replace"}),
          .starting_deadline = OptionalSeconds(spec["startingDeadlineSeconds"]),
          .suspended = spec["suspend"].Bool(),
          .keep_succeeded = Narrowed(spec["successfulJobsHistoryLimit"].Int()),
          .keep_failed = Narrowed(spec["failedJobsHistoryLimit"].Int())};
}

// Without its defaults, so that a default for a new field changes no hash.
json::object BareSpec(JsonView spec) {
  json::object bare = spec.Members();
  bare.erase("nodeName");
  StripSpecDefaults(bare);
  return bare;
}

// Frozen. It leaves out what admission adds, or a change to another object would run the Job again.
std::string RunHash(JsonView object, WorkloadKind kind) {
  json::object identity{{"pod", BareSpec(TemplateOf(object)["spec"])}};
  if (kind == WorkloadKind::kPod) return ContentHash(json::value(std::move(identity)));
  for (const char* key :
       {"parallelism", "completions", "activeDeadlineSeconds", "podFailurePolicy", "backoffLimit", "completionMode"}) {
    if (const JsonView value = JobSpecOf(object)[key]) identity[key] = value.Value();
  }
  return ContentHash(json::value(std::move(identity)));
}

// Frozen.
std::string TemplateHash(const Workload& workload, JsonView spec) {
  json::array claims;
  for (const ClaimSpec& claim : workload.claim_templates) claims.emplace_back(claim.name);
  return ContentHash(json::value{{"labels", ToJson(workload.pod->labels)},
                                 {"annotations", ToJson(workload.pod->annotations)},
                                 {"pod", BareSpec(spec)},
                                 {"serviceName", workload.service_name},
                                 {"claims", std::move(claims)}});
}

Workload BuildWorkload(std::string_view app, JsonView object, WorkloadKind kind, const ObjectIndex& index) {
  Workload workload{.kind = kind,
                    .ns = object["metadata"]["namespace"].String(),
                    .name = object["metadata"]["name"].String(),
                    .job = BuildJobRules(object, kind),
                    .service_name = object["spec"]["serviceName"].String()};
  const JsonView metadata = TemplateOf(object)["metadata"];
  const json::value spec = index.AdmittedSpecOf(object);
  workload.pod = WithSpec({.name = workload.name,
                           .ns = workload.ns,
                           .source = Source::kApp,
                           .manifest_name = workload.name,
                           .origin = std::string(app),
                           .annotations = metadata["annotations"].Map()},
                          metadata, spec);
  for (const JsonView claim : object["spec"]["volumeClaimTemplates"].Items()) {
    if (!claim["spec"]["volumeName"]) workload.claim_templates.push_back(BuildClaim(claim, workload.ns));
  }
  workload.hash = workload.job ? RunHash(object, kind) : TemplateHash(workload, spec);
  if (!workload.job) {
    workload.replication = BuildReplication(object, kind, !index.ExclusiveHoldingOf(object).empty());
  } else if (kind == WorkloadKind::kCronJob) {
    workload.cron = BuildCronRules(object["spec"]);
  } else {
    workload.hook = ReadHelmHook(object["metadata"]);
  }
  return workload;
}

}  // namespace

AppPtr BuildApp(std::string_view name, const json::array& objects) {
  ObjectIndex index;
  std::vector<std::string> hashes;
  for (const JsonView object : objects) {
    index.Add(object);
    hashes.push_back(ContentHash(object));
  }
  AppSpec app{.hash = ContentHash(json::value(ToJson(hashes))), .objects = json::serialize(objects)};
  app.objects.shrink_to_fit();
  for (const JsonView object : objects) {
    const std::string_view kind = object["kind"].Text();
    if (const std::optional<WorkloadKind> workload = WorkloadKindOf(object)) {
      app.workloads.push_back(BuildWorkload(name, object, *workload, index));
    } else if (kind == "Service") {
      app.services.push_back(BuildService(object));
    } else if (kind == "PersistentVolumeClaim" && !object["spec"]["volumeName"]) {
      app.claims.push_back(BuildClaim(object, object["metadata"]["namespace"].String()));
    } else if (kind == "ConfigMap" || kind == "Secret") {
      const Result<DataPtr> data =
          DecodeDataObject(object, kind == "Secret" ? DataKind::kSecret : DataKind::kConfigMap);
      if (data) app.data.push_back(*data);
    }
  }
  app.workloads.shrink_to_fit();
  return std::make_shared<const AppSpec>(std::move(app));
}

}  // namespace podloop
