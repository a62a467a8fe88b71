#pragma once

#include <string>

#include "agent/stats/pieces.h"

namespace podloop {

inline std::string WholePage(const Pieces& more) {
  std::string text;
  while (more(text)) continue;
  return text;
}

}  // namespace podloop
