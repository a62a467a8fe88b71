#pragma once

#include <fmt/core.h>

#include "agent/services/services.h"
#include "test/support/catch.h"
#include "test/support/memory_disk.h"
#include "test/support/nft/nft_script.h"
#include "test/support/sim_loop.h"

namespace podloop::services {

inline Ipv4 Ip(std::string_view text) { return Ipv4::Parse(text).value(); }
inline Ipv4Range Range(std::string_view text) { return Ipv4Range::Parse(text).value(); }

// Selects the pods with its name as their label `app`.
inline ServicePtr MakeService(const std::string& name, const std::function<void(Service&)>& edit = nullptr) {
  Service service{.ns = "shop", .name = name, .selector = {{"app", name}}, .ports = {{.port = 80, .target = "http"}}};
  if (edit) edit(service);
  return std::make_shared<Service>(std::move(service));
}

// The label `app` is its name up to the dash.
inline PodEntry MakeEntry(const std::string& name, const std::string& ip,
                          const std::function<void(Pod&)>& edit = nullptr) {
  Pod pod{.uid = PodUid(name), .name = name, .ns = "shop", .source = Source::kApp};
  pod.labels["app"] = pod.manifest_name = name.substr(0, name.find('-'));
  pod.spec.containers.push_back({.name = "main", .ports = {{.name = "http", .container_port = 8080}}});
  if (edit) edit(pod);
  return {std::make_shared<Pod>(std::move(pod)),
          {.phase = Phase::kRunning,
           .conditions = {{.type = "Ready", .status = "True"}},
           .pod_ips = {ip},
           .containers = {{.name = "main", .state = Running{}}}}};
}

inline PodEntry NotReady(PodEntry entry) {
  entry.status.conditions[0].status = "False";
  return entry;
}

// "name=address" for each line, by its shortest name.
inline std::string Brief(const std::vector<HostAlias>& lines) {
  std::vector<std::string> parts;
  parts.reserve(lines.size());
  for (const HostAlias& line : lines) parts.push_back(line.hostnames.back() + "=" + line.ip);
  return Join(parts, " ");
}

// A kernel that keeps the chains and comments of rules.
class FakeNetwork final : public Network {
 public:
  std::vector<MachineRoute> Routes() const override { return routes; }
  bool HasRouteTo(Ipv4 /*address*/) const override { return true; }
  bool IsOwn(Ipv4 address) const override { return address == Ip("192.168.1.2"); }
  std::vector<ListeningPort> Listeners() const override { return listeners; }
  bool HasNft() const override { return has_nft; }
  Result<std::vector<KernelRule>> RulesAtStart() const override { return rules; }
  Task<Result<std::vector<KernelRule>>> Rules() override {
    const std::vector<KernelRule> found = rules;
    if (before_answer) co_await before_answer();
    co_return found;
  }
  Result<Subscription> WatchRules(std::function<void()> on_change) override {
    return changes.Subscribe(std::move(on_change));
  }
  Task<Status> ForgetFlows(std::function<bool(const Flow&)> is_stale) override {
    std::erase_if(flows, is_stale);
    co_return Status();
  }
  Task<Status> AllowHairpin(std::vector<std::string> interfaces) override {
    hairpin.insert(interfaces.begin(), interfaces.end());
    co_return Status();
  }

  void Load(std::string_view script) {
    LoadScript(script, rules);
    changes.Send();
  }

  std::vector<MachineRoute> routes{{Range("10.88.0.0/16"), "cni0"}, {Range("192.168.1.0/24"), "eth0"}};
  std::vector<ListeningPort> listeners;
  bool has_nft = true;
  std::vector<KernelRule> rules;
  std::vector<Flow> flows;
  std::set<std::string> hairpin;
  std::function<Task<>()> before_answer;
  Broadcast<> changes;
};

struct ServicesRig {
  static constexpr Duration kNftTime = 10ms;

  ServicesRig() {
    settings.sources.apps_dir = "/apps";
    settings.sources.service_cidr = "10.96.0.0/16";
  }

  // As an agent that starts: it knows no pod and no app.
  void Start() {
    services.reset();
    statuses.emplace(loop);
    checkpoints.emplace(loop, disk);
    services.emplace(ServiceParts{loop, settings, *statuses, *checkpoints, recorder, network,
                                  [this](Command command) { return Nft(std::move(command)); },
                                  [this](const PodUid& uid, const std::vector<HostAlias>& lines) {
                                    hosts[uid.value] = Brief(lines);
                                    ++hosts_writes;
                                  }});
  }
  void StartWith(const std::vector<ServicePtr>& wanted) {
    Start();
    Set("shop", wanted);
    services->HeardAll();
  }
  void Set(const std::string& app, const std::vector<ServicePtr>& wanted) {
    std::vector<WantedService> all;
    all.reserve(wanted.size());
    for (const ServicePtr& service : wanted) all.push_back({service});
    services->Set(app, std::move(all));
  }
  void Put(const PodEntry& entry) { statuses->SetPodStatus(entry.pod, entry.status); }
  std::string Address(const std::string& app = "shop") const { return services->Report(app).at(0).address; }
  // The addresses that the kernel sends to.
  std::string Backends() const {
    std::set<std::string> addresses;
    for (const Delivery& delivery : ReadTable(network.rules).deliveries)
      addresses.insert(delivery.backend.address.Text());
    return Join({addresses.begin(), addresses.end()}, " ");
  }

  Task<Result<CommandExit>> Nft(Command command) {
    scripts.push_back(command.input);
    if (!network.has_nft) co_return Error{"cannot run nft", Code::kNotFound};
    co_await Sleep(loop, kNftTime);
    if (!nft_error.empty()) co_return CommandExit{.status = 1, .errors = nft_error};
    network.Load(command.input);
    if (std::exchange(nft_outlasts_limit, false)) co_return Error{"nft took too long", Code::kTimeout};
    co_return CommandExit{};
  }

  SimLoop loop;
  Settings settings;
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  Recorder recorder;
  FakeNetwork network;
  std::vector<std::string> scripts;
  std::string nft_error;
  bool nft_outlasts_limit = false;
  StringMap hosts;
  int hosts_writes = 0;
  std::optional<StatusManager> statuses;
  std::optional<Checkpoints> checkpoints;
  std::optional<Services> services;
};

}  // namespace podloop::services
