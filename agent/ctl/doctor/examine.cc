// Looks at the machine. diagnose.cc judges what is found.

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <variant>

#include "agent/config/command_line.h"
#include "agent/ctl/doctor/containerd_dump.h"
#include "agent/ctl/doctor/doctor.h"
#include "agent/node/startup.h"
#include "api/schema/manifest.h"
#include "base/net/socket.h"
#include "base/net/url.h"
#include "base/proc.h"
#include "base/process/command.h"
#include "base/text.h"
#include "runtime/cri/containerd_config.h"
#include "runtime/cri/cri_client.h"

namespace podloop::ctl {
namespace {

constexpr const char* kPackagedConfig = "/etc/podloop/config.yaml";
constexpr const char* kPackagedDropIns = "/etc/podloop/config.d";
constexpr Duration kAnswerLimit = 5s;

// The part of a running agent's settings that is checked here.
Settings SettingsOf(JsonView node, JsonView config) {
  Settings settings;
  settings.runtime.endpoint = node["runtime"]["endpoint"].String();
  settings.runtime.image_endpoint = config["imageServiceEndpoint"].String();
  settings.paths.root_dir = node["rootDir"].String();
  if (config["podLogsDir"]) settings.paths.pod_logs_dir = config["podLogsDir"].String();
  settings.sources.static_pod_path = config["staticPodPath"].String();
  settings.sources.static_pod_url = config["staticPodURL"].String();
  settings.cluster.kubeconfig = node["cluster"]["server"].String();
  if (config["cgroupDriver"].Text() == "systemd") settings.cgroups.driver = CgroupDriver::kSystemd;
  return settings;
}

std::variant<Settings, int> ReadSettings(const std::string& config_file, const std::vector<std::string>& flags) {
  std::vector<const char*> arguments{"podloop"};
  if (!config_file.empty()) {
    arguments.insert(arguments.end(), {"--config", config_file.c_str()});
  } else if (flags.empty() && PathExists(kPackagedConfig)) {
    arguments.insert(arguments.end(), {"--config", kPackagedConfig});
    if (PathExists(kPackagedDropIns)) arguments.insert(arguments.end(), {"--config-dir", kPackagedDropIns});
  }
  for (const std::string& word : flags) arguments.push_back(word.c_str());
  return ReadCommandLine(static_cast<int>(arguments.size()), arguments.data());
}

// containerd calls its network ready without looking for the programs.
std::optional<std::vector<std::string>> MissingPlugins(const cri::RuntimeStatus& status, JsonView config) {
  std::vector<std::string> missing;
  std::vector<std::string> folders = config["cni"]["binDirs"].Strings();
  if (!config["cni"]["binDir"].Text().empty()) folders.push_back(config["cni"]["binDir"].String());
  const auto text = status.info.find("cniconfig");
  const Result<json::value> cni = ParseJson(text != status.info.end() ? text->second : "");
  if (!cni || folders.empty()) return std::nullopt;
  for (const JsonView network : JsonView(*cni)["Networks"].Items()) {
    for (const JsonView plugin : network["Config"]["Plugins"].Items()) {
      for (const std::string& type : {plugin["Network"]["type"].String(), plugin["Network"]["ipam"]["type"].String()}) {
        const auto holds = [&](const std::string& folder) { return PathExists(fmt::format("{}/{}", folder, type)); };
        if (!type.empty() && std::ranges::none_of(folders, holds)) missing.push_back(folders.front() + "/" + type);
      }
    }
  }
  return missing;
}

Task<> AskRuntime(Runtime& runtime, Machine& machine) {
  const Result<cri::Version> version = co_await runtime.Version();
  const Result<cri::RuntimeStatus> status =
      version ? co_await runtime.RuntimeStatus(/*verbose=*/true) : version.error();
  machine.runtime = status ? version : status.error();
  if (!status) co_return;
  machine.runtime_status = *status;
  machine.missing_plugins = MissingPlugins(*status, cri::ContainerdConfig(*status));
  machine.runtime_driver = co_await runtime.RuntimeConfig();
  const auto sandboxes = co_await runtime.ListSandboxes({});
  if (sandboxes) machine.running_pods = std::ranges::count_if(*sandboxes, &cri::SandboxEntry::ready);
}

Task<Result<std::string>> SandboxImageName(UvLoop& loop, const Machine& machine, int socket) {
  const json::value config = cri::ContainerdConfig(machine.runtime_status);
  if (std::string named = JsonView(config)["sandboxImage"].String(); !named.empty()) co_return named;
  if (machine.runtime->runtime_name != "containerd") co_return Error{"its status names none"};
  co_return co_await DumpedSandboxImage(loop, socket);
}

void LookAtRuntime(UvLoop& loop, Machine& machine) {
  // A CRI call gives one error code for an absent socket and a forbidden one.
  const auto dialled = RunToEnd(loop, ConnectUnix(loop, SocketPathOf(machine.settings.runtime.endpoint)));
  if (!dialled) {
    machine.runtime = dialled.error();
    return;
  }
  machine.runtime = Error{"it does not answer in " + FormatDuration(kAnswerLimit), Code::kTimeout};
  CriClient runtime(loop, machine.settings.runtime);
  RunToEnd(loop, WithTimeout(loop, kAnswerLimit, AskRuntime(runtime, machine)));
  if (!machine.runtime) return;
  machine.sandbox_image = RunToEnd(loop, SandboxImageName(loop, machine, (*dialled)->fd()));
  if (!machine.sandbox_image) return;
  const auto image = RunToEnd(loop, WithTimeout(loop, kAnswerLimit, runtime.ImageStatus(*machine.sandbox_image)));
  if (image) machine.sandbox_image_found = *image ? Status() : image->error();
}

void LookAtPorts(Machine& machine) {
  const Settings& settings = machine.settings;
  const auto look = [&](std::string setting, const std::string& address, int port) {
    if (port != 0 && !ListenTcp(address, port) && machine.root)
      machine.taken_ports.emplace_back(std::move(setting), port);
  };
  look("healthzPort", settings.server.healthz_address, settings.server.healthz_port);
  look("readOnlyPort", settings.server.address, settings.server.read_only_port);
  const SecureServerSettings& secure = settings.secure_server;
  if (secure.enabled && (secure.anonymous || !secure.client_ca_file.empty() || !settings.cluster.kubeconfig.empty())) {
    look("port", secure.address, secure.port);
  }
  if (const auto debug = SplitHostPort(settings.server.debug_address)) {
    look("--debug-address", debug->host == "localhost" ? "127.0.0.1" : debug->host, debug->port);
  }
}

void LookAtManifests(Machine& machine) {
  const std::string& path = machine.settings.sources.static_pod_path;
  struct stat about{};
  if (path.empty()) return;
  if (stat(path.c_str(), &about) != 0) {
    machine.manifests = SystemError(path, errno).message;
    return;
  }
  machine.manifests_open_to_all = (about.st_mode & S_IWOTH) != 0;
  const auto names = ListFolder(path);
  for (const std::string& name : names ? *names : std::vector<std::string>{""}) {
    if (names && !SkipReason(name).empty()) continue;
    const auto bytes = ReadFile(names ? fmt::format("{}/{}", path, name) : path);
    if (bytes.Is(Code::kDenied)) ++machine.unread_manifests;
    if (bytes && !ReadManifest(*bytes, name).IsValid()) ++machine.faulty_manifests;
  }
}

void LookAtHost(Machine& machine) {
  const Settings& settings = machine.settings;
  machine.root = geteuid() == 0;
  machine.systemd = PathExists("/run/systemd/system");
  for (const std::string& folder : {settings.paths.root_dir, settings.paths.pod_logs_dir}) {
    if (access(NearestExisting(folder).c_str(), W_OK) != 0) machine.unwritable.push_back(folder);
  }
  if (const Status alone = RefuseBesideKubelet(settings.paths.root_dir); !alone)
    machine.kubelet = alone.error().message;
  LookAtManifests(machine);
  for (const auto& tunable : kKubeletTunables) {
    std::string path(tunable.first);
    std::ranges::replace(path, '.', '/');
    if (std::string value = ReadTrimmed("/proc/sys/" + path); !value.empty()) {
      machine.tunables.emplace(tunable.first, std::move(value));
    }
  }
  // An agent that runs has passed these.
  if (machine.AgentRuns()) return;
  if (const Status swap = RefuseSwap(); !swap && settings.node.fail_swap_on) machine.swap = swap.error().message;
  LookAtPorts(machine);
}

Result<std::string> OutputOf(UvLoop& loop, std::vector<std::string> arguments) {
  const Result<CommandExit> ended = RunToEnd(
      loop,
      RunCommand(loop, {.arguments = std::move(arguments), .max_output_bytes = 64 << 20, .capture_errors = true}));
  if (!ended) return ended.error();
  if (!ended->Succeeded()) return Error{ended->errors.substr(0, ended->errors.find('\n'))};
  return ended->output;
}

bool HasDefaultRoute() {
  const std::string table = ReadTrimmed("/proc/net/route");
  return std::ranges::any_of(Split(table, '\n'), [](std::string_view line) {
    const std::vector<std::string_view> columns = Words(line);
    return columns.size() > 7 && columns[7] == "00000000";
  });
}

void LookAtForwarding(Client& client, Machine& machine) {
  SourceSettings& sources = machine.settings.sources;
  if (!machine.root || !machine.settings.cluster.kubeconfig.empty()) return;
  ForwardingFacts facts{.ruleset = OutputOf(client.loop(), {"nft", "list", "ruleset"})};
  const Result<json::value> apps = machine.agent ? client.Get("/v1/apps") : machine.agent.error();
  const bool has_table = facts.ruleset && facts.ruleset->find("table ip podloop {") != std::string::npos;
  const bool has_apps = apps && !JsonView(*apps)["items"].Items().empty();
  const bool is_asked_for = !sources.apps_dir.empty() || sources.local_pod_names;
  if (apps && sources.apps_dir.empty()) sources.apps_dir = JsonView(*apps)["folder"].String();
  if (!has_table && !has_apps && !is_asked_for) return;
  if (ReadTrimmed("/proc/net/ip_tables_names").find("filter") != std::string::npos) {
    if (const auto rules = OutputOf(client.loop(), {"iptables-legacy", "-w", "5", "-S"})) facts.legacy_rules = *rules;
  }
  facts.ip_forward = ReadTrimmed("/proc/sys/net/ipv4/ip_forward") != "0";
  facts.default_route = HasDefaultRoute();
  machine.forwarding = std::move(facts);
}

void NotePlugins(JsonView plugins, Machine& machine) {
  for (const JsonView plugin : plugins.Items()) {
    if (plugin["registered"].Bool()) machine.registered_plugins.push_back(plugin["name"].String());
    if (!plugin["error"].Text().empty()) {
      machine.refused_plugins.emplace_back(plugin["socket"].String(), plugin["error"].String());
    }
  }
}

Result<std::optional<CgroupDriver>> AgentDriver(JsonView runtime) {
  if (!runtime.Members().contains("cgroupDriver")) return Error{"podloop does not say which driver it uses"};
  const std::string_view name = runtime["cgroupDriver"].Text();
  if (name.empty()) return std::optional<CgroupDriver>();
  return std::optional(name == "systemd" ? CgroupDriver::kSystemd : CgroupDriver::kCgroupfs);
}

}  // namespace

Result<Machine> Examine(Client& client, const std::string& config_file, const std::vector<std::string>& flags) {
  Machine machine;
  const auto node = client.Call({.target = "/v1/node"}, kAnswerLimit);
  const auto config = node ? client.Get("/v1/config") : node;
  if (config) {
    machine.agent_problems = JsonView(*node)["problems"].Strings();
    NotePlugins(JsonView(*node)["plugins"], machine);
  } else {
    machine.agent = config.error();
  }
  if (config && config_file.empty() && flags.empty()) {
    machine.settings = SettingsOf(*node, *config);
  } else {
    auto settings = ReadSettings(config_file, flags);
    if (std::holds_alternative<int>(settings)) return Error{"podloop would not start with this configuration"};
    machine.settings = std::move(std::get<Settings>(settings));
  }
  if (config && JsonView(*node)["runtime"]["endpoint"].Text() == machine.settings.runtime.endpoint) {
    machine.agent_driver = AgentDriver(JsonView(*node)["runtime"]);
  } else if (!machine.agent && machine.AgentRuns()) {
    machine.agent_driver = Error{"podloop cannot be asked which driver it uses"};
  }
  LookAtHost(machine);
  LookAtForwarding(client, machine);
  LookAtRuntime(client.loop(), machine);
  return machine;
}

}  // namespace podloop::ctl
