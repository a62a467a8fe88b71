#include "agent/releases/room_queue.h"

namespace podloop {
namespace {

constexpr Duration kRoomRecheck = 2s;
// A judgement goes through every ticket, so the more there are, the more arrivals share one.
constexpr Duration kGatherTimePerTicket = 100us;

}  // namespace

RoomQueue::Ticket::Ticket(RoomQueue& queue, PodEdit edit, std::function<void()> on_answer)
    : queue_(queue),
      edit_(std::move(edit)),
      on_answer_(std::move(on_answer)),
      place_(queue.tickets_.insert(queue.tickets_.end(), this)) {
  queue_.JudgeSoon();
}

RoomQueue::Ticket::~Ticket() {
  queue_.tickets_.erase(place_);
  if (stage_ == Stage::kGranted) queue_.NoteArrival();
  if (IsGranted()) queue_.JudgeSoon();
}

Task<> RoomQueue::Ticket::Redeem(std::function<void()> hand_over) {
  hand_over_ = std::move(hand_over);
  stage_ = needs_others_ ? Stage::kPoised : Stage::kRedeemed;
  queue_.NoteArrival();
  if (!needs_others_) hand_over_();
  while (stage_ == Stage::kPoised) co_await queue_.redeemed_.Wait();
}

RoomQueue::RoomQueue(ReleaseParts& parts, std::function<std::vector<PodPtr>()> returning)
    : parts_(parts),
      returning_(std::move(returning)),
      redeemed_(parts.loop),
      judge_(parts.loop, [this] { Judge(); }),
      hand_over_(parts.loop, [this] { HandOverPoised(); }) {}

void RoomQueue::JudgeSoon() {
  if (tickets_.empty()) return;
  judge_.StartNoLaterThan(parts_.loop.Now() + kGatherTimePerTicket * (std::ssize(tickets_) - 1));
}

void RoomQueue::Judge() {
  std::vector<PodEdit> settled;
  for (PodPtr& pod : returning_()) settled.push_back({.to = std::move(pod)});
  std::vector<Ticket*> waiting;
  std::vector<PodEdit> edits;
  for (Ticket* ticket : tickets_) {
    (ticket->IsGranted() ? settled : edits).push_back(ticket->edit_);
    if (!ticket->IsGranted()) waiting.push_back(ticket);
  }
  if (waiting.empty()) return;
  Refusals refusals = parts_.host.judge_edits(settled, edits);
  for (size_t at = 0; at < waiting.size(); ++at) {
    Ticket& ticket = *waiting[at];
    ticket.refusal_ = std::move(refusals[at]);
    if (ticket.refusal_) {
      judge_.StartNoLaterThan(parts_.loop.Now() + kRoomRecheck);
    } else {
      ticket.stage_ = Ticket::Stage::kGranted;
      ticket.needs_others_ = parts_.pods.WouldRefuse(*ticket.edit_.to).has_value();
      ++on_their_way_;
    }
    ticket.on_answer_();
  }
}

void RoomQueue::NoteArrival() {
  if (--on_their_way_ == 0) hand_over_.Start(0s);
}

// In one turn of the loop, so that no pod is refused, and none takes a port, between one edit and the next.
void RoomQueue::HandOverPoised() {
  if (on_their_way_ > 0) return;
  for (Ticket* ticket : tickets_) {
    if (ticket->stage_ != Ticket::Stage::kPoised) continue;
    ticket->stage_ = Ticket::Stage::kRedeemed;
    ticket->hand_over_();
  }
  redeemed_.Notify();
}

}  // namespace podloop
