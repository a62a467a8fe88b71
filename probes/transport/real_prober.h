#pragma once

#include "probes/transport/exec_probe.h"
#include "probes/transport/http_probe.h"

namespace podloop {

// Carries out probes and hooks over real sockets and through the runtime. It must outlive its tasks.
class RealProber final : public Prober {
 public:
  RealProber(UvLoop& loop, ExecRunner exec) : loop_(loop), exec_(std::move(exec)), http_(loop, exec_) {}

  Task<ProbeOutcome> RunProbe(ProbeRequest request) override;
  Task<Status> RunHook(ProbeRequest request) override;

 private:
  UvLoop& loop_;
  ExecRunner exec_;
  HttpProber http_;
};

}  // namespace podloop
