#include "runtime/groups/shim_groups.h"

#include <algorithm>

#include "base/log.h"
#include "runtime/groups/group_marks.h"

namespace podloop {
namespace {

// containerd itself gives up on a shim after 2 s, and then answers without it.
constexpr Duration kShimPatience = 1500ms;
constexpr Duration kLongestSurvey = 5s;
constexpr Duration kSurveyTrusted = 3s;
constexpr Duration kPatienceWithNeighbour = 10s;
constexpr Duration kStartOverdue = 5s;
constexpr size_t kMostGroupsTried = 3;
constexpr Duration kSilenceRemembered = 30s;
// As long as the runtime may go on with a call whose answer was lost.
constexpr Duration kLostCallRemembered = 5min;

}  // namespace

Task<ShimReply> AskShim(Loop& loop, Runtime& runtime, SandboxId sandbox) {
  const auto status =
      co_await WithTimeout(loop, kShimPatience, runtime.SandboxStatus(std::move(sandbox), /*verbose=*/true));
  if (!status) co_return ShimReply::kSilent;
  const Result<cri::SandboxStatus>& reply = *status;
  if (reply && ShimHasAnswered(*reply)) co_return ShimReply::kAnswers;
  co_return ShimReply::kGone;
}

class HeldSeat {
 public:
  HeldSeat(ShimGroups& groups, Seat seat, GroupMember::State state)
      : groups_(groups),
        since_(groups.loop_.Now()),
        seat_(seat),
        place_(groups.newcomers_.insert(groups.newcomers_.end(), GroupMember{std::move(seat), state})),
        overdue_(groups.loop_, [this] { NoteOverdue(); }) {
    if (state == GroupMember::State::kStarting) overdue_.Start(kStartOverdue);
  }
  HeldSeat(const HeldSeat&) = delete;
  HeldSeat& operator=(const HeldSeat&) = delete;
  ~HeldSeat() { Release(); }

  const Seat& seat() const { return seat_; }
  // What was known of its shim may no longer hold.
  bool IsStale() const { return !place_ || groups_.loop_.Now() - since_ > kPatienceWithNeighbour; }
  void Release() {
    if (!place_) return;
    groups_.newcomers_.erase(*place_);
    place_.reset();
    groups_.changed_.Notify();
  }

 private:
  void NoteOverdue() {
    if (!place_) return;
    (*place_)->overdue = true;
    groups_.changed_.Notify();
  }

  ShimGroups& groups_;
  TimePoint since_;
  Seat seat_;
  std::optional<std::list<GroupMember>::iterator> place_;
  Timer overdue_;
};

class ShimGroups::Departure {
 public:
  Departure(std::list<SandboxId>& leaving, SandboxId id)
      : leaving_(leaving), place_(leaving.insert(leaving.end(), std::move(id))) {}
  Departure(const Departure&) = delete;
  Departure& operator=(const Departure&) = delete;
  ~Departure() { leaving_.erase(place_); }

