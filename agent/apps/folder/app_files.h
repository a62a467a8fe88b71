#pragma once

#include "api/apps/read_app.h"

namespace podloop {

// The .yaml, .yml and .json files at any depth of `folder`, with paths relative to it and in their order. Hidden
// entries, editors' files and backups are skipped, and links are followed. A file of another name that seems to hold
// objects is an error, as is one that cannot be read and a folder beyond an app's limits. Finding no file is none.
// It blocks.
Result<std::vector<AppFile>> ReadAppFiles(const std::string& folder);

}  // namespace podloop
