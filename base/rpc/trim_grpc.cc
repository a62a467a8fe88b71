// Leaves out of a statically linked gRPC what a connection over a given socket never uses. gRPC has no switches for
// that. But the linker takes an object from an archive only for a symbol that is still undefined, so defining the
// functions that register those parts keeps their code out of the program, and so out of memory.

#ifdef PODLOOP_TRIM_GRPC

// gRPC sizes its thread pools and tables by the number of cores, but one loop makes every call.
extern "C" unsigned gpr_cpu_num_cores() { return 1; }
extern "C" unsigned gpr_cpu_current_cpu() { return 0; }

// The rest are weak: gRPC's own wins where its object is needed for something else.
[[gnu::weak]] void grpc_client_channel_global_init_backup_polling() {}
[[gnu::weak]] void grpc_resolver_dns_ares_init() {}
[[gnu::weak]] void grpc_resolver_dns_ares_shutdown() {}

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

#endif
