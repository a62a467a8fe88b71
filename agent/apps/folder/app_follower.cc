#include "agent/apps/folder/app_follower.h"

#include <fmt/format.h>

#include "base/text.h"

namespace podloop {

AppFollower::AppFollower(const Parts& parts, AppsPlace place, std::string name, bool known, FilledFiles filled,
                         std::optional<uint64_t> incomplete)
    : parts_(parts),
      place_(std::move(place)),
      name_(std::move(name)),
      known_(known),
      filled_(std::move(filled)),
      rsync_(incomplete),
      settling_since_(parts.loop.Now()),
      listener_(parts.events, [this](const FileNotice& notice) { Hear(notice); }),
      stall_(parts.loop,
             [this] {
               stalled_ = true;
               PutError("its disk has not answered for " + FormatDuration(parts_.periods.patience));
               parts_.owner.Changed();
             }),
      woken_(parts.loop) {
  tasks_.Spawn(Run());
}

uint64_t AppFollower::ReadAtOnce() {
  at_once_ = true;
  return LookNow();
}

uint64_t AppFollower::LookNow() {
  LookBy(parts_.loop.Now());
  return ++requested_;
}

void AppFollower::Hear(const FileNotice& notice) {
  if ((notice.mask & IN_MODIFY) != 0) {
    if (unclosed_.size() < kMaxAppFiles) unclosed_[{notice.watch, notice.name}] = parts_.loop.Now();
  } else if ((notice.mask & IN_ATTRIB) == 0) {
    unclosed_.erase({notice.watch, notice.name});
  }
  if (listener_.HearsAllOf(notice.watch)) rsync_.Hear(notice);
  NoteChange();
  // A new sub-folder raises no events until a look has set its watch.
  LookBy(parts_.loop.Now() + parts_.periods.quiet / 4);
}

void AppFollower::NoteChange() {
  ++changes_;
  changed_at_ = parts_.loop.Now();
  up_to_date_ = false;
  if (!settling_since_) settling_since_ = changed_at_;
}

void AppFollower::LookBy(TimePoint time) {
  if (time >= look_at_) return;
  look_at_ = time;
  woken_.Notify();
}

Task<> AppFollower::Run() {
  // The owner has yet to take this one in.
  co_await woken_.WaitFor(0s);
  while (true) {
    while (look_at_ > parts_.loop.Now()) co_await woken_.WaitUntil(look_at_);
    const uint64_t requested = requested_;
    co_await LookOnce();
    served_ = requested;
    parts_.owner.Changed();
  }
}

AppLookRequest AppFollower::MakeRequest(bool at_once) {
  const TimePoint now = parts_.loop.Now();
  std::erase_if(unclosed_, [&](const auto& entry) { return now - entry.second > kLongestWritePause; });
  const bool rested = now >= changed_at_ + parts_.periods.quiet;
  return {.place = place_,
          .name = name_,
          .refusal = parts_.owner.Admit(name_),
          .known = known_,
          .at_once = at_once,
          .rested = rested && !up_to_date_ ? stamp_ : std::nullopt,
          .maybe_writing = !at_once && !unclosed_.empty(),
          // The cause of an error may have lain elsewhere, as a missing time zone does.
          .told = at_once && told_error_ ? std::nullopt : told_,
          .filled = filled_};
}

Task<> AppFollower::LookOnce() {
  const bool at_once = std::exchange(at_once_, false);
  const TimePoint began = parts_.loop.Now();
  const uint64_t changes = changes_;
  look_at_ = began + parts_.events.period();
  auto work = [request = MakeRequest(at_once), hooks = listener_.NewHooks()]() mutable {
    AppLook look = LookAtApp(request, hooks);
    return std::pair(std::move(look), std::move(hooks));
  };
  stall_.Start(parts_.periods.patience);
  auto [look, hooks] = co_await Offload(parts_.loop, std::move(work));
  stall_.Stop();

  const TimePoint soon = parts_.loop.Now() + parts_.periods.quiet / 4;
  if (listener_.Adopt(std::move(hooks))) LookBy(soon);
  // A mount raises no event.
  if (look.awaits_mount) LookBy(began + parts_.periods.quiet);
  exists_ = look.exists;
  place_.mounts = look.mounts;
  const bool stalled = std::exchange(stalled_, false);
  if (std::exchange(stamp_, look.stamp) != look.stamp || stalled) NoteChange();
  if (up_to_date_ && !at_once) co_return;

  const bool rested = changes == changes_ && began >= changed_at_ + parts_.periods.quiet;
  if (at_once) {
    // The operator vouches for the files.
    rsync_.Reset();
  } else if (rested) {
    DoubtRsync(look);
  }
  if (look.kind == AppLook::Kind::kBusy) {
    NoteChange();
    busy_with_ = look.problem;
    Wait(at_once);
  } else if (look.kind == AppLook::Kind::kUnread || !(rested || at_once)) {
    Wait(false);
  } else if (look.kind == AppLook::Kind::kGone) {
    SettleGone(at_once);
  } else {
    co_await Settle(std::move(look));
  }
}

void AppFollower::DoubtRsync(AppLook& look) {
  if (!rsync_.HoldsBack(look)) return;
  look.kind = AppLook::Kind::kError;
  look.problem = fmt::format(
      "an rsync seems to have been broken off; run it again, or if the files are complete: podloopctl apply {1} -f "
      "{0}/{1}",
      place_.root, name_);
  look.filled.reset();
}

Task<> AppFollower::Settle(AppLook look) {
  const uint64_t changes = changes_;
  present_ = true;
  if (look.filled) filled_ = look.filled;
  // An app that the sink has stored, and this has not, would be deleted if the next boot lacked its disk.
  if (!std::exchange(known_, true) || look.filled) co_await parts_.owner.Remember();
  if (look.kind == AppLook::Kind::kError) {
    PutError(look.problem);
  } else if (look.reading) {
    told_ = look.digest;
    told_error_ = look.reading->app == nullptr;
    parts_.sink.Put(name_, std::move(*look.reading));
  }
  if (changes != changes_) co_return;
  settling_since_.reset();
  busy_with_.clear();
  // A file that could not be read may become readable with no change of its own.
  up_to_date_ = look.kind == AppLook::Kind::kFiles;
}

void AppFollower::SettleGone(bool at_once) {
  settling_since_.reset();
  busy_with_.clear();
  const TimePoint due = changed_at_ + parts_.periods.grace;
  if (known_ && !at_once && parts_.loop.Now() < due) return LookBy(due);
  known_ = false;
  present_ = false;
  up_to_date_ = true;
  told_.reset();
  filled_.reset();
}

void AppFollower::Wait(bool at_once) {
  const TimePoint now = parts_.loop.Now();
  LookBy(std::max(changed_at_ + parts_.periods.quiet, now + parts_.periods.quiet / 4));
  if (at_once || (settling_since_ && now - *settling_since_ >= parts_.periods.patience)) {
    PutError("it is not read yet, since " + (busy_with_.empty() ? "its files keep changing" : busy_with_));
  }
}

void AppFollower::PutError(const std::string& problem) {
  present_ = true;
  known_ = true;
  told_error_ = true;
  if (told_ == Fingerprint(problem)) return;
  told_ = Fingerprint(problem);
  parts_.sink.Put(name_, {.problems = {{.file = place_.root + "/" + name_, .message = problem}}});
}

}  // namespace podloop
