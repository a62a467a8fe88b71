#include "test/sim/csi_scenario.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/plugins/csi/storage.h"
#include "api/schema/pod_codec.h"
#include "test/fakecsi/attach_controller.h"
#include "test/fakecsi/fake_csi_driver.h"
#include "test/sim/csi_memory_disk.h"

namespace podloop::csi {
namespace {

// The driver "disk" attaches and stages. "share" does neither, and also serves inline volumes.
struct SimulatedClaim {
  std::string_view name;
  std::string_view driver;
  bool block;
};
constexpr auto kSimulatedClaims =
    std::to_array<SimulatedClaim>({{"data", "disk", false}, {"raw", "disk", true}, {"common", "share", false}});

std::vector<VolumeRequest> RequestsOf(const PodPtr& pod) {
  std::vector<VolumeRequest> requests;
  for (const Volume& volume : pod->spec.volumes) {
    if (std::holds_alternative<CsiVolume>(volume.source)) requests.push_back({pod, &volume});
    const auto* asked = std::get_if<ClaimVolume>(&volume.source);
    if (asked == nullptr) continue;
    const SimulatedClaim& claim = *std::ranges::find(kSimulatedClaims, asked->claim_name, &SimulatedClaim::name);
    const PersistentVolume bound{"pv-" + asked->claim_name, CsiVolume{std::string(claim.driver), asked->claim_name},
                                 claim.block};
    requests.push_back({pod, &volume, {.persistent = std::make_shared<const PersistentVolume>(bound)}});
  }
  return requests;
}

class CsiScenario final : public DriverScenario {
 public:
  explicit CsiScenario(const Parts& parts)
      : parts_(parts), fault_odds_(parts.dice.Pick(std::array<size_t, 3>{0, 8, 3})) {
    drivers_[0].capabilities = {Capability::kStage, Capability::kMeasure};
    drivers_[1].capabilities = {};
    parts.api.store.Put({"csidrivers", "", "share"}, *ParseJson(R"({"spec": {"attachRequired": false,
        "requiresRepublish": true, "volumeLifecycleModes": ["Persistent", "Ephemeral"]}})"));
    for (FakeDriver& driver : drivers_) {
      driver.fault = std::bind_front(&CsiScenario::FaultFor, this);
      driver.on_work = std::bind_front(&CsiScenario::CheckWork, this, std::cref(driver));
      if (!parts.dice.OneIn(4)) announced_.insert(driver.name());
    }
    parts.node.host.set_up_by_drivers = std::bind_front(&CsiScenario::SetUp, this);
    parts.node.host.tear_down_by_drivers = std::bind_front(&CsiScenario::TearDown, this);
  }

  void AddRequests(json::object& manifest, Source source) override {
    if (source != Source::kApi) return;
    json::array volumes;
    for (const SimulatedClaim& claim : kSimulatedClaims) {
      if (parts_.dice.OneIn(2)) continue;
      json::object& volume = volumes.emplace_back(json::object{{"name", claim.name}}).get_object();
      volume["persistentVolumeClaim"].emplace_object()["claimName"] = claim.name;
    }
    if (parts_.dice.OneIn(3)) volumes.push_back(*ParseJson(R"({"name": "scratch", "csi": {"driver": "share"}})"));
    manifest.at("spec").as_object()["volumes"] = std::move(volumes);
  }

  void BeforeAgentStarts(ApiServer* api) override {
    node_.emplace(*api, facts_, nullptr);
    agent_.emplace(Storage::Parts{*api, *node_, parts_.node.recorder, facts_.name, layout_, 1min, records_,
                                  [this](const std::string& name) { return Named(name).InProcess(); },
                                  [](const PodUid&, const Cause&) {}});
  }

  void AgentStarted() override {
    statuses_ = parts_.node.agent->statuses.OnChange(std::bind_front(&CsiScenario::CheckStatus, this));
    for (const std::string& name : announced_) Register(name);
  }

  void BeforeAgentDies() override {
    statuses_.reset();
    registrations_.clear();
  }

  void AgentDied(bool reboot) override {
    agent_.reset();
    node_.reset();
    if (!reboot) return;
    for (FakeDriver& driver : drivers_) {
      driver.Reboot();
      driver.SetUp(!parts_.dice.OneIn(4));
    }
  }

  void Act() override {
    FakeDriver& driver = drivers_.at(parts_.dice.Below(drivers_.size()));
    const size_t roll = parts_.dice.Below(8);
    if (roll == 0 || records_->full) {
      records_->full = !records_->full;
      return parts_.trace(records_->full ? "the disk of CSI's records is full" : "the disk of CSI's records has room");
    }
    parts_.trace(fmt::format("CSI driver {} {}", driver.name(),
                             roll == 1   ? "dies"
                             : roll == 2 ? "leaves"
                                         : "restarts"));
    driver.SetUp(false);
    if (roll >= 2) Deregister(driver.name());
    if (roll > 2) Start(driver);
  }

