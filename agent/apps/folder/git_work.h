#pragma once

#include <string>

namespace podloop {

// If `folder` is the top of a git checkout whose files git is changing or has left half changed, says so; else empty.
// It blocks.
std::string UnfinishedGitWork(const std::string& folder);

}  // namespace podloop
