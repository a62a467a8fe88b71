#include "api/schema/manifest.h"

#include <fmt/format.h>

#include <set>

#include "api/schema/schema.h"
#include "base/files.h"
#include "base/text.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"

namespace podloop {
namespace {

// Each argument is flow-style YAML that joins the members of one mapping.
std::string PodWith(std::string_view container, std::string_view spec = "", std::string_view metadata = "") {
  return fmt::format(
      "{{apiVersion: v1, kind: Pod, metadata: {{name: web, {}}}, "
      "spec: {{containers: [{{name: app, image: 'a:1', {}}}], {}}}}}\n",
      metadata, container, spec);
}

std::string ProblemsOf(std::string_view text, std::optional<Severity> only = {}) {
  std::vector<std::string> lines;
  for (const Problem& problem : ReadManifest(text, "f").problems) {
    if (!only || problem.severity == only) lines.push_back(Describe(problem));
  }
  return Join(lines, "\n");
}

std::string DataWith(std::string_view kind, std::string_view members) {
  return fmt::format("{{apiVersion: v1, kind: {}, metadata: {{name: d}}, {}}}\n", kind, members);
}

TEST_CASE("each mistake gives one error that names its field") {
  const std::string c = "spec.containers[0].";
  const std::string mount = "volumes: [{name: data}]";
  const auto [text, field, advice] = GENERATE_COPY(table<std::string, std::string, std::string>({
      {"kind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: a, image: a}]}", "apiVersion", "v1"},
      {"{apiVersion: v1, kind: Pdo}", "kind", "did you mean Pod?"},
      {"{apiVersion: v1, kind: ' Pod '}", "kind", "ASCII"},
      {"{apiVersion: v1, kind: Ｐｏｄ}", "kind", "ASCII"},
      {"{apiVersion: v1, kind: Pod, metadata: {name: a}}", "spec", "required"},
      {"{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret}]}", "items[0].metadata.name", "required"},
      {PodWith("", "", "uid: ../x"), "metadata.uid", "folder"},
      {PodWith("", "", "labels: {tier: 1}"), "metadata.labels.tier", "quotes"},
      {PodWith("", "", "annotations: {podloop.io/revert-after: soon}"), "metadata.annotations.podloop.io/revert-after",
       "30s"},
      {PodWith("", "", "annotations: {podloop.io/devices: ttyS0}"), "metadata.annotations.podloop.io/devices",
       "absolute"},
      {PodWith("restartPolicy: Sometimes"), c + "restartPolicy", "Always, OnFailure, Never"},
      {PodWith("restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]"), c + "restartPolicy",
       "required"},
      {PodWith("lifecycle: {stopSignal: SIGQUIT}"), c + "lifecycle.stopSignal", "spec.os.name"},
      {PodWith("lifecycle: {stopSignal: QUIT}", "os: {name: linux}"), c + "lifecycle.stopSignal", "SIGQUIT"},
      {PodWith("env: [{name: V, valueFrom: {fileKeyRef: {volumeName: v, path: f, key: K}}}]",
               "volumes: [{name: v, hostPath: {path: /}}]"),
       c + "env[0].valueFrom.fileKeyRef.volumeName", "emptyDir"},
      {PodWith("", "hostnameOverride: a, hostNetwork: true"), "spec.hostnameOverride", "hostNetwork"},
      {PodWith("", "volumes: [{name: v, image: {}}]"), "spec.volumes[0].image.reference", "required"},
      {PodWith("command: sleep"), c + "command", "a list"},
      {PodWith("tty: 'true'"), c + "tty", "remove the quotes"},
      {PodWith("livenessProbe: fast"), c + "livenessProbe", "a mapping"},
      {PodWith("ports: [{containerPort: 80, protocol: tcp}]"), c + "ports[0].protocol", "TCP, UDP, SCTP"},
      {PodWith("ports: [{containerPort: 70000}]"), c + "ports[0].containerPort", "1 to 65535"},
      {PodWith("ports: [{containerPort: 1, hostPort: 2}]", "hostNetwork: true"), c + "ports[0].hostPort", "equal"},
      {PodWith("ports: [{containerPort: 1, hostPort: 2}, {containerPort: 3, hostPort: 2}]"), c + "ports[1].hostPort",
       "twice"},
      {PodWith("readinessProbe: {periodSeconds: 1}"), c + "readinessProbe", "exactly one"},
      {PodWith("startupProbe: {grpc: {port: 1}, successThreshold: 3}"), c + "startupProbe.successThreshold", "be 1"},
      {PodWith("livenessProbe: {tcpSocket: {port: '80'}}"), c + "livenessProbe.tcpSocket.port", "without quotes"},
      {PodWith("lifecycle: {preStop: {sleep: {seconds: 31}}}"), c + "lifecycle.preStop.sleep.seconds", "30"},
      {PodWith("resources: {limits: {memory: 1GB}}"), c + "resources.limits.memory", "64Mi"},
      {PodWith("resources: {limits: {cpu: 1}, requests: {cpu: 2}}"), c + "resources.requests.cpu", "limit"},
      {PodWith("resources: {requests: {a.b/gpu: 1}}"), c + "resources.requests.a.b/gpu", "limit"},
      {PodWith("resources: {requests: {cpu: 2}}", "resources: {requests: {cpu: 1}}"), "spec.resources.requests.cpu",
       "total"},
      {PodWith("env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec}}}]"), c + "env[0].valueFrom.fieldRef.fieldPath",
       "status.podIP"},
      {PodWith("volumeMounts: [{name: dta, mountPath: /a}]", mount), c + "volumeMounts[0].name", "did you mean data?"},
      {PodWith("volumeMounts: [{name: data, mountPath: /a, subPath: a/../..}]", mount), c + "volumeMounts[0].subPath",
       ".."},
      {PodWith("securityContext: {privileged: true, allowPrivilegeEscalation: false}"),
       c + "securityContext.allowPrivilegeEscalation", "privileged"},
      {PodWith("securityContext: {seccompProfile: {type: Localhost}}"),
       c + "securityContext.seccompProfile.localhostProfile", "required"},
      {PodWith("", "initContainers: [{name: app, image: a}]"), c + "name", "twice"},
      {PodWith("", "initContainers: [{name: i, image: a, startupProbe: {grpc: {port: 1}}}]"),
       "spec.initContainers[0].startupProbe", "Always"},
      {PodWith("", "volumes: [{name: v, secret: {secretName: s, defaultMode: 644}}]"),
       "spec.volumes[0].secret.defaultMode", "0644"},
      {PodWith("", "volumes: [{name: v, configMap: {name: s, items: [{key: k, path: ..data}]}}]"),
       "spec.volumes[0].configMap.items[0].path", ".."},
      {PodWith("", "volumes: [{name: v, emptyDir: {}, hostPath: {path: /}}]"), "spec.volumes[0]", "one kind"},
      {PodWith("", "dnsPolicy: None"), "spec.dnsConfig.nameservers", "required"},
      {PodWith("", "hostAliases: [{ip: 1.2.3}]"), "spec.hostAliases[0].ip", "IP address"},
      {PodWith("", "tolerations: [{value: a}]"), "spec.tolerations[0].operator", "Exists"},
      {PodWith("", "hostNetwork: true, securityContext: {sysctls: [{name: net.a}]}"),
       "spec.securityContext.sysctls[0].name", "hostNetwork"},
      {PodWith("") + "---\n" + PodWith(""), "metadata.name", "already defined on line 1"},
      {DataWith("Secret", "type: kubernetes.io/tls"), "data", "tls.key"},
      {DataWith("ConfigMap", "data: {a: b}, binaryData: {a: YQ==}"), "binaryData.a", "also"},
      {DataWith("ConfigMap", "data: {a: " + std::string((1 << 20) + 1, 'x') + "}"), "data", "1 MiB"},
  }));
  CHECK_THAT(ProblemsOf(text, Severity::kError), Contains(": " + field + ": ") && Contains(advice) && !Contains("\n"));
}

TEST_CASE("all of a file's problems come at once, with their lines") {
  CHECK(ProblemsOf(R"(apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
  - name: app
    livenesProbe: {}
    limits: {cpu: 1}
    volumes: []
  hostPID: true
  hostPID: 1
)") == R"(f:6: spec.containers[0].image: is required
f:7: spec.containers[0].livenesProbe: unknown field; did you mean livenessProbe?
f:8: spec.containers[0].limits: unknown field; did you mean resources.limits?
f:9: spec.containers[0].volumes: unknown field; it belongs one level up, so check its indentation
f:11: spec.hostPID: duplicate field; the last one counts
f:11: spec.hostPID: must be true or false, not a number)");
}

TEST_CASE("an unknown or duplicate field holds a pod back unless it is plainly harmless") {
  const auto [text, field] = GENERATE(table<std::string, std::string>({
      {PodWith("securityContex: {}"), "spec.containers[0].securityContex"},
      {PodWith("securityContext: {runAsNonroot: true}"), "spec.containers[0].securityContext.runAsNonroot"},
      {PodWith("limits: {cpu: 1}"), "spec.containers[0].limits"},
      {PodWith("livenesProbe: {}"), "spec.containers[0].livenesProbe"},
      {PodWith("volumeMounts: [{name: v, mountPath: /v, readonly: true}]", "volumes: [{name: v}]"),
       "spec.containers[0].volumeMounts[0].readonly"},
      {PodWith("resources: {limits: {cpu: 1}}, resources: {}"), "spec.containers[0].resources"},
      {PodWith("", "sandbox: strict"), "spec.sandbox"},
      {PodWith("", "", "securityContext: {}"), "metadata.securityContext"},
      {PodWith("", "", "annotations: {podloop.io/revert-afer: 1m}"), "metadata.annotations.podloop.io/revert-afer"},
      {"{apiVersion: v1, kind: List, items: [" + PodWith("args: [a], args: [b]") + "]}", "spec.containers[0].args"},
      {PodWith("args: [a], args: [a]"), ""},
      {PodWith("description: mine, x-team: us, stdinOnse: true"), ""},
      {PodWith("", "schedulerNme: a"), ""},
      {PodWith("", "", "colour: red"), ""},
  }));
  INFO(text);
  const Manifest manifest = ReadManifest(text, "f");
  REQUIRE(manifest.pods.size() == 1);
  const PodPtr pod = *LoadPod(StorePod(**MakeStaticPod(manifest.pods[0], {"node"})));
  const std::string reasons = Join(pod->unsupported, "; ");
  CHECK(reasons.substr(0, reasons.find(": ")) == field);
  CHECK(WithoutLostFields(pod)->unsupported.empty());
}

TEST_CASE("a flood of problems is cut short, and warnings never hide an error") {
  std::string fields;
  for (size_t i = 0; i < 3 * kMaxProblems; ++i) fields += fmt::format("x{}: 1, ", i);
  const Manifest manifest = ReadManifest(PodWith(fields + "tty: 1"), "f");
  CHECK(manifest.problems.size() == kMaxProblems + 2);
  CHECK_FALSE(manifest.IsValid());
}

TEST_CASE("messages never quote Secret data or env values") {
  const std::string text =
      GENERATE(PodWith("env: [{name: A, value: 271828}]"), PodWith("env: [{name: A=271828}]"),
               PodWith("env: [{name: A, value: x,y271828}]"), PodWith("env: [A=271828]"), PodWith("env: [{A=271828}]"),
               DataWith("Secret", "data: {a: '271828!'}"), DataWith("Secret", "stringData: {a: 271828}"),
               DataWith("Secret", "stringData: {password 271828}"),
               DataWith("Secret", "type: kubernetes.io/dockercfg, stringData: {.dockercfg: '{271828'}"));
  CHECK_THAT(ProblemsOf(text), Contains("f:1: ") && !Contains("271828"));
}

TEST_CASE("an unknown field keeps its key when it moves") {
  const std::string before = PodWith("securityContex: {}");
  std::string after = "\n\n" + before;
  after.insert(after.find("{name: app"), "{name: first, image: a}, ");
  for (const std::string& text : {before, after}) {
    const Manifest manifest = ReadManifest(text, "f");
    REQUIRE(manifest.problems.size() == 1);
    CHECK(manifest.IsValid());
    CHECK(manifest.problems[0].kind == Problem::Kind::kUnknownField);
    CHECK(manifest.problems[0].object == "Pod default/web");
    CHECK(manifest.problems[0].key == "spec.containers[app].securityContex");
  }
}

TEST_CASE("a file yields its objects, and names what it skips") {
  const Manifest manifest = ReadManifest(
      "{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}, spec: {containers: [{name: a, image: "
      "a}]}}]}\n---\n"
      "{apiVersion: apps/v1, kind: Deployment, metadata: {name: b}}\n---\n{apiVersion: v1, kind: Gadget}\n---\n" +
          DataWith("Secret", "data: {a: YQ==, b: YQ==}, stringData: {b: new}") + "---\n" +
          PodWith("", "", "namespace: ops"),
      "f");
  CHECK(manifest.IsValid());
  REQUIRE(manifest.pods.size() == 2);
  CHECK(manifest.pods[1].ns == "ops");
  CHECK(manifest.pods[1].line == 9);
  REQUIRE(manifest.data.size() == 1);
  CHECK(manifest.data[0].data->data == StringMap{{"a", "a"}, {"b", "new"}});
  REQUIRE(manifest.skipped.size() == 2);
  CHECK(manifest.skipped[0].known);
  CHECK_THAT(manifest.skipped[0].reason, Contains("podloopctl apply"));
  CHECK_FALSE(manifest.skipped[1].known);
  CHECK_FALSE(ReadManifest("# nothing\n", "f").IsValid());
}

TEST_CASE("what podloop cannot honour is valid, warned of, and holds the pod back") {
  const auto [text, field] = GENERATE(table<std::string, std::string>({
      {PodWith("", "volumes: [{name: v, glusterfs: {endpoints: s, path: /}}]"), "spec.volumes[0].glusterfs"},
      {PodWith("", "volumes: [{name: v, csi: {driver: d}}]"), "spec.volumes[0].csi"},
      {PodWith("", "volumes: [{name: v, emptyDir: {medium: Tape}}]"), "spec.volumes[0].emptyDir.medium"},
      {PodWith("", "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]"),
       "spec.volumes[0].persistentVolumeClaim"},
      {PodWith("", "serviceAccount: robot"), "spec.serviceAccountName"},
      {PodWith("", "volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {name: a, path: b}}]}}]"),
       "spec.volumes[0].projected.sources[0].clusterTrustBundle"},
  }));
  CHECK_THAT(ProblemsOf(text), Contains(field + ": ") && Contains("held back"));
  const PodPtr pod = PodFromYaml(text);
  REQUIRE(pod->unsupported.size() == 1);
  CHECK(pod->unsupported[0].starts_with(field + ": "));
}

TEST_CASE("likely mistakes in a valid pod are warnings") {
  const std::string mount = "volumeMounts: [{name: v, mountPath: /v}]";
  const std::string volume = "volumes: [{name: v, hostPath: {path: /srv, type: DirectoryOrCreate}}]";
  const std::string as_user = ", securityContext: {runAsUser: 1000}";
  CHECK_THAT(ProblemsOf(PodWith(mount, volume + as_user), Severity::kWarning), Contains("owned by root"));
  CHECK(ProblemsOf(PodWith(mount, volume)).empty());
  CHECK(
      ProblemsOf(PodWith(mount + as_user, volume + ", initContainers: [{name: i, image: a, " + mount + "}]")).empty());
  CHECK_THAT(ProblemsOf(PodWith("", "", "annotations: {podloop.io/revert_after: 5s}"), Severity::kWarning),
             Contains("did you mean podloop.io/revert-after?"));
}

TEST_CASE("backup and hidden names are skipped, and any other is read") {
  for (const char* name : {".a.yaml", "a.yaml~", "#a.yaml#", "4913", "a.yaml.bak", "a.BAK", "a.yaml.backup", "a.orig",
                           "a.yaml.swp", "a.yaml.dpkg-old", "a.rpmsave", "a.yaml.bak-20250131", "a.yaml.save.1"}) {
    CAPTURE(name);
    CHECK_FALSE(SkipReason(name).empty());
  }
  for (const char* name : {"web", "a.yaml", "a.manifest", "backup", "backup.yaml", "db.backup.yaml", "a.template"}) {
    CHECK(SkipReason(name).empty());
  }
}

// One row for each type and level of support. A type that several fields share is listed under the first.
void AddManualRows(schema::Fields fields, const std::string& path, std::set<const schema::Field*>& seen,
                   std::string& rows) {
  if (fields.empty() || !seen.insert(fields.data()).second) return;
  constexpr std::string_view kLevels[] = {"honoured", "carried along", "refused", "cluster only", "cluster and apps"};
  std::map<schema::Support, std::vector<std::string>> names;
  for (const schema::Field& field : fields) names[field.support].push_back(fmt::format("`{}`", field.name));
  for (const auto& [support, group] : names) {
    rows += fmt::format("| `{}` | {} | {} |\n", path, kLevels[static_cast<int>(support)], Join(group, ", "));
  }
  const auto is_first = [](const schema::Field& field) { return field.name == "containers"; };
  for (const bool first : {true, false}) {
    for (const schema::Field& field : fields) {
      const bool acted_on = field.support != schema::Support::kCarried && field.support != schema::Support::kRefused;
      if (!acted_on || is_first(field) != first) continue;
      AddManualRows(field.Members(), (path == "spec" ? "" : path + ".") + std::string(field.name), seen, rows);
    }
  }
}

TEST_CASE("the manual lists every field as the schema has it") {
  std::set<const schema::Field*> seen;
  std::string rows;
  AddManualRows(schema::kPodSpec, "spec", seen, rows);
  const Result<std::string> page = ReadFile("docs/reference/compatibility.md");
  REQUIRE(page);
  INFO("The table should be:\n" << rows);
  CHECK(page->find("| Under | Support | Fields |\n| --- | --- | --- |\n" + rows + "\n") != std::string::npos);
}

}  // namespace
}  // namespace podloop
