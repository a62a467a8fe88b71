#pragma once

// How two revisions of an app differ, without Secret data and env values. Pure.

#include "api/apps/app.h"

namespace podloop::ctl {

struct ObjectChange {
  enum class Kind { kAdded, kChanged, kRemoved };
  Kind kind = Kind::kChanged;
  std::string title;                 // "Deployment shop/web"
  std::vector<std::string> lines{};  // Each after "+ ", "- ", "~ " or, within a text, two spaces.
};

// `before` is null for an app that has no revision.
std::vector<ObjectChange> CompareObjects(const AppSpec* before, const AppSpec& after);
// What a release would do to each workload and claim, a sentence each.
std::vector<std::string> EffectsOf(const AppSpec* before, const AppSpec& after);

}  // namespace podloop::ctl
