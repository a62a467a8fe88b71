#pragma once

// A few files of zeros that hold room on the state disk for when something else has filled it. All of this blocks.

#include "base/loop/checkpoints.h"

namespace podloop {

// CheckpointFolder(root), except that a write which finds the disk full goes into one of the files of the reserve.
std::shared_ptr<CheckpointDisk> CheckpointFolderWithReserve(const std::string& root);

// If the disk is full, gives half of the reserve back to it, so that another program can finish a clean-up.
void SpendReserveIfFull(const std::string& root);

}  // namespace podloop
