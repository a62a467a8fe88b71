#pragma once

// An app as the user gives it: folders, files and standard input.

#include <cstdio>

#include "api/apps/read_app.h"

namespace podloop::ctl {

struct AppInput {
  std::vector<AppFile> files;             // Under the paths by which the user knows them.
  std::vector<std::string> stored_paths;  // For each file, its place in the app's folder.
};

// Stops just beyond `limit`. Unlike ReadFile it waits for a pipe's writer.
Result<std::string> ReadStream(std::FILE* stream, size_t limit);
// "-" is `in`. A source with nothing in it is an error, since that is what a failed command leaves in a pipe.
Result<AppInput> ReadAppInput(const std::vector<std::string>& sources, std::FILE* in = stdin);
// With the errors first. An app of which nothing has an effect is an error too.
AppReading CheckApp(std::string_view name, const std::vector<AppFile>& files);

}  // namespace podloop::ctl
