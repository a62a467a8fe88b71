#pragma once

#include <set>

#include "agent/releases/parts.h"

namespace podloop {

// Finds out whether a pod that started now would have an image, and pulls it if not.
class ImageCheck {
 public:
  // `show` is told of a pull that takes a while.
  ImageCheck(Loop& loop, const ReleaseHost& host, std::function<void(Cause)> show)
      : loop_(loop), host_(host), show_(std::move(show)) {}

  Task<Status> Check(PodPtr pod, ImageUse use);

 private:
  Task<bool> MayUse(PodPtr pod, ImageUse use);
  Task<> AwaitImport(PodPtr pod, ImageUse use);

  Loop& loop_;
  const ReleaseHost& host_;
  std::function<void(Cause)> show_;
  std::set<std::string> pulled_;
};

}  // namespace podloop
