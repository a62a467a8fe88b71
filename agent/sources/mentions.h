#pragma once

// What a manifest that cannot be used as it stands seems to ask for. It goes by words alone, since the text may not
// parse, and errs on the side of too much.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace podloop {

struct Mentions {
  std::vector<uint64_t> marks;  // Each from NameMark or UidMark.
  std::vector<std::string> images;
  bool nameless = true;  // It may hold an object whose name could not be found.
};

// `kind` is Pod, ConfigMap or Secret.
uint64_t NameMark(std::string_view kind, std::string_view name);
uint64_t UidMark(std::string_view uid);

// Takes long for a large file.
Mentions FindMentions(std::string_view bytes);

}  // namespace podloop
