#include "agent/node/notifier.h"

#include <systemd/sd-daemon.h>

#include <cstdlib>

#include "base/log.h"
#include "base/systemd/library.h"
#include "base/text.h"

namespace podloop {

SystemdNotifier::SystemdNotifier(Loop& loop) : watchdog_(loop, [this] { FeedWatchdog(); }) {
  if (std::getenv("NOTIFY_SOCKET") == nullptr) return;
  if (const Status loaded = LoadLibsystemd(); !loaded) {
    log::Error("systemd cannot be notified: {}", loaded.error().message);
    return;
  }
  enabled_ = true;
  uint64_t microseconds = 0;
  if (LIBSYSTEMD(sd_watchdog_enabled)(0, &microseconds) <= 0) return;
  watchdog_period_ = std::chrono::microseconds(microseconds) / 2;
  watchdog_.Start(0s);
}

void SystemdNotifier::SetStatus(std::string_view text) {
  if (text == status_) return;
  status_ = text;
  // A line break would start another assignment.
  Send("STATUS=" + Printable(text));
}

void SystemdNotifier::Send(const std::string& state) const {
  if (!enabled_) return;
  const int result = LIBSYSTEMD(sd_notify)(0, state.c_str());
  if (result < 0) log::Warn("{}", SystemError("notifying systemd", -result).message);
}

void SystemdNotifier::FeedWatchdog() {
  Send("WATCHDOG=1");
  watchdog_.Start(watchdog_period_);
}

}  // namespace podloop
