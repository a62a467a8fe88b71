#include "test/sim/device_scenario.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/plugins/devices/device_allocator.h"
#include "api/pod_facts.h"
#include "base/text.h"
#include "test/fakedevices/fake_device_plugin.h"

namespace podloop {
namespace {

constexpr const char* kSimulatedGpu = "vendor.test/gpu";
constexpr std::array kGpuIds{"d0", "d1", "d2", "d3"};

int64_t GpusOf(const Pod& pod) { return AmountOf(TotalRequests(pod.spec), kSimulatedGpu).Value(); }

DeviceIds GpusIn(const FakeContainer& container) {
  DeviceIds ids;
  for (const auto& [name, value] : container.config.env) {
    if (name != "DEVICES") continue;
    for (const std::string_view id : Split(value, ',')) ids.emplace(id);
  }
  return ids;
}

class DeviceScenario final : public DriverScenario {
 public:
  explicit DeviceScenario(const Parts& parts)
      : parts_(parts),
        node_(parts.node),
        dice_(parts.dice),
        options_{.wants_pre_start = dice_.OneIn(2), .has_preferences = dice_.OneIn(2)},
        fault_odds_(dice_.Pick(std::array<size_t, 3>{0, 12, 4})) {
    for (const char* id : kGpuIds) hardware_[id].healthy = true;
    if (!dice_.OneIn(4)) StartPlugin();
  }

  void AddRequests(json::object& manifest, Source /*source*/) override {
    if (dice_.OneIn(4)) return;
    for (const char* group : {"initContainers", "containers"}) {
      for (json::value& container : manifest.at("spec").at(group).as_array()) {
        if (dice_.OneIn(3)) continue;
        json::value& resources = container.as_object()["resources"];
        if (!resources.is_object()) resources.emplace_object();
        resources.as_object()["limits"] = json::object{{kSimulatedGpu, dice_.OneIn(4) ? 2 : 1}};
      }
    }
  }

  void BeforeAgentStarts(ApiServer* /*api*/) override {
    record_lost_ |= node_.disk->files.contains(DeviceLedger::kCopy) && !StoredRecord();
    allocator_.emplace(
        node_.loop, node_.facts, DeviceLedger::Disks{node_.disk, node_.disk},
        [this](const std::string& socket) { return plugins_.at(std::stoul(socket)); },
        [this] { node_.agent->core.RetryRefused(); });
    node_.allocators.push_back(&*allocator_);
  }

  void AgentStarted() override {
    for (size_t index = 0; index < plugins_.size(); ++index) registrations_.Spawn(Register(index));
  }

  void BeforeAgentDies() override { registrations_.Cancel(); }

  void AgentDied(bool reboot) override {
    if (allocator_) std::erase(node_.allocators, &*allocator_);
    allocator_.reset();
    if (!reboot) return;
    for (const auto& plugin : plugins_) plugin->Die();
    if (!dice_.OneIn(3)) StartPlugin();
  }

  void Act() override {
    const size_t roll = dice_.Below(5);
    if (roll < 2 || plugins_.empty()) return StartPlugin();
    if (roll == 2) {
      const size_t index = plugins_.size() - 1 - dice_.Below(std::min<size_t>(plugins_.size(), 2));
      parts_.trace(fmt::format("device plugin {} dies", index));
      return plugins_[index]->Die();
    }
    const std::string id = dice_.Pick(kGpuIds);
    SetHealth(id, !hardware_.at(id).healthy);
  }

  void Changed(const FakeChange& change) override {
    if (change.kind == FakeChange::Kind::kStarted && change.container != nullptr) CheckStart(*change.container);
  }

  void StopFaults() override {
    calm_ = true;
    for (const char* id : kGpuIds) SetHealth(id, true);
    StartPlugin();
  }

  bool LacksRoom(const Pod& pod) const override {
    int64_t asked = GpusOf(pod);
    if (asked == 0) return false;
    const StatusManager::Entry* own = node_.agent->statuses.Find(pod.uid);
    const bool ended = own != nullptr && IsTerminal(own->status.phase);
    // A cluster's pod stays refused, whatever has become free since.
    if (ended && !pod.IsStatic()) return true;
    for (const auto& [uid, entry] : node_.agent->statuses.entries()) {
      if (entry.pod->name == pod.name || IsTerminal(entry.status.phase)) continue;
      // One that has been let in may wait only for pods that run, or else they might all wait for each other.
      const bool runs = std::ranges::any_of(node_.runtime.SandboxesOf(uid), &FakeSandbox::ready);
      if (runs || ended || own == nullptr) asked += GpusOf(*entry.pod);
    }
    return asked > std::ssize(kGpuIds);
  }

  std::string Unsettled(const std::set<PodUid>& wanted) const override {
    const std::optional<DeviceRecord> record = StoredRecord();
    const auto offer = node_.facts.devices.find(kSimulatedGpu);
    if (!record || offer == node_.facts.devices.end() || offer->second.healthy != std::ssize(kGpuIds)) {
      return "the node does not offer its devices";
    }
    for (const auto& [uid, assignments] : record->pods) {
      if (!wanted.contains(uid) || IsTerminal(node_.agent->statuses.Find(uid)->status.phase)) {
        return fmt::format("({:.8}) has not given its devices back", uid.value);
      }
    }
    return "";
  }

 private:
  void StartPlugin() {
    parts_.trace(fmt::format("device plugin {} starts", plugins_.size()));
    const auto plugin = plugins_.emplace_back(std::make_shared<FakeDevicePlugin>(node_.loop, hardware_));
    plugin->options = options_;
    plugin->favourites = {dice_.Pick(kGpuIds), dice_.Pick(kGpuIds)};
    plugin->fault = std::bind_front(&DeviceScenario::OnCall, this);
    if (node_.agent) registrations_.Spawn(Register(plugins_.size() - 1));
  }

