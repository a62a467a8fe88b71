#pragma once

#include <set>

#include "api/event.h"
#include "base/loop/async.h"
#include "base/metrics.h"
#include "runtime/images/used_images.h"
#include "runtime/runtime.h"

namespace podloop {

struct DiskSpace {
  uint64_t capacity = 0;
  uint64_t available = 0;
};
// Blocks.
Result<DiskSpace> MeasureDisk(const std::string& path);

// Removes unused images, least recently used first, when the image filesystem is too full or they are too old.
// It never removes a container's image, a pinned one, the sandbox image or one that `spared` names.
// With `used`, which a lone machine has, it also spares what was imported and has not been used yet.
class ImageGc {
 public:
  // Names, as manifests spell them, and ids. Nothing while they are not all known: then no image is removed.
  using Spared = std::function<std::optional<std::vector<std::string>>()>;
  using Measure = std::function<Result<DiskSpace>(const std::string& path)>;

  ImageGc(Loop& loop, Runtime& runtime, ImageSettings settings, Recorder& recorder, Spared spared,
          UsedImages* used = nullptr, Measure measure = MeasureDisk);

  // For disk pressure: removes every image that may go, unless collection is off.
  Task<> ReclaimAll();
  void WriteMetrics(MetricsWriter& writer) const;
  // Hears all that the runtime has, at each check and after removals. What came after `asked_at` may be missing.
  [[nodiscard]] Subscription OnListed(
      std::function<void(const std::vector<cri::Image>&, TimePoint asked_at)> listener) {
    return listed_.Subscribe(std::move(listener));
  }

 private:
  struct Usage {
    TimePoint first_seen;
    TimePoint last_used;  // Or first seen.
  };

  Task<> Run();
  Task<Status> CheckOnce();
  Task<Result<uint64_t>> BytesOverLimit();
  Task<Result<uint64_t>> Collect(uint64_t wanted_bytes);
  Task<Result<std::vector<cri::Image>>> List();
  Task<Result<std::vector<cri::Image>>> FindUnused(bool may_remove);
  Task<Result<std::set<std::string>>> NamesInUse(std::vector<cri::Image> images);
  Task<Result<std::set<std::string>>> NamesOfSandboxImage();
  bool IsSpared(const cri::Image& image) const;
  void Report(const Status& status);

  Loop& loop_;
  Runtime& runtime_;
  ImageSettings settings_;
  Recorder& recorder_;
  Spared spared_;
  UsedImages* used_;
  Measure measure_;
  std::map<std::string, Usage> usage_;  // By image id.
  Semaphore turn_;
  std::optional<TimePoint> comes_of_age_;  // The first of the images that would have gone but for their youth.
  size_t unused_imports_ = 0;
  std::string last_problem_;
  uint64_t removed_for_space_ = 0;
  uint64_t removed_for_age_ = 0;
  Broadcast<const std::vector<cri::Image>&, TimePoint> listed_;
  TaskGroup tasks_;
};

}  // namespace podloop
