#include "base/loop/frame_cache.h"

#include <algorithm>
#include <span>
#include <vector>

#include "test/support/catch.h"

namespace podloop {

TEST_CASE("frames in use never overlap, whatever the cache has kept or dropped") {
  std::vector<std::span<char>> frames;
  for (int round = 0; round < 3; ++round) {
    // Together these are more than the cache keeps, and the last are larger than any that it keeps.
    for (size_t size = 16; size < 2200; size += 3) {
      frames.emplace_back(static_cast<char*>(CachedFrame::operator new(size)), size);
      std::ranges::fill(frames.back(), static_cast<char>(size));
    }
    const auto is_intact = [](std::span<char> frame) {
      return std::ranges::all_of(frame, [&](char byte) { return byte == static_cast<char>(frame.size()); });
    };
    CHECK(std::ranges::all_of(frames, is_intact));
    for (const std::span<char> frame : frames) CachedFrame::operator delete(frame.data(), frame.size());
    frames.clear();
  }
}

}  // namespace podloop
