#pragma once

// An app's files, read and checked as the API server would.

#include <span>

#include "api/apps/app.h"

namespace podloop {

struct AppFile {
  std::string path;  // Only for messages.
  std::string bytes;
};

struct AppReading {
  AppPtr app;  // Null if there is an error.
  // By file and line. Each kind or field that has no effect here has one warning, with what to do instead.
  std::vector<Problem> problems;
  std::vector<std::string> network_policies;  // As namespace/name. They are not enforced.
};

// Fails for what cannot be an app's name, and so a folder's.
Status CheckAppName(std::string_view name);
// Takes long for a large app, so call it off the loop.
AppReading ReadApp(std::string_view name, std::span<const AppFile> files);
// From AppSpec::objects, with the same hashes. It applies no rule that a later podloop may have added.
Result<AppPtr> LoadApp(std::string_view name, std::string_view objects);

}  // namespace podloop
