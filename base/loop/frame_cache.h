#pragma once

#include <cstddef>

namespace podloop {

// A base for a coroutine's promise, which makes its thread keep ended frames for the next of their size. One HTTP
// probe is two dozen frames, and a batch of probes overflows malloc's own cache of seven blocks a size.
struct CachedFrame {
  static void* operator new(size_t size);
  static void operator delete(void* frame, size_t size);
};

}  // namespace podloop
