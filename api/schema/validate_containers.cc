#include <fmt/format.h>

#include <algorithm>

#include "api/schema/validation.h"
#include "base/text.h"

namespace podloop {
namespace {

using VolumesByName = std::map<std::string_view, JsonView>;

void ValidateFieldPath(const Cursor& field, bool in_volume) {
  const std::string_view path = field.Text();
  for (const auto& [prefix, syntax] : {std::pair{std::string_view("metadata.labels['"), Syntax::kQualifiedName},
                                       {"metadata.annotations['", Syntax::kAnnotationKey}}) {
    if (!path.starts_with(prefix) || !path.substr(prefix.size()).ends_with("']")) continue;
    const std::string_view fault = SyntaxFault(syntax, path.substr(prefix.size(), path.size() - prefix.size() - 2));
    return field.FailIf(!fault.empty(), fmt::format("the key {}", fault));
  }
  const std::vector<std::string_view> paths =
      Words(in_volume ? "metadata.name metadata.namespace metadata.uid metadata.labels metadata.annotations"
                      : "metadata.name metadata.namespace metadata.uid spec.nodeName spec.serviceAccountName "
                        "status.hostIP status.hostIPs status.podIP status.podIPs");
  if (std::ranges::count(paths, path == "spec.host" ? "spec.nodeName" : path) == 0) {
    field.Fail(fmt::format("must be one of {}, metadata.labels['key'], metadata.annotations['key'], got {}",
                           fmt::join(paths, ", "), Quoted(path)));
  }
}

void ValidateResourceRef(const Cursor& ref, bool in_volume) {
  ref["containerName"].FailIf(in_volume && !ref["containerName"], "is required in a volume");
  const std::string_view text = ref["resource"].Text();
  const std::string_view name =
      text.starts_with("limits.") || text.starts_with("requests.") ? text.substr(text.find('.') + 1) : "";
  if (name != "cpu" && name != "memory" && name != "ephemeral-storage" && !name.starts_with("hugepages-")) {
    ref["resource"].Fail(
        "must be limits. or requests. and one of cpu, memory, ephemeral-storage, hugepages-<size>, got " +
        Quoted(text));
  }
  const std::vector<std::string_view> divisors =
      Words(name == "cpu" ? "1m 1" : "1 1k 1M 1G 1T 1P 1E 1Ki 1Mi 1Gi 1Ti 1Pi 1Ei");
  if (const Cursor divisor = ref["divisor"];
      divisor.Text() != "0" && std::ranges::count(divisors, divisor.Text()) == 0) {
    divisor.Fail(fmt::format("must be one of {}", fmt::join(divisors, ", ")));
  }
}

// `taken` holds the host ports of the containers that run at the same time.
void ValidatePorts(const Cursor& container, bool host_network, std::set<std::string>& taken) {
  const std::vector<Cursor> ports = container["ports"].Each();
  RequireUnique(ports, "name");
  for (const Cursor& port : ports) {
    const Cursor host = port["hostPort"];
    if (!host) continue;
    host.FailIf(host_network && host.Int() != port["containerPort"].Int(), "must equal containerPort with hostNetwork");
    const std::string key = fmt::format("{}/{}/{}", port["protocol"].Text(), port["hostIP"].Text(), host.Int());
    host.FailIf(!taken.insert(key).second, fmt::format("host port {} is used twice", host.Int()));
  }
}

void RequireVolume(const Cursor& name, const VolumesByName& volumes) {
  if (volumes.contains(name.Text()) || !name.findings().HasRoomFor(Severity::kError)) return;
  constexpr size_t kMaxGuesses = 50;
  std::vector<std::string_view> names;
  for (auto it = volumes.begin(); it != volumes.end() && names.size() < kMaxGuesses; ++it) {
    names.push_back(it->first.substr(0, 63));
  }
  const std::string guess = DidYouMean(name.Text(), names);
  name.Fail(
      fmt::format("no volume is named {}; {}", Quoted(name.Text()), guess.empty() ? "add it to spec.volumes" : guess));
}

void ValidateEnv(const Cursor& container, const VolumesByName& volumes) {
  for (const Cursor& from : container["envFrom"].Each()) RequireOneOf(from, {"configMapRef", "secretRef"});
  const Cursor env = container["env"];
  for (size_t i = 0; i < env.Items().size(); ++i) {
    if (!JsonView(env.Items()[i])["valueFrom"]) continue;
    const Cursor from = env.At(i)["valueFrom"];
    ValidateDownwardRefs(from, false);
    from.FailIf(static_cast<bool>(env.At(i)["value"]), "cannot be used together with value");
    RequireOneOf(from, {"fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"});
    if (const Cursor name = from["fileKeyRef"]["volumeName"]) {
      RequireVolume(name, volumes);
      name.FailIf(volumes.contains(name.Text()) && !volumes.at(name.Text())["emptyDir"], "must name an emptyDir");
    }
  }
}

void ValidateMounts(const Cursor& container, const VolumesByName& volumes) {
  const std::vector<Cursor> mounts = container["volumeMounts"].Each();
  const std::set<std::string_view> paths = RequireUnique(mounts, "mountPath");
  std::set<std::string_view> mounted;
  for (const Cursor& mount : mounts) {
    RequireVolume(mount["name"], volumes);
    mounted.insert(mount["name"].Text());
    if (mount["subPath"]) mount["subPathExpr"].Forbid("cannot be used together with subPath");
    const Cursor propagation = mount["mountPropagation"];
    propagation.FailIf(propagation.Text() == "Bidirectional" && !container["securityContext"]["privileged"].Bool(),
                       "Bidirectional needs a privileged container");
    if (const Cursor recursive = mount["recursiveReadOnly"]; recursive && recursive.Text() != "Disabled") {
      recursive.FailIf(!mount["readOnly"].Bool(), "needs readOnly: true");
      recursive.FailIf(propagation && propagation.Text() != "None", "needs mountPropagation: None");
    }
  }
  const std::vector<Cursor> devices = container["volumeDevices"].Each();
  RequireUnique(devices, "name");
  RequireUnique(devices, "devicePath");
  for (const Cursor& device : devices) {
    const Cursor name = device["name"];
    RequireVolume(name, volumes);
    const JsonView volume = volumes.contains(name.Text()) ? volumes.at(name.Text()) : JsonView();
    name.FailIf(!volume["persistentVolumeClaim"] && !volume["ephemeral"], "must name a claim or an ephemeral volume");
    name.FailIf(mounted.contains(name.Text()), "is also in volumeMounts");
    device["devicePath"].FailIf(paths.contains(device["devicePath"].Text()), "is also a mountPath");
  }
}

void ValidateProbesAndHooks(const Cursor& container, int64_t grace_seconds) {
  for (const std::string_view key : {"livenessProbe", "readinessProbe", "startupProbe"}) {
    const Cursor probe = container[key];
    if (!probe) continue;
    if (key == "readinessProbe") {
      probe["terminationGracePeriodSeconds"].Forbid("is not allowed on a readiness probe");
    } else if (const Cursor threshold = probe["successThreshold"]; threshold.Int() != 1) {
      threshold.Fail(fmt::format("must be 1 for a {}, got {}", key, threshold.Int()));
    }
    RequireOneOf(probe, {"exec", "httpGet", "tcpSocket", "grpc"});
  }
  for (const std::string_view key : {"postStart", "preStop"}) {
    const Cursor hook = container["lifecycle"][key];
    if (const Cursor seconds = hook["sleep"]["seconds"]; seconds.Int() > grace_seconds) {
      seconds.Fail(fmt::format("must be at most terminationGracePeriodSeconds, which is {}", grace_seconds));
    }
    RequireOneOf(hook, {"exec", "httpGet", "tcpSocket", "sleep"});
  }
}

void ValidateInitContainer(const Cursor& container) {
  if (container["restartPolicy"].Text() == "Always") return;
  constexpr std::string_view kOnlySidecars = "is allowed on an init container only with restartPolicy: Always";
  for (const char* key : {"livenessProbe", "readinessProbe", "startupProbe"}) container[key].Forbid(kOnlySidecars);
  const Cursor lifecycle = container["lifecycle"];
  lifecycle.FailIf(lifecycle && !(lifecycle["stopSignal"] && lifecycle.Members().size() == 1), kOnlySidecars);
}

}  // namespace

void ValidateDownwardRefs(const Cursor& source, bool in_volume) {
  if (source["fieldRef"]) ValidateFieldPath(source["fieldRef"]["fieldPath"], in_volume);
  if (source["resourceFieldRef"]) ValidateResourceRef(source["resourceFieldRef"], in_volume);
}

void ValidateContainers(const Cursor& spec) {
  VolumesByName volumes;
  for (const JsonView volume : spec["volumes"].Items()) volumes.emplace(volume["name"].Text(), volume);
  const std::vector<Cursor> containers = ContainersOf(spec);
  RequireUnique(containers, "name");
  const size_t init_count = spec["initContainers"].Items().size();
  std::set<std::string> host_ports;
  for (size_t i = 0; i < containers.size(); ++i) {
    const Cursor& container = containers[i];
    const bool init = i < init_count;
    if (init) ValidateInitContainer(container);
    if (i <= init_count) host_ports.clear();
    ValidatePorts(container, !init && spec["hostNetwork"].Bool(), host_ports);
    ValidateEnv(container, volumes);
    ValidateMounts(container, volumes);
    ValidateProbesAndHooks(container, spec["terminationGracePeriodSeconds"].Int());
    ValidateRestarts(spec, container, init);
  }
}

}  // namespace podloop
