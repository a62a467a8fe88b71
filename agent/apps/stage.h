#pragma once

#include "agent/apps/app_records.h"
#include "agent/apps/parts.h"
#include "agent/releases/runtime_clock.h"

namespace podloop::apps {

// What all apps share.
struct Stage {
  AppParts parts;
  AppRecords& records;
  // kInvalid if another app has something that this revision declares.
  std::function<Status(const std::string& app, const Blueprint&)> check_rivals;
  std::function<bool()> is_any_deleting;
  std::function<void()> on_pods;                          // An app wants other pods than before.
  std::function<void(const std::string& app)> on_change;  // Its report may have changed.
  RuntimeClock clock{parts.loop, parts.host};
};

}  // namespace podloop::apps
