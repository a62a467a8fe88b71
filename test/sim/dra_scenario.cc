#include "test/sim/dra_scenario.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/plugins/dra/dynamic_resources.h"
#include "agent/plugins/dra/state_codec.h"
#include "agent/plugins/registry/plugin_registry.h"
#include "test/fakedra/claim_controller.h"
#include "test/fakedra/fake_dra_driver.h"

namespace podloop::dra {
namespace {

// A socket's name is its driver's, a slash and a number.
std::string DriverOf(const std::string& socket) { return socket.substr(0, socket.find('/')); }

class DraRegistrar final : public Registrar {
 public:
  DraRegistrar(Loop& loop, std::string socket, const std::set<std::string>& alive)
      : loop_(loop), socket_(std::move(socket)), alive_(alive) {}

  Task<Result<Plugin>> GetInfo() override {
    const Status answered = co_await NotifyRegistrationStatus({});
    if (!answered) co_return answered.error();
    co_return Plugin{.type = std::string(kDraPluginType), .name = DriverOf(socket_)};
  }
  Task<Status> NotifyRegistrationStatus(Status /*verdict*/) override {
    co_await Sleep(loop_, 1ms);
    co_return alive_.contains(socket_) ? Status() : Error{"connection refused"};
  }

 private:
  Loop& loop_;
  std::string socket_;
  const std::set<std::string>& alive_;
};

class DraScenario final : public DriverScenario {
 public:
  explicit DraScenario(const Parts& parts)
      : parts_(parts), fault_odds_(parts.dice.Pick(std::array<size_t, 3>{0, 8, 3})) {
    for (FakeDriver& driver : drivers_) {
      driver.fault = std::bind_front(&DraScenario::FaultFor, this, driver.name());
      driver.on_work = std::bind_front(&DraScenario::CheckWork, this, std::cref(driver));
      if (!parts.dice.OneIn(4)) Start(driver.name() + "/0");
    }
  }

  void AddRequests(json::object& manifest, Source source) override {
    Dice& dice = parts_.dice;
    if (source != Source::kApi) return;
    json::array claims;
    if (dice.OneIn(2)) claims.push_back(json::object{{"name", "own"}, {"resourceClaimTemplateName", "template"}});
    if (!dice.OneIn(3)) claims.push_back(json::object{{"name", "common"}, {"resourceClaimName", "common"}});
    if (claims.empty()) return;
    json::object& spec = manifest.at("spec").as_object();
    for (const char* group : {"initContainers", "containers"}) {
      for (json::value& container : spec.at(group).as_array()) {
        if (dice.OneIn(4)) continue;
        json::object use{{"name", JsonView(dice.Pick(claims))["name"].Text()}};
        if (dice.OneIn(2)) use["request"] = "right";
        json::value& resources = container.as_object()["resources"];
        (resources.is_object() ? resources.as_object() : resources.emplace_object())["claims"] = json::array(1, use);
      }
    }
    spec["resourceClaims"] = std::move(claims);
  }

  void BeforeAgentStarts(ApiServer* api) override {
    const auto endpoint_of = [this](const Plugin& plugin) { return Named(plugin.name).EndpointAt(plugin.endpoint); };
    agent_ = std::move(*DynamicResources::Open(*api, parts_.node.facts.name, root_, endpoint_of));
    parts_.node.allocators.push_back(&agent_->allocator());
  }

  void AgentStarted() override {
    registry_.emplace(parts_.node.loop, [this](const std::string& socket) {
      return std::make_unique<DraRegistrar>(parts_.node.loop, socket, alive_);
    });
    registry_->AddHandler(kDraPluginType, agent_->handler());
    registry_->Follow(sockets_);
  }

  void BeforeAgentDies() override { registry_.reset(); }

  void AgentDied(bool reboot) override {
    if (agent_) std::erase(parts_.node.allocators, &agent_->allocator());
    agent_.reset();
    if (!reboot) return;
    for (FakeDriver& driver : drivers_) driver.Reboot();
    for (const std::string& socket : std::set(alive_)) {
      Kill(socket);
      if (!parts_.dice.OneIn(4)) Start(socket);
    }
  }

