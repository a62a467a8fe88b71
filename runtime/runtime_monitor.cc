#include "runtime/runtime_monitor.h"

#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kCalmCheckPeriod = 20s;
constexpr Duration kFirstRecheck = 100ms;
constexpr Duration kSlowestRecheck = 1s;
// The runtime answers these calls from memory, so this is shorter than the request timeout.
constexpr Duration kCheckLimit = 30s;

auto Gist(const RuntimeHealth& health) {
  return std::tie(health.problem, health.version.runtime_name, health.version.runtime_version,
                  health.status.runtime_ready, health.status.network_ready, health.status.network_problem);
}

}  // namespace

RuntimeMonitor::RuntimeMonitor(Loop& loop, Runtime& runtime) : loop_(loop), runtime_(runtime), asked_(loop) {
  tasks_.Spawn(Run());
}

void RuntimeMonitor::CheckSoon() {
  wanted_ = true;
  asked_.Notify();
}

Task<> RuntimeMonitor::Run() {
  // Lets the owner subscribe before the first answer.
  co_await Sleep(loop_, 0s);
  Duration recheck = kFirstRecheck;
  while (true) {
    wanted_ = false;
    std::optional<RuntimeHealth> health = co_await WithTimeout(loop_, kCheckLimit, Ask());
    Publish(health ? std::move(*health) : Unusable("it has not answered in " + FormatDuration(kCheckLimit)));
    const TimePoint checked = loop_.Now();
    const bool well = health_.problem.empty() && health_.status.network_ready;
    if (!wanted_) co_await asked_.WaitFor(well ? kCalmCheckPeriod : recheck);
    if (wanted_) co_await Sleep(loop_, checked + kFirstRecheck - loop_.Now());
    recheck = well ? kFirstRecheck : std::min(recheck * 3 / 2, kSlowestRecheck);
  }
}

Task<RuntimeHealth> RuntimeMonitor::Ask() {
  auto version = co_await runtime_.Version();
  if (version.Is(Code::kUnimplemented)) {
    co_return Unusable("it does not serve CRI v1; is its cri plugin disabled? (" + version.error().message + ")");
  }
  if (!version) co_return Unusable(version.error().message);
  auto status = co_await runtime_.RuntimeStatus(/*verbose=*/false);
  if (!status) co_return Unusable(status.error().message);
  std::string problem = status->runtime_ready ? "" : "the container runtime is not ready: " + status->runtime_problem;
  co_return RuntimeHealth{std::move(*version), std::move(*status), std::move(problem)};
}

// What was last known of the version, the network and the features stays.
RuntimeHealth RuntimeMonitor::Unusable(const std::string& cause) const {
  RuntimeHealth health = health_;
  health.status.runtime_ready = false;
  health.status.runtime_problem = cause;
  health.problem = "the container runtime is down: " + cause;
  return health;
}

void RuntimeMonitor::Publish(RuntimeHealth health) {
  const RuntimeHealth old = std::exchange(health_, std::move(health));
  if (Gist(old) == Gist(health_)) return;
  if (!health_.problem.empty()) {
    log::Warn("{}", health_.problem);
  } else if (!health_.status.network_ready) {
    log::Warn("the runtime's network is not ready, so only hostNetwork pods start: {}", health_.status.network_problem);
  } else {
    log::Info("{} {} is ready", health_.version.runtime_name, health_.version.runtime_version);
  }
  changed_.Send();
}

}  // namespace podloop
