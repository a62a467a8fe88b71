#pragma once

#include "probes/prober.h"
#include "runtime/pleg/pleg.h"

namespace podloop {

// A frozen shim stops reading its containers' output, and they stall as they write it. Where pods share a shim, a probe
// that times out therefore counts against the container only if the shim answers.
class SharedShimProber final : public Prober {
 public:
  SharedShimProber(Loop& loop, Prober& inner, Runtime& runtime, const Pleg& pleg)
      : loop_(loop), inner_(inner), runtime_(runtime), pleg_(pleg) {}

  Task<ProbeOutcome> RunProbe(ProbeRequest request) override;
  Task<Status> RunHook(ProbeRequest request) override { return inner_.RunHook(std::move(request)); }

 private:
  Task<ProbeOutcome> RunInGroup(ProbeRequest request, SandboxId sandbox);

  Loop& loop_;
  Prober& inner_;
  Runtime& runtime_;
  const Pleg& pleg_;
};

}  // namespace podloop
