#pragma once

#include "agent/releases/image_check.h"
#include "agent/releases/room_queue.h"

namespace podloop {

// Finds out whether a pod could start now, and keeps asking until it could. It pulls the images meanwhile.
class Gate {
 public:
  struct Hooks {
    std::function<Status()> check_uid;
    std::function<Task<Status>()> record_way_back;  // The last step before it asks for room.
    std::function<void()> on_change;                // When it opens, and when its obstacle changes.
  };

  Gate(ReleaseParts& parts, RoomQueue& room, PodEdit edit, Hooks hooks);
  ~Gate();

  const PodPtr& pod() const { return pod_; }
  bool IsOpen() const { return ticket_ && ticket_->IsGranted(); }
  // Nothing until the first check has found one.
  const std::optional<Cause>& obstacle() const { return obstacle_; }
  // The pod is known not to be able to start, as against not having been found able.
  bool IsBlocked() const;
  void CheckNow() { poked_.Notify(); }
  // Of an open gate, which is then of no further use.
  std::unique_ptr<RoomQueue::Ticket> TakeTicket() { return std::move(ticket_); }

 private:
  Task<> Run();
  // These two give the first obstacle, or nothing.
  Task<std::optional<Cause>> Check();
  std::optional<Cause> CheckAdmission() const;
  Task<Status> CheckLastingData();
  void OnAnswer();
  void Show(Cause obstacle);

  ReleaseParts& parts_;
  RoomQueue& room_;
  PodPtr replaced_;
  PodPtr pod_;
  Hooks hooks_;
  std::unique_ptr<RoomQueue::Ticket> ticket_;  // While all else is in place.
  std::optional<Cause> obstacle_;
  ImageCheck images_;
  Condition poked_;
  TaskGroup tasks_;
};

}  // namespace podloop
