#include "agent/app/event_log.h"

#include "base/log.h"

namespace podloop {
namespace {

log::Level LevelOf(const Event& event) {
  // A probe that goes on failing would fill the log; its change of verdict is there instead.
  if (event.reason == "Unhealthy" || event.reason == "ProbeWarning") return log::Level::kDebug;
  if (event.kind == Event::Kind::kWarning) return log::Level::kWarn;
  return event.kind == Event::Kind::kNormal || event.kind == Event::Kind::kProbe ? log::Level::kInfo
                                                                                 : log::Level::kDebug;
}

std::string SubjectOf(const Pod* pod, const Event& event) {
  if (pod != nullptr) return "pod " + pod->FullName();
  return event.app.empty() ? "node" : "app " + event.app;
}

}  // namespace

void LogEvent(const Pod* pod, const Event& event) {
  const log::Level level = LevelOf(event);
  if (level < log::CurrentLevel()) return;
  std::string subject = SubjectOf(pod, event);
  if (!event.container.empty()) subject += " container " + event.container;
  log::Write(level, "{}: {}: {}", fmt::make_format_args(subject, event.reason, event.message));
}

}  // namespace podloop
