#pragma once

#include "runtime/images/pull_records.h"
#include "runtime/runtime.h"

namespace podloop {

// Keeps a private image that is on the node from the pods whose credentials could not pull it.
class ImageGuard {
 public:
  // `settings` must outlive it. `disk` is the root folder.
  ImageGuard(Loop& loop, const ImageSettings& settings, std::shared_ptr<CheckpointDisk> disk);

  // Whether the pod may use `image`, which it calls `spelled`, without pulling it. It runs no credential provider, and
  // for an image that is open to all it waits for nothing.
  Task<bool> Admits(Runtime& runtime, References& references, PodPtr pod, std::string spelled, cri::Image image);
  // Must succeed before a pull with a login that is not the node's. The pull lasts as long as the result.
  Task<Result<std::unique_ptr<PullRecords::Pull>>> BeginPrivatePull(Runtime& runtime, std::string spelled);
  // Whether `image` stays open to a container that has run on `image_id`, whatever has become of its record or login.
  bool StaysOpenTo(const cri::Image& image, const std::string& image_id) const;

  PullRecords& records() { return records_; }

 private:
  std::vector<ImageName> NamesToJudge(const cri::Image& image, const std::string& spelled);
  Standing StandingNow(const cri::Image& image, const std::string& spelled, const ImageName& name);
  Access AccessTo(const cri::Image& image, const ImageName& name);
  Task<bool> IsImport(Runtime& runtime, std::string image_id, std::string spelled, ImageName name);
  Task<bool> HoldsSecret(References& references, PodPtr pod, cri::Image image, ImageName name);
  Task<bool> HoldsAccount(References& references, PodPtr pod, Access access);

  Loop& loop_;
  const ImageSettings& settings_;
  PullRecords records_;
};

}  // namespace podloop
