#pragma once

#include "agent/debug/routes.h"

namespace podloop::debug {

// Wakes a watcher when a pod or an app may have changed, at a pace that a busy node can bear.
class Changes {
 public:
  explicit Changes(const Request& request)
      : loop_(request.parts.loop),
        watchers_(request.pod_watchers),
        changed_(loop_),
        statuses_(request.parts.statuses.OnChange([this](const PodUid&) { Note(); })),
        events_(request.parts.recorder.Subscribe([this](const Pod*, const Event&) { Note(); })) {
    ++watchers_;
    if (request.parts.apps != nullptr)
      apps_.emplace(request.parts.apps->OnChange([this](const std::string&) { Note(); }));
  }
  ~Changes() { --watchers_; }

  // Releases and files change without a word, so it looks each second in any case.
  Task<> Next(Duration pause) {
    co_await Sleep(loop_, pause * (1 + watchers_ / kWatchersAtFullPace));
    if (!pending_) co_await changed_.WaitFor(1s);
    pending_ = false;
  }

 private:
  // More of them share the same time, so that a crowd cannot fill the loop.
  static constexpr int kWatchersAtFullPace = 8;

  void Note() {
    pending_ = true;
    changed_.Notify();
  }

  Loop& loop_;
  int& watchers_;
  bool pending_ = false;
  Condition changed_;
  Subscription statuses_;
  Subscription events_;
  std::optional<Subscription> apps_;
};

}  // namespace podloop::debug
