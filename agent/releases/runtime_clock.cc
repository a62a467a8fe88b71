#include "agent/releases/runtime_clock.h"

namespace podloop {
namespace {

constexpr Duration kAskPeriod = 500ms;
// Each answer buys this much time, so an outage costs no more, and a slow runtime does not stop the clock for good.
constexpr Duration kTrustTime = 1s;
constexpr Duration kLongestAnswer = 30s;

}  // namespace

Subscription RuntimeClock::Watch() {
  if (Subscription shared = watchers_.lock()) return shared;
  Subscription first(this, [](RuntimeClock* clock) {
    clock->tasks_.Cancel();
    clock->TrustUntil(TimePoint::max());
  });
  watchers_ = first;
  TrustUntil(loop_.Now() + kTrustTime);
  tasks_.Spawn(AskForever());
  return first;
}

TimePoint RuntimeClock::LookAt(TimePoint time) const {
  const TimePoint now = loop_.Now();
  return now + (now < trusted_until_ ? time - Now() : std::max(time - Now(), kAskPeriod));
}

Task<> RuntimeClock::AskForever() {
  while (true) {
    const auto answer = co_await WithTimeout(loop_, kLongestAnswer, host_.runtime_status());
    const bool ready = answer && *answer && (*answer)->runtime_ready;
    TrustUntil(loop_.Now() + (ready ? kTrustTime : 0s));
    co_await Sleep(loop_, kAskPeriod);
  }
}

void RuntimeClock::TrustUntil(TimePoint time) {
  const TimePoint now = loop_.Now();
  if (trusted_until_ < now) stood_ += now - trusted_until_;
  trusted_until_ = time;
}

}  // namespace podloop
