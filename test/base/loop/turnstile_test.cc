#include "base/loop/turnstile.h"

#include "test/support/catch.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

struct Crowd {
  Task<> Visit(Duration stay) {
    const Turnstile::Pass pass = co_await turnstile.Enter();
    entries.push_back(loop.Now() - began);
    co_await Sleep(loop, stay);
  }

  SimLoop loop;
  TimePoint began = loop.Now();
  Turnstile turnstile{loop, 2, 5s};
  std::vector<Duration> entries;
  TaskGroup visitors;
};

TEST_CASE_METHOD(Crowd, "a turnstile lets a few in at a time, and is not held shut") {
  using Spans = std::vector<Duration>;
  const auto [stays, want] = GENERATE(table<Spans, Spans>({
      {{4s, 4s, 4s, 4s, 4s}, {0s, 0s, 4s, 4s, 8s}},
      {{1h, 1s, 1s, 1s}, {0s, 0s, 1s, 2s}},
      {{1h, 1h, 1h, 1h, 1s}, {0s, 0s, 5s, 5s, 10s}},
      {{6s, 6s, 3s, 3s, 3s}, {0s, 0s, 5s, 5s, 8s}},
  }));
  for (const Duration stay : stays) visitors.Spawn(Visit(stay));
  loop.RunFor(1min);
  CHECK(entries == want);
}

TEST_CASE_METHOD(Crowd, "those who give up leave the turnstile free") {
  for (int i = 0; i < 6; ++i) visitors.Spawn(Visit(1h));
  visitors.Cancel();
  for (int i = 0; i < 2; ++i) visitors.Spawn(Visit(1h));
  CHECK(entries.size() == 4);
}

}  // namespace
}  // namespace podloop
