#include "agent/debug/recent_usage.h"

#include "test/agent/debug/served.h"

namespace podloop::debug {
namespace {

// Each reading takes a second, and gives its own number as the node's memory.
struct CountingStats final : Stats {
  explicit CountingStats(Loop& clock) : loop(clock) {}
  Task<Result<NodeUsage>> Gather(bool) override {
    NodeUsage usage;
    usage.usage.working_set_bytes = ++readings;
    co_await Sleep(loop, 1s);
    if (fails) co_return Error{"the runtime is down"};
    co_return usage;
  }
  Task<Result<Pieces>> Summary(bool) override { co_return Error{}; }
  Task<Pieces> CadvisorMetrics() override { co_return Pieces(); }
  Task<std::string> ResourceMetrics() override { co_return ""; }

  Loop& loop;
  unsigned readings = 0;
  bool fails = false;
};

TEST_CASE("those who ask for usage within a few seconds share one reading, and a failure too") {
  SimLoop loop;
  CountingStats stats(loop);
  RecentUsage recent(loop, stats);
  CHECK(!loop.Await(WithTimeout(loop, 100ms, recent.Get())));
  CHECK(loop.Await(recent.Get())->usage.working_set_bytes == 1);
  loop.RunFor(RecentUsage::kKept - 1s);
  CHECK(loop.Await(recent.Get())->usage.working_set_bytes == 1);

  loop.RunFor(1h);
  CHECK(stats.readings == 1);
  stats.fails = true;
  CHECK(!loop.Await(recent.Get()));
  CHECK(!loop.Await(recent.Get()));
  CHECK(stats.readings == 2);

  loop.RunFor(RecentUsage::kKept + 1s);
  stats.fails = false;
  CHECK(loop.Await(recent.Get())->usage.working_set_bytes == 3);

  // It is destroyed in the middle of a reading.
  loop.RunFor(1h);
  CHECK(!loop.Await(WithTimeout(loop, 100ms, recent.Get())));
}

}  // namespace
}  // namespace podloop::debug