  void Act() override {
    Dice& dice = parts_.dice;
    const std::string socket = fmt::format("{}/{}", dice.Pick(drivers_).name(), dice.Below(2));
    const size_t roll = dice.Below(8);
    if (roll == 0 || root_->full) {
      root_->full = !root_->full;
      parts_.trace(root_->full ? "the claims' disk is full" : "the claims' disk has room");
    } else if (roll <= 2) {
      Kill(socket);
      if (roll == 2) sockets_.erase(socket);
    } else {
      Kill(socket);
      Start(socket);
    }
    if (registry_) registry_->Follow(sockets_);
  }

  void Changed(const FakeChange& change) override {
    if (change.kind != FakeChange::Kind::kStarted || change.container == nullptr) return;
    const FakeContainer& container = *change.container;
    const Pod& pod = *parts_.history.stories.at(container.pod).pod;
    const std::vector<std::string>& given = container.config.cdi_devices;
    const std::map<std::string, Given> wanted = DevicesFor(pod, container.config.name);
    size_t count = 0;
    if (pod.claims) {
      for (const ClaimUse& use : pod.claims->uses) {
        if (use.container == container.config.name) count += use.request.empty() ? 2 : 1;
      }
    }
    parts_.referee.Expect(wanted.size() == count, &pod, "a container starts though its claim is not prepared");
    const auto is_ours = [](const std::string& name) { return name.starts_with(FakeDriver::kCdiKind); };
    parts_.referee.Expect(std::ranges::count_if(given, is_ours) == std::ssize(wanted), &pod,
                          "a container has too many or too few devices of claims");
    for (const auto& [cdi_name, device] : wanted) {
      parts_.referee.Expect(std::ranges::count(given, cdi_name) == 1, &pod, "a container lacks a device of its claim");
      given_[cdi_name] = device;
    }
    const auto is_rival = [&](const Given& other) {
      return std::ranges::any_of(wanted, [&](const auto& own) {
        return own.second.device == other.device && own.second.claim_uid != other.claim_uid;
      });
    };
    parts_.referee.Expect(!IsInUse(is_rival), &pod, "a device is given to two claims");
  }

  void StopFaults() override {
    fault_odds_ = 0;
    root_->full = false;
    for (const FakeDriver& driver : drivers_) {
      if (!alive_.contains(driver.name() + "/0")) Start(driver.name() + "/0");
    }
    if (registry_) registry_->Follow(sockets_);
  }

  std::string Unsettled(const std::set<PodUid>& wanted) const override {
    const auto runs = [&](const PodUid& uid) {
      const StatusManager::Entry* entry = parts_.node.agent->statuses.Find(uid);
      return wanted.contains(uid) && entry != nullptr && !IsTerminal(entry->status.phase);
    };
    std::set<std::string> recorded;
    for (const auto& [name, claim] : Record()) {
      if (!std::ranges::all_of(claim.users, runs)) return "the record of claims has a pod that does not run";
      recorded.insert(claim.uid);
    }
    for (const FakeDriver& driver : drivers_) {
      if (!driver.breach.empty()) return driver.breach;
      for (const auto& [uid, devices] : driver.prepared) {
        if (!recorded.contains(uid)) return "a claim is left prepared";
      }
    }
    return "";
  }

 private:
  struct Given {
    std::string claim_uid;
    std::string device;
  };

  FakeDriver& Named(const std::string& name) { return *std::ranges::find(drivers_, name, &FakeDriver::name); }

  void Start(const std::string& socket) {
    parts_.trace(fmt::format("DRA driver {} starts", socket));
    alive_.insert(socket);
    sockets_[socket] = {.inode = ++inodes_};
    Named(DriverOf(socket)).Listen(socket);
  }

  void Kill(const std::string& socket) {
    if (alive_.erase(socket) > 0) parts_.trace(fmt::format("DRA driver {} dies", socket));
    Named(DriverOf(socket)).Close(socket);
  }

