#include "runtime/cgroups/slices.h"

#include <fmt/core.h>
#include <systemd/sd-bus.h>

#include <cerrno>
#include <chrono>
#include <functional>
#include <memory>

#include "base/systemd/library.h"

namespace podloop {
namespace {

constexpr const char* kManagerInterface = "org.freedesktop.systemd1.Manager";
constexpr std::chrono::seconds kLongestJob{25};

using BusMessage = std::unique_ptr<sd_bus_message, decltype(&sd_bus_message_unref)>;

// What became of `job`, if this message tells it.
const char* JobResultIn(sd_bus_message* message, std::string_view job) {
  if (LIBSYSTEMD(sd_bus_message_is_signal)(message, kManagerInterface, "JobRemoved") <= 0) return nullptr;
  uint32_t number = 0;
  const char* path = nullptr;
  const char* unit = nullptr;
  const char* result = nullptr;
  const int read = LIBSYSTEMD(sd_bus_message_read)(message, "uoss", &number, &path, &unit, &result);
  return read > 0 && path == job ? result : nullptr;
}

// On its direct line systemd sends every signal unasked, and those that came during the call have been queued.
Status AwaitJob(sd_bus* bus, sd_bus_message* reply, const std::string& what) {
  const char* job = nullptr;
  int result = LIBSYSTEMD(sd_bus_message_read)(reply, "o", &job);
  if (result == 0) result = -EBADMSG;
  const auto deadline = std::chrono::steady_clock::now() + kLongestJob;
  while (result >= 0) {
    sd_bus_message* raw = nullptr;
    result = LIBSYSTEMD(sd_bus_process)(bus, &raw);
    const BusMessage message(raw, LIBSYSTEMD(sd_bus_message_unref));
    if (const char* outcome = message ? JobResultIn(raw, job) : nullptr) {
      if (outcome == std::string_view("done")) return {};
      return Error{fmt::format("{}: the job's result is \"{}\"", what, outcome)};
    }
    const auto left = std::chrono::ceil<std::chrono::microseconds>(deadline - std::chrono::steady_clock::now()).count();
    if (left <= 0) return Error{what + ": the job does not end", Code::kTimeout};
    if (result == 0) result = LIBSYSTEMD(sd_bus_wait)(bus, static_cast<uint64_t>(left));
    if (result == -EINTR) result = 0;
  }
  return SystemError(what, -result);
}

// Calls a method of systemd's manager. `fill` appends the arguments, and returns a negative errno if it cannot.
Status CallSystemd(const char* method, const std::string& unit, const std::function<int(sd_bus_message*)>& fill,
                   bool await_job = false) {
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
                                                      "/org/freedesktop/systemd1", kManagerInterface, method);
  const BusMessage call(raw_call, LIBSYSTEMD(sd_bus_message_unref));
  if (result >= 0) result = fill(raw_call);
  if (result < 0) return SystemError(what, -result);

  sd_bus_error refusal{};
  const std::unique_ptr<sd_bus_error, decltype(&sd_bus_error_free)> release(&refusal, LIBSYSTEMD(sd_bus_error_free));
  sd_bus_message* raw_reply = nullptr;
  result = LIBSYSTEMD(sd_bus_call)(raw_bus, raw_call, /*usec=*/0, &refusal, &raw_reply);
  const BusMessage reply(raw_reply, LIBSYSTEMD(sd_bus_message_unref));
  if (result >= 0) return await_job ? AwaitJob(raw_bus, raw_reply, what) : Status();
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
  for (const char* name : {"CPUAccounting", "IOAccounting", "MemoryAccounting", "TasksAccounting"}) {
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
  const auto fill = [&](sd_bus_message* call) {
    int result = LIBSYSTEMD(sd_bus_message_append)(call, "ss", name.c_str(), "replace");
    if (result >= 0) result = AppendProperties(call, properties, /*starting=*/true);
    return result < 0 ? result : LIBSYSTEMD(sd_bus_message_append)(call, "a(sa(sv))", 0);
  };
  // The cgroup is there only once the job has run.
  Status started = CallSystemd("StartTransientUnit", name, fill, /*await_job=*/true);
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