  void Changed(const FakeChange& change) override {
    if (change.kind != FakeChange::Kind::kStarted || change.container == nullptr) return;
    const PodPtr& pod = parts_.history.stories.at(change.container->pod).pod;
    for (const VolumeRequest& request : RequestsOf(pod)) {
      const Use use = *UseOf(request);
      parts_.referee.Expect(IsPublished(use), pod.get(), "a container starts though its volume is not published");
    }
  }

  void StopFaults() override {
    fault_odds_ = 0;
    records_->full = false;
    for (FakeDriver& driver : drivers_) Start(driver);
  }

  std::string Unsettled(const std::set<PodUid>& wanted) const override {
    std::set<std::string> paths;
    std::set<VolumeId> persistent;
    std::set<std::string> attachable;
    for (const PodUid& uid : wanted) {
      const StatusManager::Entry* entry = parts_.node.agent->statuses.Find(uid);
      if (entry == nullptr || IsTerminal(entry->status.phase)) continue;
      for (const VolumeRequest& request : RequestsOf(entry->pod)) {
        const Use use = *UseOf(request);
        if (!IsPublished(use)) return "a running pod lacks a volume";
        paths.insert(layout_.TargetPath(use.volume.mode, use.target));
        if (use.volume.mode != Mode::kInline) persistent.insert(use.volume.id);
        if (use.source.driver == "disk") attachable.insert(UniqueName(use.volume.id));
      }
    }
    for (const FakeDriver& driver : drivers_) {
      if (!driver.breach.empty()) return driver.breach;
    }
    if (drivers_[0].published.size() + drivers_[1].published.size() != paths.size())
      return "a volume is left published";
    if (drivers_[0].staged.size() != attachable.size()) return "a volume is left staged";
    if (records_->targets.size() != paths.size() || records_->staged.size() != persistent.size())
      return "a volume's record is left over";
    if (!std::ranges::equal(controller_.InUse(), attachable)) return "volumesInUse is not what the pods use";
    const size_t listed = parts_.api.store.Find({"csinodes", "", facts_.name})["spec"]["drivers"].Items().size();
    return listed == drivers_.size() ? "" : "the CSINode lacks a driver";
  }

 private:
  struct Registration {
    Plugin plugin;
    TaskGroup tries;
  };

  FakeDriver& Named(const std::string& name) { return *std::ranges::find(drivers_, name, &FakeDriver::name); }

  bool IsMounted(const std::string& path) const {
    return std::ranges::any_of(drivers_, [&](const FakeDriver& driver) {
      return driver.published.contains(path) ||
             std::ranges::any_of(driver.staged, [&](const auto& entry) { return entry.second == path; });
    });
  }
  bool IsPublished(const Use& use) const { return IsMounted(layout_.TargetPath(use.volume.mode, use.target)); }

  std::set<VolumeId> WantedAttached() const {
    std::set<VolumeId> ids;
    for (const auto& [key, pod] : parts_.api.store.objects()) {
      if (key.resource != "pods" || IsTerminal(DecodePodStatus(JsonView(pod)["status"]).phase)) continue;
      for (const JsonView volume : JsonView(pod)["spec"]["volumes"].Items()) {
        const auto* claim = std::ranges::find(kSimulatedClaims, volume["name"].Text(), &SimulatedClaim::name);
        if (claim != kSimulatedClaims.end() && claim->driver == "disk") ids.insert({"disk", std::string(claim->name)});
      }
    }
    return ids;
  }

  // What the real host does, but one volume at a time.
  Task<Status> SetUp(PodPtr pod) {
    Status status;
    for (const VolumeRequest& request : RequestsOf(pod)) {
      const Result<BoundVolume> place = co_await agent_->volumes().SetUp(request);
      if (!place && status) status = Error{place.error().message, place.error().code, Reason::kFailedMount};
    }
    co_return status;
  }

  Task<Status> TearDown(PodUid uid) {
    const Status status = co_await agent_->volumes().TearDown(uid);
    co_return status ? status : Error{status.error().message, status.error().code, Reason::kFailedUnmount};
  }

  void Start(FakeDriver& driver) {
    driver.SetUp(true);
    if (announced_.insert(driver.name()).second && agent_) Register(driver.name());
  }

  void Register(const std::string& name) {
    Registration& registration = registrations_[name];
    registration.plugin = {++last_plugin_, std::string(kCsiPluginType), name, name, {"1.0.0"}};
    registration.tries.Spawn(KeepRegistering(registration.plugin));
  }

  Task<> KeepRegistering(Plugin plugin) {
    for (;; co_await Sleep(parts_.node.loop, 5s)) {
      const Status registered = co_await agent_->plugins().Register(plugin);
      if (registered) co_return;
      agent_->plugins().Deregister(plugin, nullptr);
    }
  }

