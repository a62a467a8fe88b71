#include "api/schema/pod_spec_reader.h"

#include <algorithm>

#include "api/image_name.h"
#include "api/schema/volume_sources.h"

namespace podloop {
namespace {

// The enumerator at the place of `value` among `names`, or else the first.
template <class Enum>
Enum ReadEnum(JsonView value, std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, value.Text());
  return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
}

template <class Reader>
auto ReadEach(JsonView list, Reader read) {
  std::vector<decltype(read(list))> items;
  items.reserve(list.Items().size());
  for (const JsonView item : list.Items()) items.push_back(read(item));
  return items;
}

template <class Reader>
auto ReadIfSet(JsonView value, Reader read) {
  return value ? std::optional(read(value)) : std::nullopt;
}

int ReadInt(JsonView value) { return static_cast<int>(value.Int()); }
int ReadIntOr(JsonView value, int fallback) { return value ? ReadInt(value) : fallback; }
std::string ReadTextOr(JsonView value, std::string_view fallback) {
  return std::string(value ? value.Text() : fallback);
}
// At most 68 years, so that adding it to a clock in nanoseconds cannot overflow.
Seconds ReadSeconds(JsonView value) { return Seconds(std::clamp<int64_t>(value.Int(), 0, INT32_MAX)); }

Quantity ReadQuantity(JsonView value) {
  const Result<Quantity> amount = Quantity::Parse(value.Text());
  return amount ? *amount : Quantity::Of(value.Int());
}

std::pair<std::string, std::string> ReadNameAndValue(JsonView pair) {
  return {pair["name"].String(), pair["value"].String()};
}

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

DataRef ReadDataRef(JsonView ref, DataKind kind) {
  return {kind, ref[ref["secretName"] ? "secretName" : "name"].String(), ref["optional"].Bool()};
}

ResourceRef ReadResourceRef(JsonView ref) {
  const Quantity divisor = ReadQuantity(ref["divisor"]);
  return {ref["containerName"].String(), ref["resource"].String(), divisor > Quantity() ? divisor : Quantity::Of(1)};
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

SharedSecurity ReadSharedSecurity(JsonView context) {
  return {.run_as_user = context["runAsUser"].OptionalInt(),
          .run_as_group = context["runAsGroup"].OptionalInt(),
          .run_as_non_root = context["runAsNonRoot"].OptionalBool(),
          .selinux = ReadIfSet(context["seLinuxOptions"], ReadSeLinux),
          .seccomp = ReadIfSet(context["seccompProfile"], ReadProfile),
          .apparmor = ReadIfSet(context["appArmorProfile"], ReadProfile)};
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

PodSecurity ReadPodSecurity(JsonView context) {
  PodSecurity security{ReadSharedSecurity(context)};
  security.supplemental_groups = ReadEach(context["supplementalGroups"], [](JsonView group) { return group.Int(); });
  security.strict_supplemental_groups = context["supplementalGroupsPolicy"].Text() == "Strict";
  security.fs_group = context["fsGroup"].OptionalInt();
  security.fs_group_on_root_mismatch = context["fsGroupChangePolicy"].Text() == "OnRootMismatch";
  security.sysctls = ReadEach(context["sysctls"], ReadNameAndValue);
  return security;
}

PullPolicy ReadPullPolicy(JsonView policy) { return ReadEnum<PullPolicy>(policy, {"IfNotPresent", "Always", "Never"}); }

RestartPolicy ReadRestartPolicy(JsonView policy) {
  return ReadEnum<RestartPolicy>(policy, {"Always", "OnFailure", "Never"});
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

KeyToPath ReadKeyToPath(JsonView item) {
  return {item["key"].String(), item["path"].String(), ReadIfSet(item["mode"], ReadInt)};
}

// `source` is a volume, or one source of a projected volume: they spell these kinds alike.
void ReadProjections(JsonView source, std::vector<Projection>& projections) {
  for (const auto& [key, kind] : {std::pair{"configMap", DataKind::kConfigMap}, {"secret", DataKind::kSecret}}) {
    if (const JsonView data = source[key]) {
      projections.emplace_back(DataProjection{ReadDataRef(data, kind), ReadEach(data["items"], ReadKeyToPath)});
    }
  }
  for (const JsonView item : source["downwardAPI"]["items"].Items()) {
    DownwardFile file{item["path"].String(), FieldRef{item["fieldRef"]["fieldPath"].String()},
                      ReadIfSet(item["mode"], ReadInt)};
    if (const JsonView ref = item["resourceFieldRef"]) file.value = ReadResourceRef(ref);
    projections.emplace_back(std::move(file));
  }
  if (const JsonView token = source["serviceAccountToken"]) {
    const Seconds lifetime = token["expirationSeconds"] ? ReadSeconds(token["expirationSeconds"]) : 1h;
    projections.emplace_back(TokenProjection{token["path"].String(), token["audience"].String(), lifetime});
  }
  if (const JsonView bundle = source["clusterTrustBundle"]) projections.emplace_back(ReadTrustBundle(bundle));
  if (const JsonView certificate = source["podCertificate"]) projections.emplace_back(ReadPodCertificate(certificate));
}

EmptyDirVolume ReadEmptyDir(JsonView dir) {
  constexpr std::string_view kHugePages = "HugePages";
  const std::string_view medium = dir["medium"].Text();
  EmptyDirVolume volume{!medium.empty(), ReadIfSet(dir["sizeLimit"], ReadQuantity)};
  if (medium.starts_with(kHugePages)) {
    const Result<Quantity> size = Quantity::Parse(medium.substr(std::min(medium.size(), kHugePages.size() + 1)));
    volume.huge_page_size = size ? *size : Quantity();
  }
  return volume;
}

ImageVolume ReadImageVolume(JsonView image) {
  const Result<ImageName> name = ParseImageName(image["reference"].Text());
  const PullPolicy usual = name && name->tag == "latest" ? PullPolicy::kAlways : PullPolicy::kIfNotPresent;
  return {image["reference"].String(), ReadIfSet(image["pullPolicy"], ReadPullPolicy).value_or(usual)};
}

decltype(Volume::source) ReadVolumeSource(JsonView volume, std::string_view pod_name) {
  if (const JsonView dir = volume["emptyDir"]) return ReadEmptyDir(dir);
  if (const JsonView image = volume["image"]) return ReadImageVolume(image);
  if (const JsonView host = volume["hostPath"]) {
    return HostPathVolume{host["path"].String(),
                          ReadEnum<HostPathType>(host["type"], {"", "DirectoryOrCreate", "Directory", "FileOrCreate",
                                                                "File", "Socket", "CharDevice", "BlockDevice"})};
  }
  if (const JsonView claim = volume["persistentVolumeClaim"]) {
    return ClaimVolume{.claim_name = claim["claimName"].String(), .read_only = claim["readOnly"].Bool()};
  }
  if (volume["ephemeral"]) {
    return ClaimVolume{.claim_name = std::string(pod_name) + "-" + volume["name"].String(), .ephemeral = true};
  }
  if (const JsonView csi = volume["csi"]) return ReadCsiVolume(csi);
  if (const JsonView nfs = volume["nfs"]) return ReadNfsVolume(nfs);
  using enum FilesVolume::Kind;
  for (const auto& [key, kind] : {std::pair{"configMap", kConfigMap},
                                  {"secret", kSecret},
                                  {"downwardAPI", kDownwardApi},
                                  {"projected", kProjected}}) {
    if (!volume[key]) continue;
    FilesVolume files{.kind = kind, .default_mode = ReadIntOr(volume[key]["defaultMode"], 0644)};
    ReadProjections(volume, files.sources);
    for (const JsonView source : volume[key]["sources"].Items()) ReadProjections(source, files.sources);
    return files;
  }
  return UnsupportedVolume{};
}

DnsConfig ReadDnsConfig(JsonView config) {
  const auto read_option = [](JsonView option) {
    return option["name"].String() + (option["value"].Text().empty() ? "" : ":" + option["value"].String());
  };
  return {config["nameservers"].Strings(), config["searches"].Strings(), ReadEach(config["options"], read_option)};
}

HostAlias ReadHostAlias(JsonView alias) { return {alias["ip"].String(), alias["hostnames"].Strings()}; }

Toleration ReadToleration(JsonView toleration) {
  return {toleration["key"].String(),
          ReadEnum<Toleration::Operator>(toleration["operator"], {"Equal", "Exists", "Lt", "Gt"}),
          toleration["value"].String(), toleration["effect"].String()};
}

std::vector<NodeSelectorTerm> ReadNodeSelector(JsonView selector) {
  return ReadEach(selector["nodeSelectorTerms"], [](JsonView term) {
    const auto read = [](JsonView one) {
      return NodeRequirement{one["key"].String(), one["operator"].String(), one["values"].Strings()};
    };
    return NodeSelectorTerm{ReadEach(term["matchExpressions"], read), ReadEach(term["matchFields"], read)};
  });
}

}  // namespace

ResourceList ReadResourceList(JsonView list) {
  ResourceList amounts;
  for (const auto& [name, amount] : list.Members()) amounts.emplace(name, ReadQuantity(amount));
  return amounts;
}

Resources ReadResources(JsonView resources) {
  return {.requests = ReadResourceList(resources["requests"]), .limits = ReadResourceList(resources["limits"])};
}

PodSpec ReadPodSpec(JsonView spec, std::string_view pod_name) {
  const auto read_volume = [&](JsonView one) { return Volume{one["name"].String(), ReadVolumeSource(one, pod_name)}; };
  const JsonView grace = spec["terminationGracePeriodSeconds"];
  const JsonView required_nodes = spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  return {
      .containers = ReadContainers(spec),
      .volumes = ReadEach(spec["volumes"], read_volume),
      .restart_policy = ReadRestartPolicy(spec["restartPolicy"]),
      .termination_grace = grace ? ReadSeconds(grace) : 30s,
      .active_deadline = ReadIfSet(spec["activeDeadlineSeconds"], ReadSeconds),
      .host_network = spec["hostNetwork"].Bool(),
      .host_pid = spec["hostPID"].Bool(),
      .host_ipc = spec["hostIPC"].Bool(),
      .host_users = spec["hostUsers"].Bool(true),
      .share_process_namespace = spec["shareProcessNamespace"].Bool(),
      .security = ReadPodSecurity(spec["securityContext"]),
      .hostname = spec["hostname"].String(),
      .hostname_override = spec["hostnameOverride"].String(),
      .subdomain = spec["subdomain"].String(),
      .hostname_as_fqdn = spec["setHostnameAsFQDN"].Bool(),
      .host_aliases = ReadEach(spec["hostAliases"], ReadHostAlias),
      .dns_policy =
          ReadEnum<DnsPolicy>(spec["dnsPolicy"], {"ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"}),
      .dns_config = ReadDnsConfig(spec["dnsConfig"]),
      .node_name = spec["nodeName"].String(),
      .node_selector = spec["nodeSelector"].Map(),
      .required_node_affinity = ReadIfSet(required_nodes, ReadNodeSelector),
      .tolerations = ReadEach(spec["tolerations"], ReadToleration),
      .os = spec["os"]["name"].String(),
      .priority_class = spec["priorityClassName"].String(),
      .priority = ReadIfSet(spec["priority"], ReadInt),
      .service_account = spec["serviceAccountName"].String(),
      .service_links = spec["enableServiceLinks"].Bool(true),
      .image_pull_secrets = ReadEach(spec["imagePullSecrets"], [](JsonView one) { return one["name"].String(); }),
      .readiness_gates = ReadEach(spec["readinessGates"], [](JsonView one) { return one["conditionType"].String(); }),
      .runtime_class = spec["runtimeClassName"].String(),
      .overhead = ReadResourceList(spec["overhead"]),
      .resources = ReadResources(spec["resources"]),
  };
}

}  // namespace podloop
