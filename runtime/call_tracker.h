#pragma once

#include <list>
#include <map>

#include "api/event.h"
#include "base/loop/loop.h"
#include "base/metrics.h"
#include "runtime/operation.h"

namespace podloop {

struct CallInFlight {
  Operation operation;  // Name(operation) is CRI's name for it.
  PodPtr pod;           // Null for the node's own calls.
  std::string target;   // The id, the image, or the name of what is being created; empty if the call has none.
  TimePoint since;
};

// What the tracker is told of a call.
struct CallTerms {
  Operation operation;
  std::string target{};
  Seconds asked_wait{};                // As for TimeLimitOf.
  bool quiet = false;                  // It stays off the pod's timeline.
  std::string handler{};               // Of a new sandbox.
  std::vector<std::string> command{};  // Of an exec that goes on the timeline.
};

// Knows every runtime call that is under way and counts those that have ended. It must outlive them.
class CallTracker {
 public:
  // Lists a call for as long as it lives.
  class Call {
   public:
    Call(CallTracker& tracker, PodPtr pod, CallTerms terms);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { tracker_.in_flight_.erase(entry_); }

    Duration TimeLimit() const;
    Error TimeoutError() const;
    // Counts the call, and puts it on its pod's timeline. `error` is null if it has succeeded.
    void End(const Error* error);

   private:
    void Record(const Error* error, Duration took);

    CallTracker& tracker_;
    CallTerms terms_;
    std::list<CallInFlight>::iterator entry_;
  };

  CallTracker(Loop& loop, Recorder& recorder, Duration request_timeout)
      : loop_(loop), recorder_(recorder), request_timeout_(request_timeout) {}

  Loop& loop() const { return loop_; }
  // Oldest first. The event stream is not listed.
  const std::list<CallInFlight>& InFlight() const { return in_flight_; }
  void WriteMetrics(MetricsWriter& writer) const;

 private:
  struct Tally {
    Histogram durations;
    uint64_t errors = 0;
  };

  Loop& loop_;
  Recorder& recorder_;
  Duration request_timeout_;
  std::list<CallInFlight> in_flight_;
  std::map<Operation, Tally> by_operation_;
  std::map<std::string, Tally> sandboxes_by_handler_;
};

}  // namespace podloop
