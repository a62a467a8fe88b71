#pragma once

// How the kubelet holds a raw block volume for a pod: the device is bound on a file, and a loop device keeps that open,
// so that its number cannot pass to another disk. Each step can be repeated. All of this blocks.

#include <string>

#include "base/result.h"

namespace podloop {

// Makes `file` and its folders. A machine without loop devices gets only the bind.
Status HoldBlockDevice(const std::string& device, const std::string& file);
// Removes `file` too. No error if it is absent.
Status ReleaseBlockDevice(const std::string& file);

}  // namespace podloop
