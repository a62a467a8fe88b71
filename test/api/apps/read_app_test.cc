#include "test/api/apps/app_texts.h"

namespace podloop {
namespace {

struct Finding {
  std::string text;
  std::string field;
  std::string words;
};

void CheckOnlyProblem(const Finding& row, Severity severity) {
  const AppReading reading = ReadText(row.text);
  INFO(row.text << ProblemsText(reading));
  CHECK(!reading.app == (severity == Severity::kError));
  CHECK(reading.problems.size() == 1);
  if (reading.problems.empty()) return;
  CHECK(reading.problems[0].severity == severity);
  CHECK(reading.problems[0].field == row.field);
  CHECK_THAT(reading.problems[0].message, Contains(row.words));
}

std::string Deployed(std::string_view spec, std::string_view pod = "", std::string_view container = "") {
  return WorkloadText("Deployment", spec, pod, container);
}

std::string Hooked(std::string_view events) {
  return fmt::format("name: a, annotations: {{helm.sh/hook: '{}'}}", events);
}

constexpr const char* kHostPort = "ports: [{containerPort: 80, hostPort: 80}]";

TEST_CASE("each mistake in an app gives one error that names its field") {
  const std::string pod = "spec.template.spec.";
  const std::string rolling = "spec.strategy.rollingUpdate";
  const std::string rule = "spec.podFailurePolicy.rules[0]";
  const std::string map = ObjectText("v1", "ConfigMap", "data: {k: v}");
  const std::string mount = "volumeMounts: [{name: v, mountPath: /v}]";
  const Finding rows[] = {
      {"---\n# Nothing.\n---\n", "", "holds no object"},
      {"{apiVersion: v1, kind: List, items: []}", "", "holds no object"},
      {"kind: Service", "apiVersion", "is required"},
      {"- a", "", "must be a mapping"},
      {"kind: Service\nkind: Pod", "kind", "---"},
      {"a: {{ .Values.a }}", "", "helm template shop CHART | podloopctl apply shop -f -"},
      {"{{- if .Values.a }}\na: b\n{{- end }}", "", "helm template"},
      {ObjectText("kustomize.config.k8s.io/v1beta1", "Kustomization"), "", "kubectl kustomize"},
      {ObjectText("apps/v1", "Deploymnet"), "kind", "did you mean Deployment?"},
      {ObjectText("networking.k8s.io/v1", "NetworkPolicey"), "kind", "did you mean NetworkPolicy?"},
      {ObjectText("extensions/v1beta1", "Ingress"), "apiVersion", "must be networking.k8s.io/v1"},
      {ObjectText("batch/v1beta1", "CronJob"), "apiVersion", "must be batch/v1"},
      {ObjectText("v1", "Deployment"), "apiVersion", "must be apps/v1"},
      {ObjectText("apps/v1", "ReplicaSet"), "kind", "write it as a Deployment"},
      {ObjectText("apps/v1", "Deployment"), "spec", "is required"},
      {ObjectText("v1", "Service"), "spec", "is required"},
      {ObjectText("batch/v1", "Job", "spec: {}"), "spec.template", "is required"},
      {ObjectText("batch/v1", "CronJob", "spec: {schedule: '@daily'}"), "spec.jobTemplate", "is required"},
      {map + map, "metadata.name", "already defined at f:2"},
      {JobText("", Hooked("pre-instal")), "metadata.annotations.helm.sh/hook", "did you mean pre-install?"},

      {Deployed("replica: 2"), "spec.replica", "did you mean replicas?"},
      {Deployed("replicas: 2, replicas: 3"), "spec.replicas", "duplicate field"},
      {Deployed("replicas: -1"), "spec.replicas", "at least 0"},
      {Deployed("replicas: 501"), "spec.replicas", "at most 500"},
      {Deployed("paused: true"), "spec.paused", "as a whole"},
      {Deployed("minReadySeconds: 600"), "spec.progressDeadlineSeconds", "minReadySeconds"},
      {Deployed("strategy: {type: Recreate, rollingUpdate: {}}"), rolling, "RollingUpdate"},
      {Deployed("strategy: {rollingUpdate: {maxSurge: '1'}}"), rolling + ".maxSurge", "percentage"},
      {Deployed("strategy: {rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}}"), rolling + ".maxUnavailable",
       "not be 0"},
      {Deployed("strategy: {rollingUpdate: {maxUnavailable: 101%}}"), rolling + ".maxUnavailable", "100%"},
      {Deployed("replicas: 2", "", kHostPort), "spec.replicas", "host port 80"},
      {WorkloadText("DaemonSet", "", "", kHostPort) + WorkloadText("StatefulSet", "", "", kHostPort),
       pod + "containers[0].ports[0].hostPort", "also used by DaemonSet default/a"},
      {Deployed("", "restartPolicy: Never"), pod + "restartPolicy", "must be Always"},
      {Deployed("", "activeDeadlineSeconds: 5"), pod + "activeDeadlineSeconds", "cannot be set"},
      {Deployed("", "runtimeClassName: kata"), pod + "runtimeClassName", "cluster"},
      {Deployed("", "readinessGates: [{conditionType: a}]"), pod + "readinessGates", "never be Ready"},
      {Deployed("", "", "securityContex: {}"), pod + "containers[0].securityContex", "securityContext?"},
      {Deployed("", "", mount), pod + "containers[0].volumeMounts[0].name", "volume"},
      {Deployed("", "", "envFrom: [{secretRef: {name: a}}]") + map, pod + "containers[0].envFrom[0].secretRef.name",
       "no Secret default/a; add it to the app's files"},
      {Deployed("", "", "env: [{name: A, valueFrom: {configMapKeyRef: {name: a, key: x}}}]") + map,
       pod + "containers[0].env[0].valueFrom.configMapKeyRef.key", "has no key \"x\""},
      {Deployed("", "volumes: [{name: v, secret: {secretName: s}}]", mount), pod + "volumes[0].secret.secretName",
       "no Secret"},
      {Deployed("", "volumes: [{name: v, projected: {sources: [{configMap: {name: a, items: [{key: x, path: x}]}}]}}]",
                mount) +
           map,
       pod + "volumes[0].projected.sources[0].configMap.items[0].key", "has no key"},
      {ObjectText("apps/v1", "Deployment", "spec: {selector: {matchLabels: {app: b}}, " + TemplateText() + "}"),
       "spec.template.metadata.labels", "needs app: \"b\""},
      {ObjectText("apps/v1", "Deployment", "spec: {selector: {}, " + TemplateText() + "}"), "spec.selector",
       "must select"},
      {WorkloadText("DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 1}}"),
       "spec.updateStrategy.rollingUpdate.maxSurge", "maxUnavailable: 0"},
      {WorkloadText("StatefulSet", "", "", "", "name: " + std::string(62, 'a')), "metadata.name", "host name"},
      {WorkloadText("StatefulSet", "volumeClaimTemplates: [{metadata: {name: v}}]"),
       "spec.volumeClaimTemplates[0].spec", "is required"},
      {WorkloadText("StatefulSet") + ObjectText("v1", "Pod", "spec: {containers: [{name: c, image: c}]}", "name: a-0"),
       "metadata.name", "a-0"},

      {ObjectText("batch/v1", "Job", "spec: {" + TemplateText() + "}"), pod + "restartPolicy", "OnFailure or Never"},
      {JobText("completions: 10001"), "spec.completions", "at most 10000"},
      {JobText("completionMode: Indexed, parallelism: 2"), "spec.completions", "is required"},
      {JobText("selector: {matchLabels: {app: a}}"), "spec.selector", "manualSelector"},
      {Deployed("", "volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: t}}]}}]"),
       pod + "volumes[0].projected.sources[0].serviceAccountToken", "cluster"},
      {JobText("backoffLimitPerIndex: 1"), "spec.backoffLimitPerIndex", "use backoffLimit"},
      {JobText("managedBy: example.com/queue"), "spec.managedBy", "no other controller"},
      {JobText("podFailurePolicy: {rules: [{action: Ignore}]}"), rule, "exactly one of"},
      {JobText("podFailurePolicy: {rules: [{action: Count, onExitCodes: {operator: In, values: [2, 1]}}]}"),
       rule + ".onExitCodes.values", "rising order"},
      {CronJobText("schedule: '61 * * * *'"), "spec.schedule", "minute"},
      {CronJobText("schedule: '@daily', timeZone: Berlin"), "spec.timeZone", "unknown time zone"},
      {CronJobText("schedule: '@daily'", "name: " + std::string(53, 'a')), "metadata.name", "at most 52"},

      {ServiceText("", "", "name: 1a"), "metadata.name", "start with a letter"},
      {ServiceText("", "nodePort: 30080"), "spec.ports[0].nodePort", "needs type"},
      {ServiceText("type: NodePort", "nodePort: 80"), "spec.ports[0].nodePort", "30000 to 32767"},
      {ServiceText("", "targetPort: '80'"), "spec.ports[0].targetPort", "without quotes"},
      {ServiceText("", "name: a}, {port: 81"), "spec.ports[1].name", "is required"},
      {ServiceText("", "name: a}, {port: 80, name: b"), "spec.ports[1].port", "used twice"},
      {ServiceText("type: NodePort, clusterIP: None"), "spec.clusterIP", "only with"},
      {ServiceText("clusterIP: 'fd00::1'"), "spec.clusterIP", "only IPv4"},
      {ServiceText("ipFamilies: [IPv6]"), "spec.ipFamilies", "only IPv4"},
      {ServiceText("externalIPs: [127.0.0.1]"), "spec.externalIPs[0]", "loopback"},
      {ServiceText("type: LoadBalancer, loadBalancerSourceRanges: [10.0.0.0/33]"), "spec.loadBalancerSourceRanges[0]",
       "range"},
      {ServiceText("type: NodePort", "nodePort: 30080") + ServiceText("type: NodePort", "nodePort: 30080", "name: b"),
       "spec.ports[0].nodePort", "Service default/a"},

      {ClaimText("volumeMode: Block"), "spec.volumeMode", "hostPath"},
      {ClaimText("volumeName: disk"), "spec.volumeName", "empty folder"},
      {ClaimText("dataSource: {kind: PersistentVolumeClaim, name: b}"), "spec.dataSource", "empty folder"},
  };
  for (const Finding& row : rows) CheckOnlyProblem(row, Severity::kError);
}

TEST_CASE("what has no effect in an app gives one warning") {
  const std::string ingress = ObjectText("networking.k8s.io/v1", "Ingress");
  const Finding rows[] = {
      {ingress + ObjectText("networking.k8s.io/v1", "Ingress", "", "name: b"), "kind",
       R"(Ingress "a", "b" have no effect)"},
      {ObjectText("gateway.networking.k8s.io/v1", "HTTPRoute"), "kind", "LoadBalancer"},
      {ObjectText("autoscaling/v2", "HorizontalPodAutoscaler"), "kind", "replicas"},
      {ObjectText("serving.knative.dev/v1", "Service"), "kind", "controllers"},
      {ServiceText("type: ExternalName, externalName: db.example.com"), "kind", "hostAliases"},
      {ObjectText("v1", "Service", "spec: {ports: [{port: 80}]}") + ObjectText("v1", "Endpoints"), "kind",
       "hostAliases"},
      {ObjectText("v1", "Service", "spec: {ports: [{port: 80}]}"), "spec.selector", "no pod"},
      {ObjectText("apps/v1", "ReplicaSet", "", "name: a, ownerReferences: [{kind: Deployment, controller: true}]"),
       "kind", "owns it"},
      {ServiceText("type: LoadBalancer, loadBalancerIP: 10.0.0.1"), "spec.loadBalancerIP", "externalIPs"},
      {Deployed("", "", kHostPort), "spec.strategy", "old pod stops before"},
      {Deployed("replicas: 2, replicas: 2"), "spec.replicas", "duplicate"},
      {Deployed("", "imagePullSecrets: [{name: s}]"), "spec.template.spec.imagePullSecrets[0]", "pulled without it"},
      {Deployed("", "priorityClassName: p"), "spec.template.spec.priorityClassName", "no such PriorityClass"},
      {WorkloadText("Deployment", "", "", "", "name: a, annotations: {podloop.io/revert-after: 1m}"),
       "metadata.annotations.podloop.io/revert-after", "progressDeadlineSeconds"},
      {WorkloadText("DaemonSet", "updateStrategy: {type: OnDelete}"), "spec.updateStrategy.type", "replaces it"},
      {WorkloadText("StatefulSet", "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}"),
       "spec.persistentVolumeClaimRetentionPolicy", "always kept"},
      {CronJobText("schedule: '0 0 30 2 *'"), "spec.schedule", "never runs"},
  };
  for (const Finding& row : rows) CheckOnlyProblem(row, Severity::kWarning);
}

TEST_CASE("what tools print around an app's objects is accepted in silence") {
  const std::string texts[] = {
      "Pulled: example.com/shop:1\nDigest: sha256:0\n" + ServiceText(),
      "---\n---\n# Source: a\n" + ServiceText("clusterIP: '', externalIPs: []", "nodePort: null, targetPort: ''"),
      ServiceText("clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ipFamilies: [IPv4], ipFamilyPolicy: SingleStack"),
      ObjectText("v1", "Namespace") + ObjectText("rbac.authorization.k8s.io/v1", "Role") +
          ObjectText("policy/v1", "PodDisruptionBudget"),
      std::string("{apiVersion: v1, kind: ConfigMapList, items: ") +
          "[{metadata: {name: a, creationTimestamp: null}, data: {t: '{{ a }}'}}]}",
      Deployed("", "", "envFrom: [{secretRef: {name: s, optional: true}}]"),
      Deployed(
          "",
          "volumes: [{name: unused, secret: {secretName: s}}, {name: v, persistentVolumeClaim: {claimName: other}}]"),
      Deployed("strategy: {type: Recreate}", "", kHostPort),
      ObjectText("v1", "Pod",
                 "status: {phase: Running}, spec: {nodeName: old, containers: [{name: c, image: c, volumeMounts: "
                 "[{name: kube-api-access-x, mountPath: /t}]}], "
                 "volumes: [{name: kube-api-access-x, projected: {sources: [{serviceAccountToken: {path: token}}]}}]}"),
  };
  for (const std::string& text : texts) {
    INFO(text);
    CHECK(ProblemsText(ReadText(text)).empty());
  }
}

TEST_CASE("an app's problems have their file and line") {
  const AppFile files[] = {
      {"b.yaml",
       "apiVersion: v1\nkind: List\nitems:\n- apiVersion: apps/v1\n  kind: Deployment\n  metadata: {name: a}\n  spec:\n"
       "    selector: {matchLabels: {app: a}}\n    template:\n      metadata: {labels: {app: a}}\n      spec:\n"
       "        containers:\n        - name: c\n          image: c\n          envFrom: [{secretRef: {name: s}}]\n"},
      {"empty.yaml", ""},
      {"a.yaml", "\n\n" + Deployed("")},
  };
  const AppReading reading = ReadApp("shop", files);
  REQUIRE(reading.problems.size() == 2);
  CHECK_THAT(Describe(reading.problems[0]),
             StartsWith("a.yaml:4: metadata.name: Deployment default/a is already defined at b.yaml:4"));
  CHECK_THAT(Describe(reading.problems[1]),
             StartsWith("b.yaml:15: items[0].spec.template.spec.containers[0].envFrom[0]"));
}

TEST_CASE("a chart that is not rendered gives one error") {
  const std::string name = GENERATE("Chart.yaml", "values.yaml", "base/kustomization.yaml");
  const AppFile files[] = {{"bad.yaml", "kind: Service"}, {"chart/" + name, "name: shop"}};
  const AppReading reading = ReadApp("shop", files);
  REQUIRE(reading.problems.size() == 1);
  CHECK_THAT(reading.problems[0].message, Contains("| podloopctl apply shop -f -"));
}

TEST_CASE("Helm's hooks decide what is part of an app") {
  CHECK(ValidApp(JobText("nonsense: 1", Hooked("test")) + JobText("", Hooked("pre-delete,post-rollback")))
            ->workloads.empty());
  CHECK(ValidApp(JobText("", Hooked("test, post-upgrade")))->workloads.at(0).hook.post_upgrade);
  CHECK_FALSE(ValidApp(WorkloadText("Deployment", "", "", "", Hooked("pre-install")))->workloads.at(0).hook);
  const std::string hook = ObjectText("v1", "ConfigMap", "data: {k: hook}", Hooked("pre-install"));
  const std::string regular = ObjectText("v1", "ConfigMap", "data: {k: regular}");
  CHECK(ValidApp(hook)->data.at(0)->data.at("k") == "hook");
  CHECK(ValidApp(hook + regular)->data.at(0)->data.at("k") == "regular");
  CHECK(ValidApp(regular + hook)->data.at(0)->data.at("k") == "regular");
}

TEST_CASE("a hook with generateName has the same name in each reading") {
  CHECK(ValidApp(JobText("", "generateName: migrate-"))->workloads.at(0).name == "migrate");
}

TEST_CASE("network policies of any make are listed") {
  const AppReading reading =
      ReadText(ObjectText("networking.k8s.io/v1", "NetworkPolicy") +
               ObjectText("cilium.io/v2", "CiliumNetworkPolicy", "", "name: b, namespace: shop"));
  CHECK(reading.network_policies == std::vector<std::string>{"default/a", "shop/b"});
}

TEST_CASE("an app beyond a limit is refused") {
  CHECK(ProblemsText(ReadApp("shop", std::vector<AppFile>(kMaxAppFiles + 1))) == "app shop: has more than 1000 files");
  CHECK(ProblemsText(ReadText(std::string(kMaxAppBytes + 1, ' '))) == "app shop: is larger than 16 MiB");
  std::string objects;
  for (size_t i = 0; i < kMaxAppObjects; ++i) objects += ObjectText("v1", "Namespace");
  CHECK(ReadText(objects).app);
  CHECK(ProblemsText(ReadText(objects + ServiceText())) == "app shop: has more than 1000 objects");
  std::string services;
  for (size_t i = 0; i < kMaxServices; ++i) services += ServiceText("", "", fmt::format("name: s{}", i));
  CHECK(ReadText(services).app);
  CHECK_THAT(ProblemsText(ReadText(services + ServiceText())), Contains("at most 250"));
  CHECK(ReadText(Deployed("replicas: 499") + JobText("parallelism: 9, completions: 1")).app);
  CHECK_FALSE(ReadText(Deployed("replicas: 499") + JobText("parallelism: 2")).app);

  std::string aliases = "a: &a " + std::string(100'000, 'a') + ", b: [";
  for (int i = 0; i < 300; ++i) aliases += "*a,";
  const std::vector<AppFile> files(3, {"f", ObjectText("v1", "Namespace", aliases + "]")});
  CHECK(ProblemsText(ReadApp("shop", files)) == "app shop: takes more than 64 MiB once read");
}

TEST_CASE("an app's name is a DNS label") {
  CHECK(CheckAppName("shop-2"));
  for (const char* name : {"", "..", "a/b", "Shop", ".shop", "-f"}) CHECK_FALSE(CheckAppName(name));
}

}  // namespace
}  // namespace podloop