 private:
  std::list<SandboxId>& leaving_;
  std::list<SandboxId>::iterator place_;
};

// A call to a shim, which lasts as long as some pod waits for it.
struct ShimGroups::Question {
  explicit Question(Loop& loop) : answered(loop) {}
  Outcome<ShimReply> reply;
  Condition answered;
  TaskGroup call;
};

Task<ShimGroups::Ticket> ShimGroups::AskForSeat(PodPtr pod) {
  if (!MayShareShim(*pod)) co_return nullptr;
  const bool shared = co_await AreShimsShared();
  if (!shared) co_return nullptr;
  co_return Ticket(this, [place = tickets_.insert(pod->ns)](ShimGroups* groups) { groups->tickets_.erase(place); });
}

Task<std::shared_ptr<HeldSeat>> ShimGroups::TakeSeat(PodPtr pod, Ticket ticket) {
  const Seat seat{.ns = pod->ns, .workload = WorkloadKeyOf(*pod), .group = ""};
  std::set<std::string> tried;
  while (tried.size() < kMostGroupsTried) {
    // The pod may have queued for long since it asked.
    if (!shares_ || loop_.Now() - surveyed_at_ > kSurveyTrusted) {
      const bool still_shared = co_await AreShimsShared();
      if (!still_shared) co_return nullptr;
    }
    std::set<std::string> avoided = AvoidedGroups();
    avoided.insert(tried.begin(), tried.end());
    const Placement placement = PlaceInGroup(seat, Members(), avoided, tickets_.count(seat.ns) - (ticket ? 1 : 0));
    if (placement.verb == Placement::Verb::kBusy) {
      co_await changed_.Wait();
      continue;
    }
    ticket.reset();
    if (placement.verb == Placement::Verb::kNewGroup) break;
    std::shared_ptr<HeldSeat> held = co_await TryGroup(seat, placement);
    if (held) co_return held;
    tried.insert(placement.group);
  }
  co_return SeatInNewGroup(seat);
}

Task<Result<SandboxId>> ShimGroups::RunSandbox(Runtime& calls, cri::SandboxConfig config,
                                               std::shared_ptr<HeldSeat> held) {
  if (!held) co_return co_await calls.RunSandbox(std::move(config));
  if (held->IsStale()) {
    held->Release();
    held = SeatInNewGroup(held->seat());
  }
  MarkSeat(held->seat(), config.annotations);
  Result<SandboxId> made = co_await calls.RunSandbox(std::move(config));
  if (made) ready_[*made] = held->seat();
  if (made.Is(Code::kTimeout) || made.Is(Code::kUnavailable))
    avoided_until_[held->seat().group] = loop_.Now() + kLostCallRemembered;
  held->Release();
  co_return made;
}

Task<Status> ShimGroups::StopSandbox(Runtime& calls, SandboxId id) {
  const Departure departure(leaving_, id);
  const TimePoint deadline = loop_.Now() + kPatienceWithNeighbour;
  while (KeepsShimForNewcomer(id) && loop_.Now() < deadline) co_await changed_.WaitUntil(deadline);
  const Status stopped = co_await calls.StopSandbox(id);
  if (stopped) ready_.erase(id);
  co_return stopped;
}

// A shim ends with its last sandbox, even if another is about to be made in it.
bool ShimGroups::KeepsShimForNewcomer(const SandboxId& id) const {
  const auto found = ready_.find(id);
  if (found == ready_.end() || !found->second) return false;
  const std::string& group = found->second->group;
  return Has(group, GroupMember::State::kStarting) && !Has(group, GroupMember::State::kReady);
}

Task<bool> ShimGroups::AreShimsShared() {
  const std::optional<bool> shared = co_await WithTimeout(loop_, kLongestSurvey, Survey());
  co_return shared.value_or(false);
}

Task<bool> ShimGroups::Survey() {
  const uint64_t too_old = surveys_begun_;
  const Semaphore::Permit turn = co_await survey_turn_.Acquire();
  if (last_survey_ <= too_old) {
    const uint64_t number = ++surveys_begun_;
    shares_ = co_await ReadRuntime();
    last_survey_ = number;
    surveyed_at_ = loop_.Now();
  }
  co_return shares_;
}

Task<bool> ShimGroups::ReadRuntime() {
  // Asked each time, since containerd can restart with other settings and nobody notice.
  const auto runtime_status = co_await runtime_.RuntimeStatus(/*verbose=*/true);
  if (!runtime_status) co_return false;
  if (!SharesShims(*runtime_status)) {
    ready_.clear();
    co_return false;
  }
  // One that is made while the list is on its way may be missing from it, and stays.
  std::set<SandboxId> gone;
  for (const auto& [id, seat] : ready_) gone.insert(id);
  const auto entries = co_await runtime_.ListSandboxes({});
  if (!entries) co_return false;
  for (const cri::SandboxEntry& entry : *entries) {
    if (!entry.ready || gone.erase(entry.id) > 0 || ready_.contains(entry.id)) continue;
    const auto status = co_await runtime_.SandboxStatus(entry.id, /*verbose=*/false);
    if (status.Is(Code::kNotFound)) continue;
    if (!status) co_return false;
    if (status->ready) ready_[entry.id] = SeatOf(*status);
  }
  for (const SandboxId& id : gone) ready_.erase(id);
  co_return true;
}

// Null if its shim does not come up, or does not answer.
Task<std::shared_ptr<HeldSeat>> ShimGroups::TryGroup(Seat seat, Placement placement) {
  using enum GroupMember::State;
  const std::string& group = placement.group;
  seat.group = group;
  if (placement.verb == Placement::Verb::kWait) {
    const HeldSeat waiting(*this, seat, kWaiting);
    const TimePoint deadline = loop_.Now() + kPatienceWithNeighbour;
    while (!Has(group, kReady) && Has(group, kStarting) && loop_.Now() < deadline)
      co_await changed_.WaitUntil(deadline);
    co_return Has(group, kReady) ? std::make_shared<HeldSeat>(*this, seat, kStarting) : nullptr;
  }
  auto held = std::make_shared<HeldSeat>(*this, seat, kStarting);
  const ShimReply reply = co_await AskTogether(placement.witness);
  if (reply == ShimReply::kSilent && avoided_until_.emplace(group, loop_.Now() + kSilenceRemembered).second)
    log::Warn("the shim of group {} does not answer, so new pods go to another", group);
  co_return reply == ShimReply::kAnswers ? held : nullptr;
}

// Pods share a call that is under way, but never an answer from before they came.
Task<ShimReply> ShimGroups::AskTogether(SandboxId witness) {
  std::erase_if(questions_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Question> question = questions_[witness].lock();
  if (!question || question->reply) {
    question = std::make_shared<Question>(loop_);
    questions_[witness] = question;
    question->call.Spawn(StoreOutcome(AskShim(loop_, runtime_, witness), question->reply, question->answered));
  }
  while (!question->reply) co_await question->answered.Wait();
  co_return *question->reply;
}

std::shared_ptr<HeldSeat> ShimGroups::SeatInNewGroup(Seat seat) {
  seat.group = NewGroupName(seat.ns, loop_.WallNow(), ++groups_made_);
  return std::make_shared<HeldSeat>(*this, std::move(seat), GroupMember::State::kStarting);
}

bool ShimGroups::Has(const std::string& group, GroupMember::State state) const {
  const auto is_newcomer = [&](const GroupMember& each) { return each.state == state && each.seat.group == group; };
  if (state != GroupMember::State::kReady) return std::ranges::any_of(newcomers_, is_newcomer);
  return std::ranges::any_of(ready_, [&](const auto& entry) {
    return entry.second && entry.second->group == group && std::ranges::count(leaving_, entry.first) == 0;
  });
}

std::vector<GroupMember> ShimGroups::Members() const {
  using enum GroupMember::State;
  std::vector<GroupMember> members(newcomers_.begin(), newcomers_.end());
  for (const auto& [id, seat] : ready_) {
    if (seat) members.push_back({*seat, std::ranges::count(leaving_, id) > 0 ? kLeaving : kReady, id});
  }
  return members;
}

std::set<std::string> ShimGroups::AvoidedGroups() {
  std::erase_if(avoided_until_, [this](const auto& entry) { return entry.second <= loop_.Now(); });
  std::set<std::string> groups;
  for (const auto& [group, until] : avoided_until_) groups.insert(group);
  return groups;
}

}  // namespace podloop
