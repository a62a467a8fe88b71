#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "base/time.h"

namespace podloop {

// When it is full, the entry closest to its end makes room.
template <class Key, class Value>
class ExpiringCache {
 public:
  explicit ExpiringCache(size_t capacity) : capacity_(capacity) {}

  std::optional<Value> Find(const Key& key, TimePoint now) const {
    const auto found = entries_.find(key);
    if (found == entries_.end() || now >= found->second.end) return std::nullopt;
    return found->second.value;
  }

  void Put(Key key, Value value, TimePoint end) {
    entries_.insert_or_assign(std::move(key), Entry{std::move(value), end});
    if (entries_.size() <= capacity_) return;
    entries_.erase(std::ranges::min_element(entries_, {}, [](const auto& entry) { return entry.second.end; }));
  }

 private:
  struct Entry {
    Value value;
    TimePoint end;
  };
  size_t capacity_;
  std::map<Key, Entry> entries_;
};

}  // namespace podloop
