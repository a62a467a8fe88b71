#include "base/loop/turnstile.h"

namespace podloop {

struct Turnstile::Waiter {
  explicit Waiter(Turnstile& at) : turnstile(at), admitted(at.loop_) { at.waiters_.push_back(this); }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() { turnstile.waiters_.remove(this); }

  Turnstile& turnstile;
  Condition admitted;
  Pass pass;
};

Turnstile::Turnstile(Loop& loop, size_t width, Duration patience)
    : loop_(loop), width_(width), patience_(patience), write_off_(loop, [this] {
        out_ = std::make_shared<size_t>();
        Admit();
      }) {}

Task<Turnstile::Pass> Turnstile::Enter() {
  if (waiters_.empty() && *out_ < width_) co_return Issue();
  Waiter waiter(*this);
  write_off_.StartNoLaterThan(loop_.Now() + patience_);
  co_await waiter.admitted.Wait();
  co_return std::move(waiter.pass);
}

Turnstile::Pass Turnstile::Issue() {
  ++*out_;
  return {this, [counted_in = std::weak_ptr(out_)](Turnstile* turnstile) {
            const auto out = counted_in.lock();
            if (!out) return;
            --*out;
            turnstile->Admit();
          }};
}

void Turnstile::Admit() {
  for (; !waiters_.empty() && *out_ < width_; waiters_.pop_front()) {
    waiters_.front()->pass = Issue();
    waiters_.front()->admitted.Notify();
  }
  waiters_.empty() ? write_off_.Stop() : write_off_.Start(patience_);
}

}  // namespace podloop
