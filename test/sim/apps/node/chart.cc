#include "test/sim/apps/node/chart.h"

#include <fmt/format.h>

namespace podloop {
namespace {

std::string TemplateText(const Part& part) {
  std::string container = fmt::format(
      "name: app, image: '{}', command: [{}, '{}'], envFrom: [{}{}]", part.image, part.command, part.mark,
      part.reads_config ? "{configMapRef: {name: conf}}, " : "", part.reads_secret ? "{secretRef: {name: key}}" : "");
  if (part.probed && !part.IsJob()) container += ", readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 3}";
  if (part.kind == WorkloadKind::kStatefulSet) container += ", volumeMounts: [{name: data, mountPath: /data}]";
  const char* job_policy = part.restarts ? "OnFailure" : "Never";
  return fmt::format(
      "template: {{metadata: {{labels: {{app: {}}}, annotations: {{podloop.io/max-restart-backoff: 20s}}}}, "
      "spec: {{{} restartPolicy: {}, terminationGracePeriodSeconds: 5, containers: [{{{}}}]}}}}",
      part.name, part.pod_fields, part.IsJob() ? job_policy : "Always", container);
}

std::string JobText(const Part& part) {
  return fmt::format("parallelism: {}, completions: {}, backoffLimit: {}, {}{}", part.parallelism, part.completions,
                     part.backoff_limit,
                     part.deadline_seconds > 0 ? fmt::format("activeDeadlineSeconds: {}, ", part.deadline_seconds) : "",
                     TemplateText(part));
}

std::string SpecText(const Part& part) {
  if (part.kind == WorkloadKind::kJob) return JobText(part);
  if (part.kind == WorkloadKind::kCronJob) {
    return fmt::format("schedule: '*/{} * * * *', timeZone: UTC, concurrencyPolicy: {}, jobTemplate: {{spec: {{{}}}}}",
                       part.period_minutes, part.concurrency, JobText(part));
  }
  const std::string common = fmt::format("selector: {{matchLabels: {{app: {}}}}}, minReadySeconds: {}, {}", part.name,
                                         part.min_ready_seconds, TemplateText(part));
  const std::string rolling =
      fmt::format("{{rollingUpdate: {{maxSurge: {}, maxUnavailable: {}}}}}", part.surge, part.unavailable);
  if (part.kind == WorkloadKind::kDaemonSet) return fmt::format("{}, updateStrategy: {}", common, rolling);
  if (part.kind == WorkloadKind::kDeployment) {
    return fmt::format("{}, replicas: {}, progressDeadlineSeconds: 60, strategy: {}", common, part.replicas,
                       part.recreate ? "{type: Recreate}" : rolling);
  }
  return fmt::format(
      "{}, replicas: {}, serviceName: {}, podManagementPolicy: {}, volumeClaimTemplates: [{{metadata: {{name: data}}, "
      "spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}]",
      common, part.replicas, part.name, part.ordered ? "OrderedReady" : "Parallel");
}

std::string ObjectsText(const Part& part, std::string_view ns) {
  std::string text = fmt::format(
      "{{apiVersion: {}/v1, kind: {}, metadata: {{name: {}, namespace: {}, annotations: {{{}}}}}, spec: "
      "{{{}}}}}\n---\n",
      part.IsJob() ? "batch" : "apps", Name(part.kind), part.name, ns,
      part.hook.empty() ? "" : fmt::format("helm.sh/hook: '{}'", part.hook), SpecText(part));
  if (part.kind != WorkloadKind::kDeployment) return text;
  return text + fmt::format(
                    "{{apiVersion: v1, kind: Service, metadata: {{name: {0}, namespace: {1}}}, spec: {{selector: "
                    "{{app: {0}}}, "
                    "ports: [{{port: 80, targetPort: {2}}}]}}}}\n---\n",
                    part.name, ns, part.target_port);
}

}  // namespace

const Part* Chart::Find(std::string_view name) const {
  const auto found = std::ranges::find(parts, name, &Part::name);
  return found == parts.end() ? nullptr : &*found;
}

AppReading Chart::Read(std::string_view app) const {
  std::string text = fmt::format(
      "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: conf, namespace: {0}}}, data: {{a: '{1}'}}}}\n---\n"
      "{{apiVersion: v1, kind: Secret, metadata: {{name: key, namespace: {0}}}, stringData: {{a: '{2}'}}}}\n---\n",
      ns, config, secret);
  for (const Part& part : parts) text += ObjectsText(part, ns);
  const std::array files{AppFile{"app.yaml", text + more_objects}};
  return ReadApp(app, files);
}

}  // namespace podloop
