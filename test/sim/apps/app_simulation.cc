#include "test/sim/apps/app_simulation.h"

#include "test/sim/apps/outcome.h"

namespace podloop {
namespace {

// Covers a call that hangs, a hook's back-offs, a StatefulSet's deadline and the way back.
constexpr Duration kLongestSettling = 40min;

constexpr auto kHappenings =
    std::to_array<std::string_view>({"started", "is asked to stop", "is killed", "exited", "cannot start"});

}  // namespace

AppSimulation::AppSimulation(uint64_t seed, Simulation::Options options) : node_(seed), verbose_(options.verbose) {
  if (options.crio) node_.runtime.dialect = FakeDialect::kCrio;
  if (verbose_) {
    events_ = node_.recorder.Subscribe([this](const Pod* pod, const Event& event) {
      if (!referee_.violation().empty()) return;
      if (event.kind != Event::Kind::kNormal && event.kind != Event::Kind::kWarning) return;
      fmt::print("{:9}    {} {}: {}\n", "", pod != nullptr ? pod->name : event.app, event.reason, event.message);
    });
  }
  Observe();
}

AppSimulation::~AppSimulation() {
  verbose_ = false;
  KillAgent(false, false);
}

void AppSimulation::Observe() {
  node_.runtime.fault = std::bind_front(&AppSimulation::FaultFor, this);
  node_.adjust_behaviour = std::bind_front(&AppSimulation::Adjust, this);
  node_.on_wanted = [this](const std::vector<PodPtr>& pods) {
    rules_.CheckWanted(pods);
    history_.Wanted(pods);
  };
  node_.claims.on_remove = std::bind_front(&AppRules::CheckRemoval, &rules_);
  node_.on_change = [this](const FakeChange& change) {
    if (change.container == nullptr || change.kind == FakeChange::Kind::kStartFailed) return;
    const AppProcess& process = node_.processes.at(change.container->id);
    Trace(fmt::format(
        "{}/{} ({:.8}) {} {} {}{}", process.app, process.pod, process.uid.value, process.command, process.Version(),
        kHappenings.at(static_cast<size_t>(change.kind)),
        change.kind == FakeChange::Kind::kExited ? fmt::format(" with {}", change.container->exit_code) : ""));
    rules_.Check(change);
    history_.Changed(change);
  };
  node_.host.on_delete = [this](const PodUid& uid, bool whole) {
    if (whole && history_.pods.erase(uid) > 0) Trace(fmt::format("({:.8}) loses its folder", uid.value));
  };
  node_.disk->on_write = [this](const std::string& path, bool stored) {
    if (path.starts_with("app")) ++app_writes_;
    history_.RecordWritten(path, stored);
  };
  node_.prober.passes = [this, passes = node_.prober.passes](const ProbeRequest& request, ProbeKind kind, bool alive) {
    if (!passes(request, kind, alive)) return false;
    history_.Served(node_.processes.at(request.id).uid);
    return true;
  };
}

SimulationResult AppSimulation::Run() {
  ChooseFaultMix();
  StartAgent();
  for (auto& [app, author] : authors_) Release(app, author.Good(), /*bad=*/false);
  if (!dice_.OneIn(4)) RunFor(40s);
  // Steps of any size, so that faults land both inside a release and between two.
  for (size_t acts = 6 + dice_.Below(30); acts > 0; --acts) {
    NoteReadyApps();
    Act();
    if (!RunFor(dice_.UpTo(dice_.Pick(std::array<Duration, 6>{5ms, 100ms, 2s, 5s, 20s, 80s})))) break;
  }
  StopFaults();
  Settle(/*tidy=*/false);
  ReleaseWithoutFaults();
  return {referee_.violation(), trace_, referee_.excuses()};
}

void AppSimulation::NoteReadyApps() {
  if (!node_.live) return;
  for (auto& [app, story] : history_.apps) {
    const std::optional<AppReport> report = node_.live->apps.Report(app);
    // A deletion or a rollback may be on its way, unless the report is of the last chart.
    if (!report || report->state != AppReport::State::kReady || !story.present || story.rolled_back) continue;
    const std::vector<size_t> running = ChartsThatRun(node_, history_, app);
    if (running.empty() || story.charts.at(running.front()).life != story.life) continue;
    story.oldest_allowed = running.front();
    for (auto& [uid, pod] : history_.pods) pod.has_faltered &= pod.first.app != app;
  }
}

void AppSimulation::StopFaults() {
  Trace("faults stop");
  calm_ = true;
  node_.disk->full = false;
  node_.runtime.SetUp(true);
  if (dice_.OneIn(2)) {
    for (const std::string& image : std::exchange(node_.missing_images, {})) node_.runtime.AddImage(image);
  }
  if (!node_.live) StartAgent();
  RunFor(15s);
  for (const auto& [app, story] : history_.apps) {
    if (story.may_be_stopped) node_.loop.Await(SetStopped(app, false));
  }
}

void AppSimulation::Settle(bool tidy) {
  const TimePoint deadline = node_.loop.Now() + kLongestSettling;
  for (Duration settled{}; settled < 15s && RunFor(5s);) {
    std::string amiss;
    for (const auto& [app, story] : history_.apps) {
      if (story.owes_start && story.present) node_.loop.Await(SetStopped(app, false));
      const std::string fault = UnsettledApp(node_, history_, app);
      if (!fault.empty()) amiss = fmt::format("app {}: {}", app, fault);
    }
    if (amiss.empty() && tidy) amiss = LeftOverOfApps(node_);
    settled = amiss.empty() ? settled + 5s : 0s;
    referee_.Expect(amiss.empty() || node_.loop.Now() < deadline, nullptr, "no convergence: " + amiss);
  }
  NoteReadyApps();
}

// With no faults there is just one right outcome.
void AppSimulation::ReleaseWithoutFaults() {
  // The runtime's restart ends the calls that hang.
  node_.runtime.SetUp(false);
  RunFor(1s);
  node_.runtime.SetUp(true);
  for (auto& [app, author] : authors_) {
    author.BeginAfresh();
    Release(app, author.Good(), /*bad=*/false);
    history_.apps.at(app).troubled = false;
  }
  Settle(/*tidy=*/true);
  for (auto& [app, author] : authors_) {
    if (dice_.OneIn(4)) Release(app, author.Bad(), /*bad=*/true);
  }
  const TimePoint began = node_.loop.Now();
  Settle(/*tidy=*/true);
  for (const auto& [app, story] : history_.apps) {
    const bool due = std::ranges::all_of(story.charts, [](const auto& each) { return each.chart.Find("report"); });
    if (!due || history_.clock_went_back) continue;
    const TimePoint& last = history_.last_cron_start[app];
    referee_.Expect(node_.loop.RunUntil([&] { return last > began; }, 10min), nullptr, "a CronJob has stopped firing");
  }
  const size_t claims = node_.claims.claims.size();
  for (const auto& [app, author] : authors_) DeleteApp(app);
  Settle(/*tidy=*/true);
  referee_.Expect(node_.claims.claims.size() == claims, nullptr, "a claim has gone with its app");
}

void AppSimulation::StartAgent() {
  Trace("the agent starts");
  node_.Boot();
  statuses_ = node_.live->statuses.OnChange([this](const PodUid& uid) {
    const StatusManager::Entry* entry = node_.live ? node_.live->statuses.Find(uid) : nullptr;
    if (entry == nullptr) return;
    Trace(fmt::format("{} ({:.8}) is {}{}{}", entry->pod->name, uid.value, Name(entry->status.phase),
                      entry->status.IsReady() ? " and Ready" : "", entry->leaving ? ", leaving" : ""));
    history_.Shown(*entry);
  });
  folder_read_.Start(dice_.UpTo(dice_.OneIn(4) ? 10s : 50ms));
}

void AppSimulation::KillAgent(bool reboot, bool wipe) {
  Trace(wipe ? "power cut that wipes the runtime" : reboot ? "power cut" : "the agent is killed");
  requests_.Cancel();
  folder_read_.Stop();
  statuses_.reset();
  reboot ? node_.CutPower(wipe) : node_.Halt();
  history_.AgentKilled(wipe);
}

bool AppSimulation::RunFor(Duration duration) {
  return !node_.loop.RunUntil([this] { return !referee_.violation().empty(); }, duration);
}

void AppSimulation::Trace(std::string_view line) {
  const Duration at = node_.loop.Now().time_since_epoch();
  trace_ = (trace_ ^ Fingerprint(line)) * 31 + at.count();
  if (verbose_ && referee_.violation().empty()) fmt::print("{:9.3f} {}\n", ToSeconds(at), line);
}

}  // namespace podloop
