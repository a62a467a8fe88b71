#include <fmt/core.h>

#include "agent/ctl/doctor.h"
#include "base/text.h"
#include "base/words.h"
#include "runtime/cri/containerd_config.h"

namespace podloop::ctl {
namespace {

using enum Check::Result;

Check CheckAgent(const Machine& machine) {
  if (machine.agent.Is(Code::kDenied))
    return {kWarning, "agent", "its socket is for root only", "Run `sudo podloopctl doctor`."};
  if (machine.agent.Is(Code::kTimeout)) {
    return {kFailed, "agent", "podloop runs, but does not answer",
            "`systemctl restart podloop` leaves the pods running."};
  }
  if (!machine.agent) {
    return {kWarning, "agent", "podloop is not running",
            "Start it with `systemctl enable --now podloop`. `journalctl -u podloop` says why it last stopped."};
  }
  if (machine.agent_problems.empty()) return {kOk, "agent", "podloop is running and healthy"};
  return {kFailed, "agent", Join(machine.agent_problems, "; "), "`podloopctl node` shows more."};
}

Check CheckPermissions(const Machine& machine) {
  if (!machine.root)
    return {kWarning, "permissions", "not run as root, so not everything can be checked",
            "Run `sudo podloopctl doctor`."};
  if (machine.unwritable.empty()) return {kOk, "permissions", "the state and log folders can be written"};
  return {kFailed, "permissions", "cannot write to " + Join(machine.unwritable, ", "),
          "Mount it read-write, or move it with --root-dir or podLogsDir."};
}

Check CheckRuntime(const Machine& machine) {
  const std::string& endpoint = machine.settings.runtime.endpoint;
  if (machine.runtime && machine.runtime_status.runtime_ready) {
    return {
        kOk, "runtime",
        fmt::format("{} {} answers at {}", machine.runtime->runtime_name, machine.runtime->runtime_version, endpoint)};
  }
  if (machine.runtime) {
    return {kFailed, "runtime", "it is not ready: " + machine.runtime_status.runtime_problem,
            "See `journalctl -u containerd`."};
  }
  if (machine.runtime.Is(Code::kDenied))
    return {kWarning, "runtime", "no right to " + endpoint, "Run `sudo podloopctl doctor`."};
  if (machine.runtime.Is(Code::kUnimplemented)) {
    return {
        kFailed, "runtime", endpoint + " answers, but does not speak CRI v1",
        "In /etc/containerd/config.toml take \"cri\" out of disabled_plugins, then `systemctl restart containerd`."};
  }
  return {kFailed, "runtime", fmt::format("no answer at {}: {}", endpoint, machine.runtime.error().message),
          "Install and start one, as in `apt install containerd`, or name its socket in containerRuntimeEndpoint."};
}

Check CheckNetwork(const Machine& machine, JsonView config) {
  if (!machine.runtime_status.network_ready) {
    const std::string_view folder = config["cni"]["confDir"].Text();
    return {
        kFailed, "network", "the pod network is not ready: " + machine.runtime_status.network_problem,
        fmt::format("Put a CNI configuration, such as a bridge network, in {}. Until then only hostNetwork pods start.",
                    folder.empty() ? "/etc/cni/net.d" : folder)};
  }
  if (machine.missing_plugins.empty()) return {kOk, "network", "the CNI network is ready"};
  return {kFailed, "network", "the CNI configuration needs " + Join(machine.missing_plugins, ", "),
          "Install them, as in `apt install containernetworking-plugins`, and set containerd's cni bin_dir to their "
          "folder, which on Debian is /usr/lib/cni."};
}

std::string_view DriverName(CgroupDriver driver) { return driver == CgroupDriver::kSystemd ? "systemd" : "cgroupfs"; }

Check CheckCgroups(const Machine& machine) {
  const CgroupDriver ours = machine.runtime_driver.value_or(machine.settings.cgroups.driver);
  if (ours == CgroupDriver::kSystemd && !machine.systemd) {
    return {kFailed, "cgroups", "the driver is systemd, but systemd does not run this machine",
            "Set cgroupDriver: cgroupfs, and SystemdCgroup = false in containerd's configuration."};
  }
  if (machine.runtime_driver)
    return {kOk, "cgroups", fmt::format("podloop follows the runtime's driver, {}", DriverName(ours))};
  return {kWarning, "cgroups",
          fmt::format("podloop uses {}, and the runtime does not say what it uses", DriverName(ours)),
          "Make sure that cgroupDriver is the same as the runtime's."};
}

Check CheckSandboxImage(const Machine& machine, std::string_view image) {
  if (machine.sandbox_image_present) return {kOk, "sandbox image", fmt::format("{} is present", image)};
  return {kWarning, "sandbox image",
          fmt::format("{} is absent, and no pod starts until the runtime has pulled it", image),
          "With no way to its registry, import it: `ctr -n k8s.io images import FILE`."};
}

Check CheckManifests(const Machine& machine) {
  const std::string& path = machine.settings.sources.static_pod_path;
  if (path.empty()) {
    if (!machine.settings.cluster.kubeconfig.empty() || !machine.settings.sources.static_pod_url.empty()) {
      return {kOk, "manifests", "no folder is set; pods come from elsewhere"};
    }
    return {kWarning, "manifests", "the configuration names no source of pods",
            "Set staticPodPath, or give doctor the right file with --config."};
  }
  if (!machine.manifests.empty())
    return {kWarning, "manifests", machine.manifests, fmt::format("Make it with `mkdir -p {}`.", path)};
  if (machine.manifests_open_to_all) {
    return {kFailed, "manifests", fmt::format("any user can write to {}, and so run anything as root", path),
            fmt::format("Run `chmod o-w {}`.", path)};
  }
  if (machine.faulty_manifests == 0) return {kOk, "manifests", path + " can be read"};
  return {kFailed, "manifests",
          fmt::format("{} in {} with errors", words::Count(machine.faulty_manifests, "file"), path),
          fmt::format("`podloopctl validate {}` lists them.", path)};
}

}  // namespace

std::vector<Check> Diagnose(const Machine& machine) {
  std::vector<Check> checks{CheckAgent(machine), CheckPermissions(machine), CheckRuntime(machine)};
  if (machine.runtime) {
    const json::value config = cri::ContainerdConfig(machine.runtime_status);
    checks.push_back(CheckNetwork(machine, config));
    checks.push_back(CheckCgroups(machine));
    const std::string_view image = JsonView(config)["sandboxImage"].Text();
    if (!image.empty()) checks.push_back(CheckSandboxImage(machine, image));
  }
  checks.push_back(machine.kubelet.empty() ? Check{kOk, "kubelet", "none is running"}
                                           : Check{kFailed, "kubelet", machine.kubelet});
  if (!machine.swap.empty()) checks.push_back({kFailed, "swap", machine.swap});
  for (const auto& [setting, port] : machine.taken_ports) {
    checks.push_back({kFailed, "ports", fmt::format("another program listens on port {}", port),
                      fmt::format("`ss -ltnp sport = :{}` names it. Stop it, or change {}.", port, setting)});
  }
  if (machine.taken_ports.empty() && machine.root)
    checks.push_back(
        {kOk, "ports",
         machine.agent || machine.agent.Is(Code::kTimeout) ? "podloop holds its ports" : "podloop's ports are free"});
  checks.push_back(CheckManifests(machine));
  if (!machine.registered_plugins.empty()) {
    checks.push_back({kOk, "plugins", "registered: " + Join(machine.registered_plugins, ", ")});
  }
  for (const auto& [socket, error] : machine.refused_plugins) {
    checks.push_back({kWarning, "plugins", fmt::format("{} is not registered: {}", socket, error),
                      "See the plugin's log. If it has been uninstalled, remove that socket."});
  }
  return checks;
}

}  // namespace podloop::ctl
