#pragma once

#include <functional>
#include <map>

#include "agent/why/facts.h"
#include "base/loop/checkpoints.h"

namespace podloop::debug {

// An event with whom it happened to. Event::app is set for an app's own events and for those of its pods.
struct NodeEvent {
  std::string pod;  // namespace/name; empty for an app's or the node's own.
  TimelineEntry entry;
};

// The events that outlast the agent, in a ring of checkpoints. Only the newest of them is in memory.
class EventJournal {
 public:
  static constexpr CheckpointKind kKind{"events", 1};
  static constexpr uint64_t kSegments = 32;
  static constexpr size_t kSegmentBytes = 16 << 10;  // With so much at a write, the next segment is begun.
  static constexpr size_t kMostSegmentBytes = 32 << 10;
  static constexpr Duration kNewsDelay = 1s;
  static constexpr Duration kRepeatDelay = 10min;
  // After a burst of so many writes, there is one in each period.
  static constexpr int kWriteBurst = 30;
  static constexpr Duration kWritePeriod = 1min;

  // Reads the checkpoints, so it is for start-up.
  EventJournal(Loop& loop, Checkpoints& checkpoints);

  // Leaves out the runtime's calls, plans and probes' verdicts.
  void Add(const Pod* pod, const Event& event);
  // Hands what waits to the checkpoints at once.
  void Save();
  // Those that last happened at `since` or later and that `wanted` accepts, in no order.
  Task<std::vector<NodeEvent>> Read(WallTime since, std::function<bool(const NodeEvent&)> wanted);

 private:
  struct Entry {
    uint64_t key = 0;  // What its repeats have too. 0 for one of an earlier agent, which takes none.
    WallTime at;
    WallTime first_at;
    uint32_t count = 1;
    std::string text;  // Kind, pod, app, reason, container and message, a line each.
  };
  static json::value Encode(const Entry& entry);
  static Entry Decode(JsonView stored);
  static NodeEvent Unpack(const Entry& entry);
  void Append(Entry entry);
  void WriteWithin(Duration delay);
  TimePoint NextWriteAllowed() const { return writes_paid_until_ - (kWriteBurst - 1) * kWritePeriod; }

  Loop& loop_;
  Checkpoints& checkpoints_;
  uint64_t sequence_ = 0;  // Of the open segment.
  std::vector<Entry> open_;
  size_t open_bytes_ = 0;
  uint32_t dropped_ = 0;
  bool unsaved_ = false;
  std::map<uint64_t, WallTime> sealed_;  // By sequence: the time of its latest event.
  std::vector<uint64_t> sealed_keys_;    // Of the last sealed segment, sorted.
  TimePoint sealed_at_;
  TimePoint writes_paid_until_;
  Semaphore reader_;
  Timer write_;
};

}  // namespace podloop::debug
