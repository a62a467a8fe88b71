#include "base/loop/frame_cache.h"

#include <array>
#include <new>
#include <utility>

namespace podloop {
namespace {

constexpr size_t kFrameSizeStep = 16;
// A kept frame would hide a use after its end from the sanitizer.
constexpr size_t kLargestCachedFrame = __has_feature(address_sanitizer) ? 0 : 2048;
// About what a full batch of probes holds.
constexpr size_t kMostCachedBytes = 384 << 10;

class FrameCache {
 public:
  void* Take(size_t steps) {
    if (free_[steps] == nullptr) return ::operator new(steps * kFrameSizeStep);
    bytes_ -= steps * kFrameSizeStep;
    return std::exchange(free_[steps], free_[steps]->next);
  }

  void Keep(void* frame, size_t steps) {
    // Starting afresh drops the sizes that an earlier burst left behind.
    if (bytes_ >= kMostCachedBytes) Clear();
    bytes_ += steps * kFrameSizeStep;
    free_[steps] = new (frame) FreeFrame{free_[steps]};
  }

 private:
  struct FreeFrame {
    FreeFrame* next;
  };

  void Clear() {
    for (FreeFrame*& first : free_) {
      while (first != nullptr) ::operator delete(std::exchange(first, first->next));
    }
    bytes_ = 0;
  }

  std::array<FreeFrame*, kLargestCachedFrame / kFrameSizeStep + 1> free_{};
  size_t bytes_ = 0;
};

constinit thread_local FrameCache frame_cache;

size_t StepsOf(size_t size) { return (size + kFrameSizeStep - 1) / kFrameSizeStep; }

}  // namespace

void* CachedFrame::operator new(size_t size) {
  return size > kLargestCachedFrame ? ::operator new(size) : frame_cache.Take(StepsOf(size));
}

void CachedFrame::operator delete(void* frame, size_t size) {
  if (size > kLargestCachedFrame) return ::operator delete(frame);
  frame_cache.Keep(frame, StepsOf(size));
}

}  // namespace podloop
