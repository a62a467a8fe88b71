#pragma once

#include "api/apps/app_objects.h"

namespace podloop {

// Gives each claim or claim template that a cluster would bind to a PersistentVolume of the app that volume's name as
// its volumeName. The volumes that are left over become idle. Where a cluster's choice is open it is an error, since a
// later release could otherwise give a pod another's data.
void BindVolumes(AppObjects& objects);

}  // namespace podloop