  FakeDriver::Fault FaultFor(const std::string& driver, Verb verb) {
    if (fault_odds_ == 0 || !parts_.dice.OneIn(fault_odds_)) return {};
    const std::array<std::pair<const char*, FakeDriver::Fault>, 7> faults{{
        {"fails", {.error = Error{"injected"}}},
        {"fails for each claim", {.claim_error = "injected"}},
        {"skips its claims", {.skips = true}},
        {"is slow", {.delay = parts_.dice.UpTo(10s)}},
        {"may be done after its deadline", {.delay = parts_.dice.UpTo(2 * kCallLimit)}},
        {"hangs", {.hangs = true}},
        {"is done but hangs", {.loses_reply = true}},
    }};
    const auto& [what, fault] = parts_.dice.Pick(faults);
    parts_.trace(fmt::format("{} of {} {}", MethodName(verb), driver, what));
    return fault;
  }

  Claims Record() const {
    const auto file = root_->files.find(StateFile::kName);
    return file == root_->files.end() ? Claims() : *DecodeState(file->second);
  }

  // By CDI name: what the drivers have prepared of the container's requests.
  std::map<std::string, Given> DevicesFor(const Pod& pod, const std::string& container) {
    std::map<std::string, Given> devices;
    if (!pod.claims) return devices;
    for (const ClaimUse& use : pod.claims->uses) {
      if (use.container != container) continue;
      for (const FakeDriver& driver : drivers_) {
        for (const auto& [uid, prepared] : driver.prepared) {
          if (!claim_names_.at(uid).starts_with(use.pod_claim)) continue;
          if (!controller_.EverReservedFor(uid).contains(pod.uid.value)) continue;
          for (const Device& device : prepared) {
            if (!use.request.empty() && use.request != device.requests.at(0)) continue;
            devices[device.cdi_devices.at(0)] = {uid, DevicePath(driver.name(), device.pool, device.name)};
          }
        }
      }
    }
    return devices;
  }

  // Whether a live process has such a device.
  bool IsInUse(const std::function<bool(const Given&)>& matches) const {
    return std::ranges::any_of(parts_.node.runtime.containers(), [&](const auto& entry) {
      const auto is_match = [&](const std::string& name) { return given_.contains(name) && matches(given_.at(name)); };
      return entry.second.process.alive && std::ranges::any_of(entry.second.config.cdi_devices, is_match);
    });
  }

  void CheckWork(const FakeDriver& driver, Verb verb, const ClaimName& name, const std::string& uid) {
    parts_.trace(fmt::format("{} of {} for {}", MethodName(verb), driver.name(), name.name));
    claim_names_[uid] = name.name;
    Referee& referee = parts_.referee;
    if (verb == Verb::kPrepare) {
      const Claims record = Record();
      referee.Expect(record.contains(name) && record.at(name).uid == uid, nullptr, "a claim is prepared unrecorded");
      return;
    }
    referee.Expect(!IsInUse([&](const Given& given) { return given.claim_uid == uid; }), nullptr,
                   "a claim is unprepared under a user");
    if (!driver.prepared.contains(uid) || !name.name.starts_with("own")) return;
    for (const auto& [key, pod] : parts_.api.store.objects()) {
      if (!controller_.EverReservedFor(uid).contains(JsonView(pod)["metadata"]["uid"].String())) continue;
      referee.Expect(!IsTerminal(DecodePodStatus(JsonView(pod)["status"]).phase), nullptr,
                     "a pod is reported finished before its claim is unprepared");
    }
  }

  Parts parts_;
  size_t fault_odds_;
  std::array<FakeDriver, 2> drivers_{
      {{parts_.node.loop, parts_.api.store, "gear"}, {parts_.node.loop, parts_.api.store, "tape"}}};
  ClaimController controller_{parts_.node.loop, parts_.api, {"gear", "tape"}};
  std::shared_ptr<MemoryDisk> root_ = std::make_shared<MemoryDisk>();
  PluginSockets sockets_;
  std::set<std::string> alive_;  // The sockets that something listens on.
  uint64_t inodes_ = 0;
  StringMap claim_names_;               // By UID.
  std::map<std::string, Given> given_;  // By CDI name.

  // These live and die with the agent.
  std::unique_ptr<DynamicResources> agent_;
  std::optional<PluginRegistry> registry_;
};

}  // namespace
}  // namespace podloop::dra

std::unique_ptr<podloop::DriverScenario> podloop::MakeDraScenario(const DriverScenario::Parts& parts) {
  return std::make_unique<dra::DraScenario>(parts);
}
