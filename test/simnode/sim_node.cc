#include "test/simnode/sim_node.h"

namespace podloop {

Task<ProbeOutcome> SimProber::RunProbe(ProbeRequest request) {
  co_await Sleep(loop_, 1ms);
  const auto is = [&](const std::optional<Probe>& probe) { return probe && &probe->handler == request.handler; };
  const ProbeKind kind = is(request.container->liveness)  ? ProbeKind::kLiveness
                         : is(request.container->startup) ? ProbeKind::kStartup
                                                          : ProbeKind::kReadiness;
  const auto target = runtime_.containers().find(request.id);
  const bool alive = target != runtime_.containers().end() && target->second.process.alive;
  if ((!passes || passes(request, kind, alive)) && alive) co_return ProbeOutcome{};
  co_return ProbeOutcome{ProbeOutcome::Kind::kFailure, "connection refused"};
}

Task<Status> SimProber::RunHook(ProbeRequest request) {
  const Duration takes = hook_begins ? hook_begins(request) : 20ms;
  const auto* sleep = std::get_if<SleepAction>(request.handler);
  co_await Sleep(loop_, sleep != nullptr ? Duration(sleep->duration) : takes);
  if (sleep == nullptr && !runtime_.up()) co_return Error{"the runtime is down", Code::kUnavailable};
  co_return !hook_succeeds || hook_succeeds(request) ? Status() : Error{"the hook exited with 1"};
}

SimNode::Agent::Agent(SimNode& node)
    : checkpoints(node.loop, node.disk),
      calls(node.loop, node.recorder, RuntimeSettings().request_timeout),
      runtime(node.runtime, calls),
      monitor(node.loop, runtime),
      images(node.loop, {}, "", node.recorder),
      statuses(node.loop),
      core({node.loop,
            node.runtime,
            calls,
            monitor,
            node.runtime,
            images,
            node.host,
            node.prober,
            statuses,
            checkpoints,
            node.recorder,
            node.facts,
            node.node_settings,
            node.sync,
            node.SourceReferences(),
            node.keep_evidence,
            {},
            node.allocators,
            node.withdraw}) {}

SimNode::SimNode(uint64_t seed) : loop(seed) {
  facts.name = "node";
  facts.ips = {"192.0.2.1"};
  facts.boot_id = "boot";
  facts.capacity =
      facts.allocatable = {{"cpu", Quantity::Of(4)}, {"memory", Quantity::Of(8LL << 30)}, {"pods", Quantity::Of(110)}};
  runtime.on_change = [this](const FakeChange& change) {
    if (const FakeContainer* container = change.container;
        container != nullptr && change.kind == FakeChange::Kind::kStarted) {
      host.folders[container->pod].logs[container->config.name].insert(container->config.attempt);
    }
    if (on_change) on_change(change);
  };
}

std::map<Source, References*> SimNode::SourceReferences() {
  std::map<Source, References*> all;
  for (const Source source : sources) all[source] = &references;
  return all;
}

void SimNode::StartAgent() { agent = std::make_unique<Agent>(*this); }

void SimNode::KillAgent() {
  agent.reset();
  loop.DropBlockingWork();
}

void SimNode::Reboot(bool wipe) {
  KillAgent();
  facts.boot_id += "+";
  if (wipe) {
    runtime.Wipe();
  } else {
    runtime.Reboot();
  }
}

}  // namespace podloop
