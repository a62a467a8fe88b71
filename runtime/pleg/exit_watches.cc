#include "runtime/pleg/exit_watches.h"

#include <algorithm>

namespace podloop {

void ExitWatches::Watch(const Process& process, int pid) {
  const auto [watch, added] = watches_.try_emplace(process.id);
  if (!added) return;
  ProcessWatch began =
      tools_.processes.Watch(pid, process.id, [this, process](std::optional<int> code) { OnExit(process, code); });
  if (auto* watching = std::get_if<Watching>(&began)) {
    watch->second.pidfd = std::move(watching->handle);
    watch->second.send_signal = std::move(watching->send_signal);
  } else if (std::holds_alternative<ProcessGone>(began)) {
    OnExit(process, std::nullopt);
  } else {
    // It may be a short-lived container that has just ended; otherwise the relist and the events take over.
    polls_.Spawn(PollRuntime(process, 500ms));
  }
}

void ExitWatches::KeepRunning(const ObservedPod& pod) {
  std::erase_if(watches_, [&](const auto& watch) {
    const auto is_ready = [&](const ObservedSandbox& each) { return each.id.value == watch.first && each.ready; };
    const auto is_running = [&](const Instance& each) {
      return each.id.value == watch.first && each.state == InstanceState::kRunning;
    };
    return std::ranges::none_of(pod.sandboxes, is_ready) && std::ranges::none_of(pod.instances, is_running);
  });
}

void ExitWatches::OnExit(const Process& process, std::optional<int> exit_code) {
  Entry& watch = watches_.at(process.id);
  if (exit_code) watch.exit_code = exit_code;
  if (std::exchange(watch.gone, true)) return;
  ended_.Notify();
  polls_.Spawn(PollRuntime(process, 10s));
  Report(PlegEvent::Kind::kProcessGone, process);
}

// The runtime learns of an exit some tens of milliseconds after the kernel does.
Task<> ExitWatches::PollRuntime(Process process, Duration patience) {
  Loop& loop = tools_.loop;
  const TimePoint began = loop.Now();
  while (loop.Now() - began < patience) {
    co_await Sleep(loop, std::max<Duration>(5ms, (loop.Now() - began) / 8));
    if (!watches_.contains(process.id)) co_return;
    const bool ended = co_await HasEndedForRuntime(process);
    if (ended) co_return Report(PlegEvent::Kind::kChanged, process);
  }
  tools_.on_unwatched();
}

Task<bool> ExitWatches::HasEndedForRuntime(Process process) {
  if (process.is_sandbox) {
    const auto status = co_await tools_.runtime.SandboxStatus(SandboxId(process.id), /*verbose=*/false);
    co_return status ? !status->ready : status.Is(Code::kNotFound);
  }
  const auto status = co_await tools_.runtime.ContainerStatus(ContainerId(process.id), /*verbose=*/false);
  co_return status ? status->state != InstanceState::kRunning : status.Is(Code::kNotFound);
}

void ExitWatches::Report(PlegEvent::Kind kind, const Process& process) const {
  tools_.on_event({kind, pod_, process.is_sandbox ? ContainerId() : ContainerId(process.id)});
}

Task<bool> ExitWatches::SignalAndAwaitExit(ContainerId id, int signal) {
  const auto watch = watches_.find(id.value);
  if (watch == watches_.end() || !watch->second.send_signal || !watch->second.send_signal(signal)) co_return false;
  // The runtime's word can come first, and then the watch is dropped.
  while (watches_.contains(id.value) && !watches_.at(id.value).gone) co_await ended_.WaitFor(1s);
  co_return true;
}

std::vector<std::string> ExitWatches::Gone() const {
  std::vector<std::string> ids;
  for (const auto& [id, watch] : watches_) {
    if (watch.gone) ids.push_back(id);
  }
  return ids;
}

std::optional<int> ExitWatches::ExitCodeOf(const ContainerId& id) const {
  const auto watch = watches_.find(id.value);
  return watch != watches_.end() ? watch->second.exit_code : std::nullopt;
}

bool ExitWatches::AllLiveWithPidfds() const {
  return std::ranges::all_of(watches_, [](const auto& watch) { return watch.second.pidfd && !watch.second.gone; });
}

bool ExitWatches::AnyLivesWithoutPidfd() const {
  return std::ranges::any_of(watches_, [](const auto& watch) { return !watch.second.pidfd && !watch.second.gone; });
}

}  // namespace podloop
