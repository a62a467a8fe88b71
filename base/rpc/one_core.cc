// gRPC sizes its thread pools and tables by the number of cores. One loop makes every call, so the linker points
// gRPC's questions about cores here. That is possible only when gRPC is linked statically.

#ifdef PODLOOP_WRAP_GRPC
// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" unsigned __wrap_gpr_cpu_num_cores() { return 1; }
extern "C" unsigned __wrap_gpr_cpu_current_cpu() { return 0; }
// NOLINTEND(bugprone-reserved-identifier)
#endif
