#include "agent/server/process_metrics.h"

#include <sys/resource.h>
#include <unistd.h>

#include <ctime>

#include "base/files.h"
#include "base/proc.h"
#include "base/text.h"
#include "base/version.h"

namespace podloop {
namespace {

double ClockSeconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return ToSeconds(Seconds(now.tv_sec) + Duration(now.tv_nsec));
}

// Fields are numbered as in proc(5). 0 if it cannot be read.
int64_t OwnStatField(size_t number) {
  const std::string stat = ReadTrimmed("/proc/self/stat");
  // The second, the name, may hold spaces.
  const std::vector<std::string_view> fields = Words(std::string_view(stat).substr(stat.rfind(')') + 1));
  return number - 3 < fields.size() ? ParseNumber<int64_t>(fields[number - 3]).value_or(0) : 0;
}

}  // namespace

WallTime ProcessStart() {
  // Worked out once, since alerts read a change as a restart.
  static const std::chrono::duration<double> since_1970(ClockSeconds(CLOCK_REALTIME) - ClockSeconds(CLOCK_BOOTTIME) +
                                                        static_cast<double>(OwnStatField(22)) /
                                                            static_cast<double>(sysconf(_SC_CLK_TCK)));
  return WallTime(std::chrono::duration_cast<Duration>(since_1970));
}

void WriteProcessStart(MetricsWriter& metrics) {
  metrics.Gauge("process_start_time_seconds", "When the agent started, in seconds since 1970.")
      .Add(ToSeconds(ProcessStart().time_since_epoch()));
}

void WriteProcessMetrics(MetricsWriter& metrics) {
  metrics.Counter("process_cpu_seconds_total", "The agent's user and system CPU time.")
      .Add(ClockSeconds(CLOCK_PROCESS_CPUTIME_ID));
  WriteProcessStart(metrics);
  metrics.Gauge("process_virtual_memory_bytes", "The agent's virtual memory.").Add(OwnStatField(23));
  metrics.Gauge("process_resident_memory_bytes", "The agent's resident memory.")
      .Add(OwnStatField(24) * sysconf(_SC_PAGESIZE));
  if (const auto descriptors = ListFolder("/proc/self/fd")) {
    metrics.Gauge("process_open_fds", "The agent's open descriptors.").Add(descriptors->size());
  }
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    metrics.Gauge("process_max_fds", "The agent's limit on open descriptors.").Add(limit.rlim_cur);
  }
  metrics.Gauge("kubernetes_build_info", "Always 1, with the version in its labels.")
      .Add(1, {{"git_version", KubernetesVersion()}, {"major", "1"}, {"minor", std::to_string(KubernetesMinor())}});
}

}  // namespace podloop