  void Deregister(const std::string& name) {
    announced_.erase(name);
    const auto found = registrations_.find(name);
    if (found == registrations_.end()) return;
    found->second.tries.Cancel();
    agent_->plugins().Deregister(found->second.plugin, nullptr);
    registrations_.erase(found);
  }

  FakeDriver::Fault FaultFor(const FakeDriver::Work& work) {
    if (fault_odds_ == 0 || !parts_.dice.OneIn(fault_odds_)) return {};
    const rpc::Failure unknown{rpc::StatusCode::kUnavailable, {"injected", Code::kUnavailable}};
    const std::array<std::pair<const char*, FakeDriver::Fault>, 7> faults{{
        {"fails for good", {.failure = rpc::Failure{rpc::StatusCode::kUnknown, {"injected"}}}},
        {"breaks off", {.failure = unknown}},
        {"is done and breaks off", {.failure = unknown, .done_anyway = true}},
        {"is slow", {.delay = parts_.dice.UpTo(10s)}},
        {"may be done after its deadline", {.delay = parts_.dice.UpTo(2 * Driver::kDeadline)}},
        {"hangs", {.hangs = true}},
        {"is done but hangs", {.done_anyway = true, .hangs = true}},
    }};
    const auto& [what, fault] = parts_.dice.Pick(faults);
    parts_.trace(fmt::format("{} of {:.12} {}", FakeDriver::NameOf(work.verb), work.volume, what));
    return fault;
  }

  void CheckWork(const FakeDriver& driver, const FakeDriver::Work& work) {
    using enum FakeDriver::Verb;
    parts_.trace(fmt::format("{} of {:.12} at {}", FakeDriver::NameOf(work.verb), work.volume, work.path));
    Referee& referee = parts_.referee;
    const VolumeId id{driver.name(), work.volume};
    const auto is_there = [&](const auto& record) {
      return layout_.TargetPath(record.second.mode, record.first) == work.path;
    };
    if (work.verb == kStage) referee.Expect(records_->staged.contains(id), nullptr, "a volume is staged unrecorded");
    if (work.verb == kPublish)
      referee.Expect(std::ranges::any_of(records_->targets, is_there), nullptr, "a volume is published unrecorded");
    if (work.verb == kUnstage) {
      const auto is_user = [&](const auto& entry) { return entry.second == work.volume; };
      referee.Expect(std::ranges::none_of(driver.published, is_user), nullptr, "a volume is unstaged under a user");
    }
    if (work.verb == kUnpublish) {
      for (const auto& [container_id, container] : parts_.node.runtime.containers()) {
        referee.Expect(!container.process.alive || work.path.find(container.pod.value) == std::string::npos, nullptr,
                       "a volume is unpublished under a running container");
      }
    }
    const bool mounts = work.verb == kStage || work.verb == kPublish || IsMounted(work.path);
    if (driver.name() != "disk" || !mounts) return;
    referee.Expect(controller_.IsAttached(id) && std::ranges::count(controller_.InUse(), UniqueName(id)) > 0, nullptr,
                   "a disk is mounted while it is detached or not listed as in use");
  }

  void CheckStatus(const PodUid& uid) {
    const StatusManager::Entry* entry = parts_.node.agent->statuses.Find(uid);
    if (entry == nullptr || !entry->finished) return;
    for (const VolumeRequest& request : RequestsOf(entry->pod)) {
      parts_.referee.Expect(!IsPublished(*UseOf(request)), entry->pod.get(),
                            "a pod has finished while its volume is published");
    }
  }

  Parts parts_;
  size_t fault_odds_;
  Layout layout_{"/root"};
  NodeFacts facts_{.name = "node"};  // Not the node's own, which the story changes by itself.
  std::array<FakeDriver, 2> drivers_{{{parts_.node.loop, "disk"}, {parts_.node.loop, "share"}}};
  AttachController controller_{parts_.node.loop, parts_.api, [this] { return WantedAttached(); }};
  std::shared_ptr<MemoryRecords> records_ =
      std::make_shared<MemoryRecords>(layout_, [this](const std::string& path) { return IsMounted(path); });
  std::set<std::string> announced_;  // The drivers that have a socket.
  uint64_t last_plugin_ = 0;

  // These live and die with the agent.
  std::optional<NodeWatch> node_;
  std::optional<Storage> agent_;
  std::map<std::string, Registration> registrations_;
  Subscription statuses_;
};

}  // namespace
}  // namespace podloop::csi

std::unique_ptr<podloop::DriverScenario> podloop::MakeCsiScenario(const DriverScenario::Parts& parts) {
  return std::make_unique<csi::CsiScenario>(parts);
}
