#include "agent/loop/shared_shim_prober.h"

#include "runtime/groups/shim_groups.h"

namespace podloop {

Task<ProbeOutcome> SharedShimProber::RunProbe(ProbeRequest request) {
  const std::optional<Probe>& readiness = request.container->readiness;
  const bool can_kill = !readiness || request.handler != &readiness->handler;
  const PodObserver* pod = can_kill ? pleg_.Find(request.pod->uid) : nullptr;
  const SandboxId* sandbox = pod != nullptr ? pod->GroupedSandboxOf(request.id) : nullptr;
  return sandbox != nullptr ? RunInGroup(std::move(request), *sandbox) : inner_.RunProbe(std::move(request));
}

Task<ProbeOutcome> SharedShimProber::RunInGroup(ProbeRequest request, SandboxId sandbox) {
  ProbeOutcome outcome = co_await inner_.RunProbe(std::move(request));
  if (outcome.kind != ProbeOutcome::Kind::kFailure || outcome.fault.kind != ProbeFault::Kind::kTimedOut)
    co_return outcome;
  const ShimReply reply = co_await AskShim(loop_, runtime_, std::move(sandbox));
  if (reply == ShimReply::kSilent) {
    outcome.kind = ProbeOutcome::Kind::kUnanswered;
    outcome.message += "; the shim that this pod shares with others does not answer";
  }
  co_return outcome;
}

}  // namespace podloop
