#pragma once

// Replaces or removes an app's manifests in one step, which outlasts a power cut. Its other files stay. Both block.
// Both refuse, with advice, a folder that is a link, a mount point or a git checkout, or that holds a misnamed
// manifest.

#include "api/apps/read_app.h"

namespace podloop {

// The paths are relative, and such as ReadAppFiles reads. Only the caller's user can read the result.
Status WriteAppFolder(const std::string& apps_dir, const std::string& name, std::span<const AppFile> files);
// kNotFound if there is no such folder, or it holds only other files.
Status RemoveAppFolder(const std::string& apps_dir, const std::string& name);

}  // namespace podloop
