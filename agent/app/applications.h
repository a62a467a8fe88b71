#pragma once

#include "agent/apps/apps.h"
#include "agent/apps/claims/claim_folders.h"
#include "agent/apps/folder/app_folder.h"

namespace podloop {

// Apps on a lone machine: folder -> apps -> the loop. Declare it before the core, whose tasks run inside it.
class Applications {
 public:
  Applications(UvLoop& loop, const Settings& settings, Checkpoints& checkpoints)
      : claims_(loop, settings.paths), apps_(loop, checkpoints), folder_(loop, settings.sources, checkpoints, apps_) {}

  ClaimStore& claims() { return claims_; }
  Apps& apps() { return apps_; }
  const Apps& apps() const { return apps_; }
  AppFolder& folder() { return folder_; }

 private:
  ClaimFolders claims_;
  Apps apps_;
  AppFolder folder_;
};

}  // namespace podloop
