#pragma once

#include <list>

#include "agent/releases/parts.h"

namespace podloop {

// The edits that lack nothing but the node's room. They are judged together, and those that need each other's room
// reach the loop together.
class RoomQueue {
 public:
  // An edit's place in the queue. Once it is granted, its room is promised for as long as the ticket lasts.
  class Ticket {
   public:
    // `on_answer` is called at the grant and at each refusal. It must not destroy a ticket.
    Ticket(RoomQueue& queue, PodEdit edit, std::function<void()> on_answer);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    bool IsGranted() const { return stage_ != Stage::kWaiting; }
    const std::optional<Cause>& refusal() const { return refusal_; }
    // Calls `hand_over`: at once, or along with those of the edits that make room for this one.
    Task<> Redeem(std::function<void()> hand_over);

   private:
    friend class RoomQueue;
    enum class Stage { kWaiting, kGranted, kPoised, kRedeemed };

    RoomQueue& queue_;
    PodEdit edit_;
    std::function<void()> on_answer_;
    std::function<void()> hand_over_;
    Stage stage_ = Stage::kWaiting;
    bool needs_others_ = false;
    std::optional<Cause> refusal_;
    std::list<Ticket*>::iterator place_;
  };

  // `returning` gives the revisions that ran before the agent started and that the loop has not been given yet.
  RoomQueue(ReleaseParts& parts, std::function<std::vector<PodPtr>()> returning);

 private:
  void JudgeSoon();
  void Judge();
  void NoteArrival();
  void HandOverPoised();

  ReleaseParts& parts_;
  std::function<std::vector<PodPtr>()> returning_;
  std::list<Ticket*> tickets_;  // Oldest first.
  size_t on_their_way_ = 0;     // The tickets that are kGranted.
  Condition redeemed_;
  Timer judge_;
  Timer hand_over_;
};

}  // namespace podloop
