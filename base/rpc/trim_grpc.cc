// Leaves out of a statically linked gRPC what a connection over a given socket never uses. gRPC has no switches for
// that. But the linker takes an object from an archive only for a symbol that is still undefined, so defining the
// functions that register those parts keeps their code out of the program, and so out of memory.

#ifdef PODLOOP_TRIM_GRPC

#include <grpc/event_engine/event_engine.h>

#include <cstdlib>

// gRPC sizes its thread pools and tables by the number of cores, but one loop makes every call.
extern "C" unsigned gpr_cpu_num_cores() { return 1; }
extern "C" unsigned gpr_cpu_current_cpu() { return 0; }

// The rest are weak: gRPC's own wins where its object is needed for something else.
[[gnu::weak]] void grpc_client_channel_global_init_backup_polling() {}
[[gnu::weak]] void grpc_resolver_dns_ares_init() {}
[[gnu::weak]] void grpc_resolver_dns_ares_shutdown() {}

// gRPC's timer thread wakes twice a second even when it has no timers. Every deadline here is on the loop's clock.
[[gnu::weak]] void grpc_timer_manager_init() {}
[[gnu::weak]] void grpc_timer_manager_shutdown() {}
[[gnu::weak]] void grpc_timer_manager_set_threading(bool /*enabled*/) {}
[[gnu::weak]] void grpc_kick_poller() {}

// grpc::Channel refers to these, and they to all of gRPC's connection management. They mean nothing for a channel over
// a given socket, so nothing here calls them.
extern "C" [[gnu::weak]] void grpc_channel_check_connectivity_state() { std::abort(); }
extern "C" [[gnu::weak]] void grpc_channel_watch_connectivity_state() { std::abort(); }

namespace grpc_core {

class CoreConfiguration {
 public:
  class Builder;
};
using Builder = CoreConfiguration::Builder;

[[gnu::weak]] void BuildClientChannelConfiguration(Builder* /*builder*/) {}
[[gnu::weak]] void FaultInjectionFilterRegister(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterAresDnsResolver(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterChannelIdleFilters(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterDeadlineFilter(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterFakeResolver(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterGrpcLbPolicy(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterHttpConnectHandshaker(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterHttpProxyMapper(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterNativeDnsResolver(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterOutlierDetectionLbPolicy(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterPickFirstLbPolicy(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterPriorityLbPolicy(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterRingHashLbPolicy(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterRlsLbPolicy(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterRoundRobinLbPolicy(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterServiceConfigChannelArgFilter(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterSockaddrResolver(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterTCPConnectHandshaker(Builder* /*builder*/) {}
[[gnu::weak]] void RegisterWeightedTargetLbPolicy(Builder* /*builder*/) {}

}  // namespace grpc_core

namespace grpc_event_engine::experimental {
namespace {

// Each channel holds an engine, but in this version only the parts left out above give it work. The real one would
// keep four threads.
class IdleEngine final : public EventEngine {
 public:
  absl::StatusOr<std::unique_ptr<Listener>> CreateListener(
      Listener::AcceptCallback /*on_accept*/, absl::AnyInvocable<void(absl::Status)> /*on_shutdown*/,
      const EndpointConfig& /*config*/, std::unique_ptr<MemoryAllocatorFactory> /*memory*/) override {
    return absl::UnimplementedError("");
  }
  ConnectionHandle Connect(OnConnectCallback /*on_connect*/, const ResolvedAddress& /*address*/,
                           const EndpointConfig& /*config*/, MemoryAllocator /*memory*/, Duration /*limit*/) override {
    return {};
  }
  bool CancelConnect(ConnectionHandle /*handle*/) override { return true; }
  bool IsWorkerThread() override { return false; }
  std::unique_ptr<DNSResolver> GetDNSResolver(const DNSResolver::ResolverOptions& /*options*/) override { return {}; }
  void Run(Closure* /*work*/) override {}
  void Run(absl::AnyInvocable<void()> /*work*/) override {}
  TaskHandle RunAfter(Duration /*delay*/, Closure* /*work*/) override { return {}; }
  TaskHandle RunAfter(Duration /*delay*/, absl::AnyInvocable<void()> /*work*/) override { return {}; }
  bool Cancel(TaskHandle /*handle*/) override { return true; }
};

}  // namespace

[[gnu::weak]] std::unique_ptr<EventEngine> DefaultEventEngineFactory() { return std::make_unique<IdleEngine>(); }

}  // namespace grpc_event_engine::experimental

#endif
