#include "agent/app/event_log.h"

#include "base/log.h"

namespace podloop {

void LogEvent(const Pod* pod, const Event& event) {
  using enum Event::Kind;
  // A probe that goes on failing would fill the log; its change of verdict is there instead.
  const bool repetitive = event.reason == "Unhealthy" || event.reason == "ProbeWarning";
  const log::Level level = repetitive                                      ? log::Level::kDebug
                           : event.kind == kWarning                        ? log::Level::kWarn
                           : event.kind == kNormal || event.kind == kProbe ? log::Level::kInfo
                                                                           : log::Level::kDebug;
  if (level < log::CurrentLevel()) return;
  std::string subject = pod != nullptr ? "pod " + pod->FullName() : event.app.empty() ? "node" : "app " + event.app;
  if (!event.container.empty()) subject += " container " + event.container;
  log::Write(level, "{}: {}: {}", fmt::make_format_args(subject, event.reason, event.message));
}

}  // namespace podloop
