#include "agent/node/shutdown.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/pod_facts.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kLogindRetry = 30s;
// logind reads its configuration some time after the signal.
constexpr Duration kLogindReloadTime = 500ms;

// The last stage that the priority reaches, or else the first.
size_t StageOf(const Pod& pod, const std::vector<ShutdownStage>& stages) {
  const auto next = std::ranges::upper_bound(stages, PriorityOf(pod), {}, &ShutdownStage::priority);
  return std::max<size_t>(next - stages.begin(), 1) - 1;
}

}  // namespace

Task<> StopPodsInStages(Loop& loop, PodDirectory& pods, std::vector<ShutdownStage> stages) {
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    const Duration time = stages[stage].grace;
    std::vector<Task<>> stops;
    for (const PodUid& uid : pods.Uids()) {
      const auto view = pods.Find(uid);
      if (!view || view->stage == PodStage::kFinished || StageOf(*view->pod, stages) != stage) continue;
      const Seconds grace = std::min(view->pod->spec.termination_grace, std::chrono::floor<Seconds>(time));
      stops.push_back(pods.StopForShutdown(uid, grace));
    }
    if (!stops.empty()) co_await WithTimeout(loop, time, WhenAll(loop, std::move(stops)));
  }
}

GracefulShutdown::GracefulShutdown(UvLoop& loop, std::vector<ShutdownStage> stages, NodeFacts& node, PodDirectory& pods,
                                   Recorder& recorder, std::function<void()> on_change, std::string logind_drop_in)
    : loop_(loop),
      stages_(std::move(stages)),
      node_(node),
      pods_(pods),
      recorder_(recorder),
      on_change_(std::move(on_change)),
      logind_drop_in_(std::move(logind_drop_in)) {
  if (!stages_.empty()) tasks_.Spawn(StayConnected());
}

Task<> GracefulShutdown::StayConnected() {
  std::string reported;
  while (true) {
    const Error problem = co_await Serve();
    // The bus goes down with the machine.
    if (problem.message != reported && !node_.shutting_down) {
      log::Warn("pods will not stop in order at shutdown until logind can be reached: {}", problem.message);
    }
    reported = problem.message;
    co_await Sleep(loop_, kLogindRetry);
  }
}

Task<Error> GracefulShutdown::Serve() {
  Logind logind(loop_);
  if (const Status connected = logind.Connect(); !connected) co_return connected.error();
  while (true) {
    auto lock = co_await logind.Inhibit();
    if (!lock) co_return lock.error();
    // logind gives no lock during a shutdown, so any earlier one was called off.
    SetShuttingDown(false);
    co_await ExtendDelay(logind);
    if (const Status began = co_await logind.WaitUntilShuttingDown(true); !began) co_return began.error();
    SetShuttingDown(true);
    co_await StopPodsInStages(loop_, pods_, stages_);
    log::Info("the pods have had their time to stop; the shutdown may go on");
    *lock = UniqueFd();
    if (const Status ended = co_await logind.WaitUntilShuttingDown(false); !ended) co_return ended.error();
  }
}

// logind waits five seconds by default. Like the kubelet, podloop raises that to what the stages need.
Task<> GracefulShutdown::ExtendDelay(Logind& logind) {
  Duration needed{};
  for (const ShutdownStage& stage : stages_) needed += stage.grace;
  auto delay = co_await logind.MaxDelay();
  if (!delay || *delay >= needed) co_return;
  const std::string setting = fmt::format("InhibitDelayMaxSec={}", std::chrono::ceil<Seconds>(needed).count());
  Status raised = co_await Offload(loop_, [path = logind_drop_in_, setting] {
    const Status made = MakeFolders(ParentOf(path), 0755);
    return made ? WriteFileDurably(path, "# Written by podloop.\n[Login]\n" + setting + "\n", 0644) : made;
  });
  if (raised) raised = co_await logind.ReloadConfiguration();
  if (raised) co_await Sleep(loop_, kLogindReloadTime);
  delay = co_await logind.MaxDelay();
  if (!delay || *delay >= needed) co_return;
  log::Warn("logind delays a shutdown by only {}; set {} in logind.conf ({})", FormatDuration(*delay), setting,
            raised ? "another file overrides " + logind_drop_in_ : raised.error().message);
}

void GracefulShutdown::SetShuttingDown(bool shutting_down) {
  if (std::exchange(node_.shutting_down, shutting_down) == shutting_down) return;
  recorder_.Send(nullptr, {Event::Kind::kNormal, "Shutdown",
                           shutting_down ? "Shutdown manager detected shutdown event"
                                         : "Shutdown manager detected shutdown cancellation"});
  on_change_();
}

}  // namespace podloop
