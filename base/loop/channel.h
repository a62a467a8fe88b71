#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string_view>
#include <variant>
#include <vector>

#include "base/loop/loop.h"
#include "base/metrics.h"

namespace podloop {

struct ChannelStats {
  static constexpr double kLatencyBounds[] = {.0001, .00025, .0005, .001, .0025, .005, .01, .1, 1};

  std::string_view name;
  size_t depth = 0;
  uint64_t sent = 0;
  uint64_t coalesced = 0;
  uint64_t delivered = 0;
  Duration last_wait{};  // From Send to delivery.
  Duration longest_wait{};
  Histogram latency{kLatencyBounds};  // From Send until the handler has returned.
};

class Select;

// A queue that holds at most one value a key: a newer value replaces the waiting one and keeps its place. So it is
// bounded by the number of keys, a sender never blocks, and the last value of a key is never lost.
template <class Key, class Value = std::monostate>
class Channel {
 public:
  Channel(Loop& loop, std::string_view name) : loop_(loop), stats_{.name = name} {}

  void Send(Key key, Value value = {}) {
    ++stats_.sent;
    const auto [entry, added] = values_.insert_or_assign(std::move(key), std::move(value));
    if (added) {
      order_.push_back({entry, loop_.Now()});
    } else {
      ++stats_.coalesced;
    }
    stats_.depth = order_.size();
    if (wake_ != nullptr && !wake_->due()) wake_->StartFirst();
  }

 private:
  friend class Select;
  struct Waiting {
    typename std::map<Key, Value>::iterator entry;
    TimePoint since;
  };

  template <class Handle>
  void Deliver(const Handle& handle) {
    const Waiting first = order_.front();
    order_.pop_front();
    stats_.depth = order_.size();
    ++stats_.delivered;
    stats_.last_wait = loop_.Now() - first.since;
    stats_.longest_wait = std::max(stats_.longest_wait, stats_.last_wait);
    auto received = values_.extract(first.entry);
    handle(received.key(), std::move(received.mapped()));
    stats_.latency.Observe(loop_.Now() - first.since);
  }

  Loop& loop_;
  std::map<Key, Value> values_;
  std::deque<Waiting> order_;
  ChannelStats stats_;
  Timer* wake_ = nullptr;
};

// Serves channels in turn, one value each, so that a flood on one starves no other. The channels must outlive it.
class Select {
 public:
  explicit Select(Loop& loop) : round_(loop, [this] { ServeRound(); }) {}
  ~Select();

  // `handle` is called with the key and the value.
  template <class Key, class Value, class Handle>
  void On(Channel<Key, Value>& channel, Handle handle) {
    channel.wake_ = &round_;
    cases_.push_back(
        {&channel.stats_, &channel.wake_, [&channel, handle = std::move(handle)] { channel.Deliver(handle); }});
    round_.Start(0s);
  }

  std::vector<ChannelStats> Stats() const;

 private:
  struct Case {
    const ChannelStats* stats;
    Timer** wake;
    std::function<void()> serve;
  };
  void ServeRound();

  std::vector<Case> cases_;
  Timer round_;
};

}  // namespace podloop
