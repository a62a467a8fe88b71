// What users and faults do to the simulated apps.

#include "test/sim/apps/app_simulation.h"

namespace podloop {
namespace {

std::string Summary(const Chart& chart) {
  std::string text = fmt::format("{} {}", chart.config, chart.secret);
  for (const Part& part : chart.parts) {
    text += fmt::format("\n{:12}{}:{} {} {} ", "", part.name, part.mark, part.command, part.image);
    text += part.IsJob() ? fmt::format("{} of {} at once, {} retries, deadline {}, restarts {}, */{} {}",
                                       part.parallelism, part.completions, part.backoff_limit, part.deadline_seconds,
                                       part.restarts, part.period_minutes, part.concurrency)
                         : fmt::format("{} +{} -{}, recreate {}, probed {}, ordered {}", part.replicas, part.surge,
                                       part.unavailable, part.recreate, part.probed, part.ordered);
  }
  return text;
}

}  // namespace

// Each seed has its own mix, since a fault that is always on hides the bugs that need its absence.
void AppSimulation::ChooseFaultMix() {
  FakeRuntime& runtime = node_.runtime;
  runtime.has_events = dice_.OneIn(2);
  runtime.pidfds_give_exit_codes = dice_.OneIn(2);
  runtime.latency = 100us + dice_.UpTo(dice_.OneIn(3) ? 60ms : 2ms);
  runtime.exit_lag = dice_.UpTo(dice_.OneIn(4) ? 2s : 50ms);
  node_.loop.blocking_latency = 100us + dice_.UpTo(dice_.OneIn(4) ? 100ms : 2ms);
  node_.claims.latency = dice_.UpTo(dice_.OneIn(4) ? 2s : 5ms);
  call_fault_odds_ = dice_.Pick(std::array<size_t, 4>{0, 0, 200, 40});
  flaky_processes_ = dice_.OneIn(2);
  authors_.try_emplace("shop", dice_, "shop");
  if (dice_.OneIn(4)) authors_.try_emplace("blog", dice_, "blog");
}

FakeFault AppSimulation::FaultFor(const FakeCall& call) {
  if (calm_ || call_fault_odds_ == 0 || !dice_.OneIn(call_fault_odds_)) return {};
  const std::array<std::pair<const char*, FakeFault>, 5> faults{{
      {"fails", {.error = Error{"injected"}}},
      {"is slow", {.delay = dice_.UpTo(20s)}},
      {"answers late", {.reply_delay = dice_.UpTo(5s)}},
      {"loses its reply", {.lose_reply = true}},
      {"hangs", {.hang = true}},
  }};
  // A pull may take hours.
  const bool may_hang = call.operation != Operation::kPullImage && dice_.OneIn(4);
  const auto& [what, fault] = faults.at(dice_.Below(may_hang ? faults.size() : faults.size() - 1));
  Trace(fmt::format("({:.8}) {} {}", call.pod.value, Name(call.operation), what));
  history_.Trouble();
  return fault;
}

void AppSimulation::Adjust(const AppProcess& process, FakeBehaviour& behaviour) {
  behaviour.ignores_sigterm = dice_.OneIn(8);
  behaviour.stop_delay = dice_.UpTo(dice_.OneIn(2) ? 20ms : 3s);
  if (process.Crashes()) {
    behaviour.exit_after = dice_.UpTo(2s);
  } else if (process.command == "work") {
    behaviour.exit_after = dice_.UpTo(calm_ ? 1s : dice_.Pick(std::array<Duration, 4>{5ms, 2s, 10s, 100s}));
    behaviour.exit_code = !calm_ && flaky_processes_ && dice_.OneIn(3) ? 1 : 0;
    if (behaviour.exit_code != 0 || behaviour.exit_after > 1s) history_.Trouble();
  }
}

void AppSimulation::Act() {
  if (!node_.live && !dice_.OneIn(3)) StartAgent();
  if (!node_.runtime.up() && !dice_.OneIn(3)) {
    Trace("the runtime is back");
    node_.runtime.SetUp(true);
  }
  if (node_.disk->full && dice_.OneIn(3)) {
    Trace("the disk has room");
    node_.disk->full = false;
  }
  const std::string& app = dice_.Pick(authors_).first;
  const size_t roll = dice_.Below(20);
  if (roll < 7) {
    ChangeFolder(app);
    if (dice_.OneIn(3)) DisruptAgent();
  } else if (roll < 10) {
    Operate(app);
  } else if (roll < 14) {
    DisruptAgent();
  } else {
    DisruptMachine();
  }
}

void AppSimulation::Release(const std::string& app, Chart chart, bool bad) {
  Trace(fmt::format("write a {} chart of {}: {}", bad ? "bad" : "good", app, Summary(chart)));
  history_.Wrote(app, chart, bad);
  node_.Write(app, chart);
}

void AppSimulation::ChangeFolder(const std::string& app) {
  Author& author = authors_.at(app);
  AppStory& story = history_.apps.at(app);
  const size_t roll = dice_.Below(14);
  if (roll < 6) return Release(app, author.Good(), /*bad=*/false);
  if (roll < 10) return Release(app, author.Bad(), /*bad=*/true);
  if (roll < 12) {
    const std::string image = fmt::format("late:{}", ++images_);
    node_.missing_images.insert(image);
    return Release(app, author.Needing(image), /*bad=*/false);
  }
  if (roll == 12) return DeleteApp(app);
  Trace("write an invalid chart of " + app);
  story.present = true;
  story.folder_is_last_chart = false;
  node_.Write(app, author.Invalid());
}

void AppSimulation::DeleteApp(const std::string& app) {
  Trace("delete " + app);
  authors_.at(app).BeginAfresh();
  history_.Deleted(app);
  node_.Delete(app);
}

void AppSimulation::Operate(const std::string& app) {
  if (!node_.missing_images.empty() && dice_.OneIn(2)) {
    Trace("import " + *node_.missing_images.begin());
    node_.runtime.AddImage(node_.missing_images.extract(node_.missing_images.begin()).value());
  }
  if (!node_.live) return;
  const size_t roll = dice_.Below(4);
  if (history_.apps.at(app).may_be_stopped || roll == 0) {
    requests_.Spawn(SetStopped(app, !history_.apps.at(app).may_be_stopped));
  } else if (roll == 1 && !node_.claims.claims.empty()) {
    requests_.Spawn(RemoveClaim(dice_.Pick(node_.claims.claims).second.claim));
  } else {
    requests_.Spawn(Rollback(app));
  }
}

Task<> AppSimulation::SetStopped(std::string app, bool stopped) {
  Trace(fmt::format("{} {}", stopped ? "stop" : "start", app));
  AppStory& story = history_.apps.at(app);
  const int request = ++stop_requests_;
  story.may_be_stopped |= stopped;
  story.was_ever_stopped |= stopped;
  if (stopped) history_.Doom(app);
  const Status answer = co_await node_.live->apps.SetStopped(app, stopped);
  const bool unheard_of = answer.Is(Code::kNotFound) || answer.Is(Code::kInvalid);
  if (!stopped && request == stop_requests_ && (answer || unheard_of)) story.may_be_stopped = false;
  if (!stopped && answer) story.owes_start = false;
}

Task<> AppSimulation::Rollback(std::string app) {
  Trace("roll back " + app);
  history_.apps.at(app).rolled_back = true;
  history_.apps.at(app).oldest_allowed.reset();
  const Result<int> answer = co_await node_.live->apps.Rollback(app);
  Trace("the rollback is answered: " + (answer ? std::to_string(*answer) : answer.error().message));
}

Task<> AppSimulation::RemoveClaim(ClaimSpec claim) {
  const Status answer = co_await node_.live->apps.RemoveClaim(claim.ns, claim.name);
  Trace(fmt::format("remove claim {}: {}", claim.name, answer ? "done" : answer.error().message));
}

// A write or a call takes so little time that a fault at a random instant seldom meets one.
void AppSimulation::AwaitWriteOrCall() {
  const size_t roll = dice_.Below(3);
  const int writes = app_writes_ + static_cast<int>(dice_.Below(4));
  const auto met = [&] { return roll == 0 ? app_writes_ > writes : !node_.runtime.awaited_changes().empty(); };
  if (!node_.live || roll == 2 || !node_.loop.RunUntil(met, 10s) || dice_.OneIn(2)) return;
  RunFor(dice_.UpTo(roll == 0 ? 2 * node_.loop.blocking_latency : node_.runtime.latency));
}

void AppSimulation::DisruptAgent() {
  AwaitWriteOrCall();
  const bool reboot = dice_.OneIn(3);
  if (reboot) history_.Trouble();
  KillAgent(reboot, reboot && dice_.OneIn(4));
  if (dice_.OneIn(150)) TearRecord();
  if (!dice_.OneIn(4)) StartAgent();
}

void AppSimulation::TearRecord() {
  const std::string& app = dice_.Pick(authors_).first;
  const std::string prefix = (dice_.OneIn(2) ? "apps/" : "app-revisions/") + app;
  for (auto& [path, bytes] : node_.disk->files) {
    if (!path.starts_with(prefix) || !path.ends_with(".ckpt") || dice_.OneIn(3)) continue;
    Trace("torn: " + path);
    bytes.resize(bytes.size() / 2);
    history_.RecordTorn(app);
  }
}

void AppSimulation::DisruptMachine() {
  const size_t roll = dice_.Below(6);
  if (roll < 2) {
    AwaitWriteOrCall();
    Trace("the runtime goes down");
    if (dice_.OneIn(4)) {
      for (const ContainerId& id : node_.runtime.LoseExitCodes()) history_.ExitCodeLost(id);
    }
    node_.runtime.SetUp(false);
    history_.Trouble();
  } else if (roll == 2) {
    AwaitWriteOrCall();
    Trace("the disk is full");
    node_.disk->full = true;
  } else if (roll == 3) {
    const Duration step = dice_.UpTo(dice_.OneIn(2) ? Duration(3min) : Duration(48h)) * (dice_.OneIn(2) ? 1 : -1);
    Trace("the clock steps by " + FormatDuration(step));
    node_.loop.StepWallClock(step);
    history_.ClockStepped();
    history_.clock_went_back |= step < 0s;
  } else if (const auto alive = node_.Alive(); flaky_processes_ && !alive.empty()) {
    history_.Trouble();
    node_.runtime.ExitContainer(dice_.Pick(alive)->id, 137);
  }
}

}  // namespace podloop
