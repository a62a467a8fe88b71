#pragma once

// Gets the filesystem on a block device ready to be mounted.

#include "runtime/mounters/mount_jobs.h"
#include "runtime/mounters/mount_tools.h"

namespace podloop {

// The type to mount with, given what `blkid -p -o export` did; empty if it found no signature. Pure.
Result<std::string> JudgeProbe(const CommandExit& probe, const std::string& wanted_type);

// Checks the filesystem that is there, or makes one if every byte of the device is zero. Returns the type to mount
// with. With `read_only` nothing is written.
Task<Result<std::string>> PrepareFilesystem(Loop& loop, MountTools& tools, LocalVolume volume, bool read_only,
                                            JobProgress& progress);

}  // namespace podloop