  void SetHealth(const std::string& id, bool healthy) {
    parts_.trace(fmt::format("device {} is {}", id, healthy ? "healthy" : "unhealthy"));
    hardware_.at(id).healthy = healthy;
    for (const auto& plugin : plugins_) plugin->SetHealth(id, healthy);
  }

  Task<> Register(size_t index) {
    const Plugin plugin{.name = kSimulatedGpu, .endpoint = std::to_string(index), .versions = {"v1beta1"}};
    co_await Sleep(node_.loop, dice_.UpTo(dice_.OneIn(3) ? 10s : 20ms));
    while (plugins_[index]->alive()) {
      const Status registered = co_await allocator_->plugins().Register(plugin);
      if (registered) break;
      co_await Sleep(node_.loop, 2s);
    }
  }

  std::optional<DeviceRecord> StoredRecord() const {
    for (const char* path : {DeviceLedger::kFile, DeviceLedger::kCopy}) {
      const Result<std::string> text = node_.disk->Read(path);
      if (auto record = text ? DecodeDeviceRecord(*text) : text.error()) return std::move(*record);
    }
    return std::nullopt;
  }

  // The pod for which these are stored as one container's; or an empty uid.
  PodUid StoredHolderOf(const DeviceIds& ids) const {
    const DeviceRecord record = StoredRecord().value_or(DeviceRecord());
    for (const auto& [uid, assignments] : record.pods) {
      if (std::ranges::count(assignments, ids, &Assignment::Ids) > 0) return uid;
    }
    return {};
  }

  void ExpectUnused(const DeviceIds& ids, const Pod* pod, const std::function<bool(const FakeContainer&)>& is_rival,
                    std::string_view rule) {
    for (const auto& [id, other] : node_.runtime.containers()) {
      if (!other.process.alive || !is_rival(other)) continue;
      const bool shares = std::ranges::any_of(GpusIn(other), [&](const std::string& gpu) { return ids.contains(gpu); });
      parts_.referee.Expect(!shares || record_lost_, pod, rule);
    }
  }

  void ExpectUsersOnDisk() {
    if (record_lost_ || !StoredRecord()) return;
    for (const auto& [id, container] : node_.runtime.containers()) {
      const DeviceIds ids = GpusIn(container);
      if (!container.process.alive || ids.empty()) continue;
      parts_.referee.Expect(StoredHolderOf(ids) == container.pod, parts_.history.stories.at(container.pod).pod.get(),
                            "a running container's devices are not on disk");
    }
  }

  FakeDevicePlugin::Fault OnCall(std::string_view method, const DeviceIds& ids) {
    if (method == "Allocate" || method == "PreStartContainer") {
      const PodUid holder = StoredHolderOf(ids);
      parts_.referee.Expect(!holder.empty() || record_lost_, nullptr, "a plugin is called for devices not on disk");
      ExpectUnused(
          ids, nullptr, [&](const FakeContainer& other) { return other.pod != holder; },
          "a plugin is called for a device that another pod uses");
      ExpectUsersOnDisk();
      if (method == "PreStartContainer") ++preparations_[ids];
    }
    if (calm_ || fault_odds_ == 0 || !dice_.OneIn(fault_odds_)) return {.delay = dice_.UpTo(5ms)};
    const std::array<std::pair<const char*, FakeDevicePlugin::Fault>, 4> faults{{
        {"fails", {.error = Error{"injected"}}},
        {"is slow", {.delay = dice_.UpTo(20s)}},
        {"loses its reply", {.error = Error{"lost", Code::kUnavailable}}},
        {"hangs", {.delay = 2min, .error = Error{"no answer", Code::kTimeout}}},
    }};
    const auto& [what, fault] = dice_.Pick(faults);
    parts_.trace(fmt::format("{} {}", method, what));
    return fault;
  }

  void CheckStart(const FakeContainer& container) {
    Referee& referee = parts_.referee;
    const Pod& pod = *parts_.history.stories.at(container.pod).pod;
    for (const auto& plugin : plugins_) referee.Expect(plugin->violations.empty(), &pod, "a call broke the contract");
    const DeviceIds ids = GpusIn(container);
    const int64_t asked = AmountOf(pod.FindContainer(container.config.name)->resources.limits, kSimulatedGpu).Value();
    if (record_lost_) return;
    referee.Expect(std::ssize(ids) == asked, &pod,
                   "a container starts with another number of devices than it asks for");
    if (ids.empty()) return;
    ExpectUnused(
        ids, &pod, [&](const FakeContainer& other) { return other.id != container.id; },
        "two containers have one device");
    ExpectUsersOnDisk();
    referee.Expect(!options_.wants_pre_start || preparations_[ids]-- > 0, &pod,
                   "a container's devices are not prepared");
  }

  Parts parts_;
  SimNode& node_;
  Dice& dice_;
  DevicePluginOptions options_;
  size_t fault_odds_;
  bool calm_ = false;
  bool record_lost_ = false;  // The checkpoint and its copy were both torn.
  DeviceList hardware_;
  std::map<DeviceIds, int> preparations_;  // Calls of PreStartContainer that no start has used up.
  std::vector<std::shared_ptr<FakeDevicePlugin>> plugins_;
  std::optional<DeviceAllocator> allocator_;
  TaskGroup registrations_;
};

}  // namespace

std::unique_ptr<DriverScenario> MakeDeviceScenario(const DriverScenario::Parts& parts) {
  return std::make_unique<DeviceScenario>(parts);
}

}  // namespace podloop
