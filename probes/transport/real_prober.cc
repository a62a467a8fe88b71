#include "probes/transport/real_prober.h"

#include "probes/transport/network_probe.h"

namespace podloop {

Task<ProbeOutcome> RealProber::RunProbe(ProbeRequest request) {
  const Handler& handler = *request.handler;
  if (std::holds_alternative<HttpGetAction>(handler)) return http_.Probe(std::move(request));
  if (std::holds_alternative<TcpSocketAction>(handler)) return ProbeByTcp(loop_, std::move(request));
  if (std::holds_alternative<GrpcAction>(handler)) return ProbeByGrpc(loop_, exec_, std::move(request));
  return ProbeByExec(loop_, exec_, std::move(request));
}

Task<Status> RealProber::RunHook(ProbeRequest request) {
  const Handler& handler = *request.handler;
  if (std::holds_alternative<ExecAction>(handler)) co_return co_await HookByExec(loop_, exec_, request);
  if (std::holds_alternative<HttpGetAction>(handler)) co_return co_await http_.Hook(request);
  const auto* const sleep = std::get_if<SleepAction>(&handler);
  if (sleep == nullptr) co_return Error{"a hook must be exec, httpGet or sleep", Code::kInvalid};
  co_await Sleep(loop_, sleep->duration);
  co_return Status();
}

}  // namespace podloop
