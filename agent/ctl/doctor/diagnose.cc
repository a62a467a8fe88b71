#include <fmt/core.h>

#include <algorithm>

#include "agent/ctl/doctor/doctor.h"
#include "base/text.h"
#include "base/words.h"
#include "runtime/cri/containerd_config.h"
#include "runtime/groups/group_marks.h"

namespace podloop::ctl {
namespace {

using enum Check::Result;

Check Skipped(std::string name, std::string_view why) {
  return {kSkipped, std::move(name), fmt::format("not checked: {}", why)};
}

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
  if (!machine.missing_plugins) {
    return {kOk, "network", "the runtime calls it ready, and does not show which CNI programs to look for"};
  }
  if (machine.missing_plugins->empty()) return {kOk, "network", "the CNI network is ready"};
  return {kFailed, "network", "the CNI configuration needs " + Join(*machine.missing_plugins, ", "),
          "Install them, as in `apt install containernetworking-plugins`, and set containerd's cni bin_dir to their "
          "folder, which on Debian is /usr/lib/cni."};
}

std::string_view DriverName(CgroupDriver driver) { return driver == CgroupDriver::kSystemd ? "systemd" : "cgroupfs"; }

Check CheckCgroups(const Machine& machine) {
  if (!machine.agent_driver) return Skipped("cgroups", machine.agent_driver.error().message);
  const Result<CgroupDriver>& theirs = machine.runtime_driver;
  if (!theirs && !theirs.Is(Code::kUnimplemented)) {
    return Skipped("cgroups", "the runtime was asked for its driver: " + theirs.error().message);
  }
  const CgroupDriver ours = machine.agent_driver->value_or(theirs ? *theirs : machine.settings.cgroups.driver);
  if (theirs && ours != *theirs) {
    return {kFailed, "cgroups",
            fmt::format("podloop uses {}, but the runtime uses {}", DriverName(ours), DriverName(*theirs)),
            "`systemctl restart podloop` makes it follow the runtime, and leaves the pods running."};
  }
  if (ours == CgroupDriver::kSystemd && !machine.systemd) {
    return {kFailed, "cgroups", "the driver is systemd, but systemd does not run this machine",
            "Set cgroupDriver: cgroupfs, and SystemdCgroup = false in containerd's configuration."};
  }
  if (theirs) return {kOk, "cgroups", fmt::format("podloop follows the runtime's driver, {}", DriverName(ours))};
  return {kWarning, "cgroups",
          fmt::format("podloop uses {}, and the runtime does not say what it uses", DriverName(ours)),
          "Make sure that cgroupDriver is the same as the runtime's."};
}

Check CheckSandboxImage(const Machine& machine) {
  const Result<std::string>& image = machine.sandbox_image;
  if (!image) return Skipped("sandbox image", "the runtime does not say which it uses: " + image.error().message);
  const Status& found = machine.sandbox_image_found;
  if (found) return {kOk, "sandbox image", *image + " is present"};
  if (!found.Is(Code::kNotFound)) {
    return Skipped("sandbox image", fmt::format("the runtime was asked for {}: {}", *image, found.error().message));
  }
  return {kWarning, "sandbox image", *image + " is absent, and no pod starts until the runtime has pulled it",
          "With no way to its registry, import it: `ctr -n k8s.io images import FILE`."};
}

Check CheckSwap(const Machine& machine) {
  if (!machine.swap.empty()) return {kFailed, "swap", machine.swap};
  return {kOk, "swap",
          machine.AgentRuns() ? "it did not keep podloop from starting" : "it will not keep podloop from starting"};
}

// What a pod spares by joining a shim: the memory of a shim with one pod, less what each further pod adds to it. From
// the measurements in docs/guides/lean.md.
double MibSparedByPod(std::string_view containerd_version) {
  const auto spared = [](double with_1_pod, double with_16_pods) {
    return with_1_pod - (with_16_pods - with_1_pod) / 15;
  };
  if (containerd_version.starts_with('v')) containerd_version.remove_prefix(1);
  if (containerd_version.starts_with("1.6")) return spared(2.8, 5.2);
  return containerd_version.starts_with("1.7") ? spared(4.4, 7.6) : spared(4.9, 7.6);
}

// A choice and no fault, so it is never a warning.
Check CheckLeanSettings(const Machine& machine) {
  if (SharesShims(machine.runtime_status)) return {kOk, "lean settings", "on: new pods share shims"};
  const double each = MibSparedByPod(machine.runtime->runtime_version);
  const size_t pods = machine.running_pods;
  const size_t groups = (pods + kMostPodsInGroup - 1) / kMostPodsInGroup;
  // "Up to", since jobs, replicas and namespaces make for more groups.
  const std::string saving = pods > groups ? fmt::format("up to about {:.0f} MiB for these {} pods",
                                                         each * static_cast<double>(pods - groups), pods)
                                           : fmt::format("about {:.1f} MiB a pod", each);
  return {kOk, "lean settings", fmt::format("off: with `podloop-lean on`, shared shims would save {}", saving)};
}

Check CheckTunables(const Machine& machine) {
  std::vector<std::string> differences;
  std::vector<std::string> unread;
  for (const auto& [name, wanted] : kKubeletTunables) {
    const auto found = machine.tunables.find(name);
    if (found == machine.tunables.end()) {
      unread.emplace_back(name);
    } else if (found->second != wanted) {
      differences.push_back(fmt::format("{} is {}, not {}", name, found->second, wanted));
    }
  }
  const std::string unreadable = "cannot read " + Join(unread, ", ");
  if (differences.empty()) {
    return unread.empty() ? Check{kOk, "kernel", "its tunables are as on a kubelet's node"}
                          : Skipped("kernel", unreadable);
  }
  if (!unread.empty()) differences.push_back(unreadable);
  return {kWarning, "kernel", "its tunables are not as on a kubelet's node: " + Join(differences, "; "),
          "podloop sets none. Put them in a file under /etc/sysctl.d, as `podloop-kubeadm enable` does, and run "
          "`sysctl -p FILE`."};
}

Check CheckManifests(const Machine& machine) {
  const std::string& path = machine.settings.sources.static_pod_path;
  if (path.empty()) {
    const SourceSettings& sources = machine.settings.sources;
    if (!machine.settings.cluster.kubeconfig.empty() || !sources.static_pod_url.empty() || !sources.apps_dir.empty()) {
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
  if (machine.faulty_manifests == 0 && machine.unread_manifests > 0) {
    return Skipped("manifests", "no right to read all of " + path);
  }
  if (machine.faulty_manifests == 0) return {kOk, "manifests", path + " can be read"};
  return {kFailed, "manifests",
          fmt::format("{} in {} with errors", words::Count(machine.faulty_manifests, "file"), path),
          fmt::format("`podloopctl validate {}` lists them.", path)};
}

bool AcceptsTranslated(std::string_view rule) {
  const std::string text = Lower(rule);
  return text.find("dnat") != std::string::npos && text.find("accept") != std::string::npos &&
         text.find("policy") == std::string::npos;
}

// The first table whose forward hook drops by default, and in which no rule accepts what has been translated.
std::string DroppingTable(std::string_view ruleset) {
  std::string_view table;
  bool drops = false;
  bool accepts = false;
  for (const std::string_view line : Split(ruleset, '\n')) {
    if (line.starts_with("table ")) {
      table = Trim(line.substr(0, line.find('{')));
      drops = accepts = false;
    }
    drops |= line.find("hook forward") != std::string_view::npos && line.find("policy drop") != std::string_view::npos;
    accepts |= AcceptsTranslated(line);
    const bool sees_ipv4 = table.starts_with("table ip ") || table.starts_with("table inet ");
    if (line == "}" && sees_ipv4 && drops && !accepts) return std::string(table);
  }
  return {};
}

Check CheckServices(const ForwardingFacts& facts) {
  if (facts.ruleset.Is(Code::kNotFound)) {
    return {kFailed, "services", "the program nft is missing", "Install it, as in `apt install nftables`."};
  }
  if (!facts.ruleset) {
    return {kFailed, "services", "nft does not work: " + facts.ruleset.error().message,
            "The kernel needs nf_tables with NAT. If it has just been upgraded, reboot."};
  }
  // The bridge plugin turns it on for the first pod.
  if (!facts.ip_forward && facts.ruleset->find("comment \"pod ") != std::string::npos) {
    return {kFailed, "services", "the kernel does not forward packets",
            "Set net.ipv4.ip_forward = 1 in a file under /etc/sysctl.d, and run `sysctl --system`."};
  }
  std::string table = DroppingTable(*facts.ruleset);
  if (facts.legacy_rules.find("-P FORWARD DROP") != std::string::npos &&
      std::ranges::none_of(Split(facts.legacy_rules, '\n'), AcceptsTranslated)) {
    table = "iptables-legacy";
  }
  if (!table.empty()) {
    return {kWarning, "services", table + " drops forwarded packets by default, which may be those of Services",
            "Let them pass with `ct status dnat accept` in its forward chain, or with `iptables -I FORWARD -m "
            "conntrack --ctstate DNAT -j ACCEPT`."};
  }
  if (!facts.default_route) {
    return {kWarning, "services",
            "there is no default route, so the machine and its hostNetwork pods may not reach Services",
            "Other pods do. Add a route for --service-cidr, as in `ip route add 10.96.0.0/16 dev lo`."};
  }
  return {kOk, "services", "nftables can forward to pods"};
}

void AddPortChecks(const Machine& machine, std::vector<Check>& checks) {
  for (const auto& [setting, port] : machine.taken_ports) {
    checks.push_back({kFailed, "ports", fmt::format("another program listens on port {}", port),
                      fmt::format("`ss -ltnp sport = :{}` names it. Stop it, or change {}.", port, setting)});
  }
  if (!machine.root) {
    checks.push_back(Skipped("ports", "it takes root"));
  } else if (machine.taken_ports.empty()) {
    checks.push_back({kOk, "ports", machine.AgentRuns() ? "podloop holds its ports" : "podloop's ports are free"});
  }
}

void AddPluginChecks(const Machine& machine, std::vector<Check>& checks) {
  if (!machine.agent) checks.push_back(Skipped("plugins", "it takes a podloop that answers"));
  if (!machine.registered_plugins.empty()) {
    checks.push_back({kOk, "plugins", "registered: " + Join(machine.registered_plugins, ", ")});
  }
  for (const auto& [socket, error] : machine.refused_plugins) {
    checks.push_back({kWarning, "plugins", fmt::format("{} is not registered: {}", socket, error),
                      "See the plugin's log. If it has been uninstalled, remove that socket."});
  }
}

}  // namespace

std::vector<Check> Diagnose(const Machine& machine) {
  std::vector<Check> checks{CheckAgent(machine), CheckPermissions(machine), CheckRuntime(machine)};
  if (machine.runtime) {
    const json::value config = cri::ContainerdConfig(machine.runtime_status);
    checks.push_back(CheckNetwork(machine, config));
    checks.push_back(CheckCgroups(machine));
    checks.push_back(CheckSandboxImage(machine));
    if (machine.runtime->runtime_name == "containerd") checks.push_back(CheckLeanSettings(machine));
  } else {
    for (const char* name : {"network", "cgroups", "sandbox image"})
      checks.push_back(Skipped(name, "it takes the runtime"));
  }
  checks.push_back(machine.kubelet.empty() ? Check{kOk, "kubelet", "none is running"}
                                           : Check{kFailed, "kubelet", machine.kubelet});
  checks.push_back(CheckSwap(machine));
  if (!machine.settings.cluster.kubeconfig.empty()) checks.push_back(CheckTunables(machine));
  AddPortChecks(machine, checks);
  checks.push_back(CheckManifests(machine));
  if (machine.forwarding) checks.push_back(CheckServices(*machine.forwarding));
  AddPluginChecks(machine, checks);
  return checks;
}

}  // namespace podloop::ctl
