#pragma once

#include <cstddef>
#include <functional>
#include <string>

namespace podloop {

// A page that is made as it is sent, so that it costs the same memory at any length. Each call appends a small part
// to the text, and says whether there is more.
using Pieces = std::function<bool(std::string& text)>;

// Visits each row of each family in turn, since Prometheus wants a family's samples side by side.
// `append(family, row, text)` is called at least once for each family, so it must check `row` if there may be none.
template <class Append>
Pieces ByFamily(size_t families, size_t rows, Append append) {
  return [families, rows, append = std::move(append), family = size_t{0}, row = size_t{0}](std::string& text) mutable {
    append(family, row, text);
    if (++row >= rows) {
      row = 0;
      ++family;
    }
    return family < families;
  };
}

}  // namespace podloop
