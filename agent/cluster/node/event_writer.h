#pragma once

#include <deque>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "agent/cluster/client/api_server.h"
#include "api/event.h"

namespace podloop {

// Sends Normal and Warning events to the cluster, with the kubelet's thrift: repeats raise a count, similar events
// fold into one, and each object has a small budget. Recording never waits, and what does not fit is dropped.
class EventWriter {
 public:
  static constexpr size_t kMaxQueued = 1000;
  static constexpr size_t kMaxRemembered = 1024;

  EventWriter(ApiServer& api, std::string node_name, Recorder& recorder);

  size_t queued() const { return queue_.size(); }
  uint64_t dropped() const { return dropped_; }

 private:
  // Forgets what was used longest ago. Keys are fingerprints.
  template <class Value>
  class Recent {
   public:
    Value& operator[](uint64_t key);

   private:
    std::list<std::pair<uint64_t, Value>> order_;
    std::map<uint64_t, typename decltype(order_)::iterator> places_;
  };
  struct Budget {
    RateLimit limit{5min, 25};
  };
  struct Similar {
    std::vector<uint64_t> messages;
    TimePoint last_at;
  };
  // One Event object.
  struct Series {
    WallTime first_at;  // Also gives it its name.
    int count = 0;
    bool sent = false;
  };
  struct Queued {
    std::string ns;
    std::string name;
    std::string body;
    bool exists;
  };

  void Record(const Pod* pod, const Event& event);
  WallTime DistinctTime(WallTime now);
  bool IsOneOfMany(uint64_t kind, std::string_view message);
  json::object Involved(const Pod* pod, const std::string& container) const;
  Task<> WriteForever();
  Task<Status> Write(Queued event);

  ApiServer& api_;
  std::string node_name_;
  Recent<Budget> budgets_;
  Recent<Similar> similar_;
  Recent<Series> series_;
  WallTime last_first_at_;
  std::deque<Queued> queue_;
  uint64_t dropped_ = 0;
  Condition queued_;
  Subscription events_;
  TaskGroup tasks_;
};

}  // namespace podloop
