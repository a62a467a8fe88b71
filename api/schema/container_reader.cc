#include "api/schema/container_reader.h"

#include <algorithm>

#include "api/schema/value_readers.h"

namespace podloop {
namespace {

PortRef ReadPortRef(JsonView port) { return port.Value().is_string() ? PortRef(port.String()) : ReadInt(port); }

Handler ReadHandler(JsonView handler) {
  if (const JsonView get = handler["httpGet"]) {
    return HttpGetAction{.path = ReadTextOr(get["path"], "/"),
                         .port = ReadPortRef(get["port"]),
                         .host = get["host"].String(),
                         .https = get["scheme"].Text() == "HTTPS",
                         .headers = ReadEach(get["httpHeaders"], ReadNameAndValue)};
  }
  if (const JsonView tcp = handler["tcpSocket"]) return TcpSocketAction{ReadPortRef(tcp["port"]), tcp["host"].String()};
  if (const JsonView grpc = handler["grpc"]) return GrpcAction{ReadInt(grpc["port"]), grpc["service"].String()};
  if (const JsonView sleep = handler["sleep"]) return SleepAction{ReadSeconds(sleep["seconds"])};
  return ExecAction{handler["exec"]["command"].Strings()};
}

Probe ReadProbe(JsonView probe) {
  return {.handler = ReadHandler(probe),
          .initial_delay = ReadSeconds(probe["initialDelaySeconds"]),
          .timeout = Seconds(ReadIntOr(probe["timeoutSeconds"], 1)),
          .period = Seconds(ReadIntOr(probe["periodSeconds"], 10)),
          .success_threshold = ReadIntOr(probe["successThreshold"], 1),
          .failure_threshold = ReadIntOr(probe["failureThreshold"], 3),
          .termination_grace = ReadIfSet(probe["terminationGracePeriodSeconds"], ReadSeconds)};
}

ContainerPort ReadPort(JsonView port) {
  return {.name = port["name"].String(),
          .container_port = ReadInt(port["containerPort"]),
          .host_port = ReadInt(port["hostPort"]),
          .protocol = ReadEnum<Protocol>(port["protocol"], {"TCP", "UDP", "SCTP"}),
          .host_ip = port["hostIP"].String()};
}

EnvVar ReadEnvVar(JsonView variable) {
  EnvVar read{variable["name"].String(), variable["value"].String()};
  const JsonView from = variable["valueFrom"];
  if (const JsonView ref = from["fieldRef"]) read.value = FieldRef{ref["fieldPath"].String()};
  if (const JsonView ref = from["resourceFieldRef"]) read.value = ReadResourceRef(ref);
  if (const JsonView ref = from["configMapKeyRef"]) {
    read.value = KeyRef{ReadDataRef(ref, DataKind::kConfigMap), ref["key"].String()};
  }
  if (const JsonView ref = from["secretKeyRef"]) {
    read.value = KeyRef{ReadDataRef(ref, DataKind::kSecret), ref["key"].String()};
  }
  if (const JsonView ref = from["fileKeyRef"]) {
    read.value =
        FileKeyRef{ref["volumeName"].String(), ref["path"].String(), ref["key"].String(), ref["optional"].Bool()};
  }
  return read;
}

EnvFrom ReadEnvFrom(JsonView from) {
  return {from["prefix"].String(), from["secretRef"] ? ReadDataRef(from["secretRef"], DataKind::kSecret)
                                                     : ReadDataRef(from["configMapRef"], DataKind::kConfigMap)};
}

VolumeDevice ReadVolumeDevice(JsonView device) { return {device["name"].String(), device["devicePath"].String()}; }

VolumeMount ReadMount(JsonView mount) {
  return {
      .name = mount["name"].String(),
      .mount_path = mount["mountPath"].String(),
      .sub_path = mount["subPath"].String(),
      .sub_path_expr = mount["subPathExpr"].String(),
      .read_only = mount["readOnly"].Bool(),
      .recursive_read_only =
          ReadEnum<RecursiveReadOnly>(mount["recursiveReadOnly"], {"Disabled", "IfPossible", "Enabled"}),
      .propagation = ReadEnum<Propagation>(mount["mountPropagation"], {"None", "HostToContainer", "Bidirectional"})};
}

SecurityProfile ReadProfile(JsonView profile) {
  return {ReadEnum<SecurityProfile::Type>(profile["type"], {"RuntimeDefault", "Unconfined", "Localhost"}),
          profile["localhostProfile"].String()};
}

SeLinuxOptions ReadSeLinux(JsonView options) {
  return {options["user"].String(), options["role"].String(), options["type"].String(), options["level"].String()};
}

ContainerSecurity ReadContainerSecurity(JsonView context) {
  ContainerSecurity security{ReadSharedSecurity(context)};
  security.add_capabilities = context["capabilities"]["add"].Strings();
  security.drop_capabilities = context["capabilities"]["drop"].Strings();
  security.privileged = context["privileged"].Bool();
  security.read_only_root = context["readOnlyRootFilesystem"].Bool();
  security.allow_privilege_escalation = context["allowPrivilegeEscalation"].OptionalBool();
  security.unmasked_proc = context["procMount"].Text() == "Unmasked";
  return security;
}

RestartRule ReadRestartRule(JsonView rule) {
  return {.action = ReadEnum<RestartAction>(rule["action"], {"Restart", "RestartAllContainers"}),
          .negated = rule["exitCodes"]["operator"].Text() == "NotIn",
          .exit_codes = ReadEach(rule["exitCodes"]["values"], ReadInt)};
}

bool RestartsFor(JsonView resize_policy, std::string_view resource) {
  return std::ranges::any_of(resize_policy.Items(), [&](JsonView policy) {
    return policy["resourceName"].Text() == resource && policy["restartPolicy"].Text() == "RestartContainer";
  });
}

Container ReadContainer(JsonView container, ContainerRole role) {
  const bool sidecar = role == ContainerRole::kInit && container["restartPolicy"].Text() == "Always";
  return {.name = container["name"].String(),
          .role = sidecar ? ContainerRole::kSidecar : role,
          .image = container["image"].String(),
          .pull_policy = ReadPullPolicy(container["imagePullPolicy"]),
          .command = container["command"].Strings(),
          .args = container["args"].Strings(),
          .working_dir = container["workingDir"].String(),
          .ports = ReadEach(container["ports"], ReadPort),
          .env_from = ReadEach(container["envFrom"], ReadEnvFrom),
          .env = ReadEach(container["env"], ReadEnvVar),
          .resources = ReadResources(container["resources"]),
          .restarts_for_cpu = RestartsFor(container["resizePolicy"], "cpu"),
          .restarts_for_memory = RestartsFor(container["resizePolicy"], "memory"),
          .restart_policy = ReadIfSet(container["restartPolicy"], ReadRestartPolicy),
          .restart_rules = ReadEach(container["restartPolicyRules"], ReadRestartRule),
          .mounts = ReadEach(container["volumeMounts"], ReadMount),
          .volume_devices = ReadEach(container["volumeDevices"], ReadVolumeDevice),
          .liveness = ReadIfSet(container["livenessProbe"], ReadProbe),
          .readiness = ReadIfSet(container["readinessProbe"], ReadProbe),
          .startup = ReadIfSet(container["startupProbe"], ReadProbe),
          .post_start = ReadIfSet(container["lifecycle"]["postStart"], ReadHandler),
          .pre_stop = ReadIfSet(container["lifecycle"]["preStop"], ReadHandler),
          .stop_signal = container["lifecycle"]["stopSignal"].String(),
          .termination_message_path = ReadTextOr(container["terminationMessagePath"], "/dev/termination-log"),
          .fallback_to_logs = container["terminationMessagePolicy"].Text() == "FallbackToLogsOnError",
          .security = ReadContainerSecurity(container["securityContext"]),
          .keep_stdin_open = container["stdin"].Bool(),
          .stdin_once = container["stdinOnce"].Bool(),
          .tty = container["tty"].Bool(),
          .target_container = container["targetContainerName"].String()};
}

}  // namespace

std::vector<Container> ReadContainers(JsonView spec) {
  using enum ContainerRole;
  std::vector<Container> containers;
  for (const auto& [list, role] :
       {std::pair{"initContainers", kInit}, {"containers", kRegular}, {"ephemeralContainers", kEphemeral}}) {
    containers.reserve(containers.size() + spec[list].Items().size());
    for (const JsonView container : spec[list].Items()) containers.push_back(ReadContainer(container, role));
  }
  return containers;
}

ResourceList ReadResourceList(JsonView list) {
  ResourceList amounts;
  for (const auto& [name, amount] : list.Members()) amounts.emplace(name, ReadQuantity(amount));
  return amounts;
}

Resources ReadResources(JsonView resources) {
  return {.requests = ReadResourceList(resources["requests"]), .limits = ReadResourceList(resources["limits"])};
}

SharedSecurity ReadSharedSecurity(JsonView context) {
  return {.run_as_user = context["runAsUser"].OptionalInt(),
          .run_as_group = context["runAsGroup"].OptionalInt(),
          .run_as_non_root = context["runAsNonRoot"].OptionalBool(),
          .selinux = ReadIfSet(context["seLinuxOptions"], ReadSeLinux),
          .seccomp = ReadIfSet(context["seccompProfile"], ReadProfile),
          .apparmor = ReadIfSet(context["appArmorProfile"], ReadProfile)};
}

PullPolicy ReadPullPolicy(JsonView policy) { return ReadEnum<PullPolicy>(policy, {"IfNotPresent", "Always", "Never"}); }

RestartPolicy ReadRestartPolicy(JsonView policy) {
  return ReadEnum<RestartPolicy>(policy, {"Always", "OnFailure", "Never"});
}

DataRef ReadDataRef(JsonView ref, DataKind kind) {
  return {kind, ref[ref["secretName"] ? "secretName" : "name"].String(), ref["optional"].Bool()};
}

ResourceRef ReadResourceRef(JsonView ref) {
  const Quantity divisor = ReadQuantity(ref["divisor"]);
  return {ref["containerName"].String(), ref["resource"].String(), divisor > Quantity() ? divisor : Quantity::Of(1)};
}

}  // namespace podloop
