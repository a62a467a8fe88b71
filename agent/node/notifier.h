#pragma once

#include <string>
#include <string_view>

#include "base/loop/loop.h"

namespace podloop {

// Tells systemd how the agent is doing, and does nothing outside a Type=notify unit. The watchdog is fed from the
// loop, so it starves when the loop stops turning.
class SystemdNotifier {
 public:
  explicit SystemdNotifier(Loop& loop);

  void Ready() const { Send("READY=1"); }
  void Stopping() const { Send("STOPPING=1"); }
  // The line that `systemctl status` shows. Repeats are not sent.
  void SetStatus(std::string_view text);

 private:
  void Send(const std::string& state) const;
  void FeedWatchdog();

  bool enabled_ = false;
  std::string status_;
  Duration watchdog_period_{};
  Timer watchdog_;
};

}  // namespace podloop
