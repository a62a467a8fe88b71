#include "runtime/cgroups/slices.h"

#include <fmt/core.h>
#include <systemd/sd-bus.h>

#include <functional>
#include <memory>

#include "base/systemd/library.h"

namespace podloop {
namespace {

// Calls a method of systemd's manager. `fill` appends the arguments, and returns a negative errno if it cannot.
Status CallSystemd(const char* method, const std::string& unit, const std::function<int(sd_bus_message*)>& fill) {
  if (auto loaded = LoadLibsystemd(); !loaded) return loaded;
  const std::string what = fmt::format("systemd: {} {}", method, unit);
  sd_bus* raw_bus = nullptr;
  int result = LIBSYSTEMD(sd_bus_new)(&raw_bus);
  const std::unique_ptr<sd_bus, decltype(&sd_bus_flush_close_unref)> bus(raw_bus, LIBSYSTEMD(sd_bus_flush_close_unref));
  // Root's direct line, which systemctl uses too: small machines often run no D-Bus daemon.
  if (result >= 0) result = LIBSYSTEMD(sd_bus_set_address)(raw_bus, "unix:path=/run/systemd/private");
  if (result >= 0) result = LIBSYSTEMD(sd_bus_start)(raw_bus);
  if (result < 0) return SystemError("the cgroup driver is systemd, but systemd cannot be reached", -result);

  sd_bus_message* raw_call = nullptr;
  result = LIBSYSTEMD(sd_bus_message_new_method_call)(raw_bus, &raw_call, "org.freedesktop.systemd1",
                                                      "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
                                                      method);
  const std::unique_ptr<sd_bus_message, decltype(&sd_bus_message_unref)> call(raw_call,
                                                                              LIBSYSTEMD(sd_bus_message_unref));
  if (result >= 0) result = fill(raw_call);
  if (result < 0) return SystemError(what, -result);

  sd_bus_error refusal{};
  const std::unique_ptr<sd_bus_error, decltype(&sd_bus_error_free)> release(&refusal, LIBSYSTEMD(sd_bus_error_free));
  result = LIBSYSTEMD(sd_bus_call)(raw_bus, raw_call, /*usec=*/0, &refusal, nullptr);
  if (result >= 0) return {};
  Error error = SystemError(what, -result);
  if (refusal.message != nullptr) error.message = what + ": " + refusal.message;
  if (LIBSYSTEMD(sd_bus_error_has_name)(&refusal, "org.freedesktop.systemd1.UnitExists") != 0)
    error.code = Code::kAlreadyExists;
  if (LIBSYSTEMD(sd_bus_error_has_name)(&refusal, "org.freedesktop.systemd1.NoSuchUnit") != 0)
    error.code = Code::kNotFound;
  return error;
}

int AppendProperties(sd_bus_message* call, const SliceProperties& properties, bool starting) {
  int result = LIBSYSTEMD(sd_bus_message_open_container)(call, 'a', "(sv)");
  for (const auto& [name, value] : properties) {
    if (result >= 0) result = LIBSYSTEMD(sd_bus_message_append)(call, "(sv)", name.c_str(), "t", value);
  }
  for (const char* name : {"CPUAccounting", "MemoryAccounting", "TasksAccounting"}) {
    if (result >= 0) result = LIBSYSTEMD(sd_bus_message_append)(call, "(sv)", name, "b", 1);
  }
  // With the default dependencies, systemd would stop the pods at shutdown before the agent can do so in order.
  if (result >= 0 && starting) result = LIBSYSTEMD(sd_bus_message_append)(call, "(sv)", "DefaultDependencies", "b", 0);
  return result < 0 ? result : LIBSYSTEMD(sd_bus_message_close_container)(call);
}

}  // namespace

SliceProperties ToSliceProperties(const CgroupLimits& limits, bool cgroup_v2) {
  SliceProperties properties;
  properties.emplace_back(cgroup_v2 ? "CPUWeight" : "CPUShares",
                          cgroup_v2 ? CpuWeight(limits.cpu_shares) : limits.cpu_shares);
  if (limits.cpu_quota > 0) {
    // systemd keeps whole percents across a reload, and rounding down would leave the pod less than its containers.
    const int64_t percent = (limits.cpu_quota * 100 + limits.cpu_period - 1) / limits.cpu_period;
    properties.emplace_back("CPUQuotaPerSecUSec", percent * 10'000);
    properties.emplace_back("CPUQuotaPeriodUSec", limits.cpu_period);
  }
  if (limits.memory_bytes > 0) properties.emplace_back(cgroup_v2 ? "MemoryMax" : "MemoryLimit", limits.memory_bytes);
  if (limits.pids > 0) properties.emplace_back("TasksMax", limits.pids);
  return properties;
}

Status EnsureSlice(const std::string& name, const SliceProperties& properties) {
  Status started = CallSystemd("StartTransientUnit", name, [&](sd_bus_message* call) {
    int result = LIBSYSTEMD(sd_bus_message_append)(call, "ss", name.c_str(), "replace");
    if (result >= 0) result = AppendProperties(call, properties, /*starting=*/true);
    return result < 0 ? result : LIBSYSTEMD(sd_bus_message_append)(call, "a(sa(sv))", 0);
  });
  if (!started.Is(Code::kAlreadyExists)) return started;
  return CallSystemd("SetUnitProperties", name, [&](sd_bus_message* call) {
    const int result = LIBSYSTEMD(sd_bus_message_append)(call, "sb", name.c_str(), /*runtime=*/1);
    return result < 0 ? result : AppendProperties(call, properties, /*starting=*/false);
  });
}

Status StopSlice(const std::string& name) {
  const Status stopped = CallSystemd("StopUnit", name, [&](sd_bus_message* call) {
    return LIBSYSTEMD(sd_bus_message_append)(call, "ss", name.c_str(), "replace");
  });
  return stopped.Is(Code::kNotFound) ? Status() : stopped;
}

}  // namespace podloop
