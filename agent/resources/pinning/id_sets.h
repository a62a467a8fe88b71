#pragma once

#include <algorithm>
#include <iterator>

#include "agent/resources/id_list.h"

namespace podloop::pinning {

inline IdSet Common(const IdSet& one, const IdSet& other) {
  IdSet common;
  std::ranges::set_intersection(one, other, std::inserter(common, common.end()));
  return common;
}

inline IdSet Without(const IdSet& all, const IdSet& some) {
  IdSet rest;
  std::ranges::set_difference(all, some, std::inserter(rest, rest.end()));
  return rest;
}

inline bool Overlap(const IdSet& few, const IdSet& many) {
  return std::ranges::any_of(few, [&](int id) { return many.contains(id); });
}

inline void AddAll(IdSet& to, const IdSet& more) { to.insert(more.begin(), more.end()); }

}  // namespace podloop::pinning
