#include "base/loop/async.h"

#include "test/support/catch.h"
#include "test/support/real_loop.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

Task<int> AnswerAfter(Loop& loop, Duration delay, bool* reached) {
  co_await Sleep(loop, delay);
  *reached = true;
  co_return 42;
}

Task<> HoldPermit(Loop& loop, Semaphore& semaphore, std::vector<int>& order, int number) {
  const auto permit = co_await semaphore.Acquire();
  order.push_back(number);
  co_await Sleep(loop, 1s);
}

Task<> BlockOn(Loop& loop, std::shared_ptr<std::mutex> gate) {
  co_await Offload(loop, [gate] { const std::scoped_lock passed(*gate); });
}

}  // namespace

TEST_CASE("a timeout cancels the task, and an answer in time is returned") {
  SimLoop loop;
  bool reached = false;
  CHECK_FALSE(loop.Await(WithTimeout(loop, 1s, AnswerAfter(loop, 2s, &reached))));
  loop.RunFor(5s);
  CHECK_FALSE(reached);
  CHECK(loop.Await(WithTimeout(loop, 3s, AnswerAfter(loop, 2s, &reached))) == 42);
}

TEST_CASE("a rival that ends first cancels the task") {
  SimLoop loop;
  bool reached = false;
  CHECK_FALSE(loop.Await(Unless(loop, Sleep(loop, 1s), AnswerAfter(loop, 2s, &reached))));
  CHECK_FALSE(reached);
  CHECK(loop.Await(Unless(loop, Sleep(loop, 3s), AnswerAfter(loop, 2s, &reached))) == 42);
}

TEST_CASE("a semaphore lets two in at a time, in order") {
  SimLoop loop;
  Semaphore semaphore(loop, 2);
  std::vector<int> order;
  std::vector<Task<>> tasks;
  tasks.reserve(5);
  for (int number = 0; number < 5; ++number) tasks.push_back(HoldPermit(loop, semaphore, order, number));
  const TimePoint began = loop.Now();
  loop.Await(WhenAll(loop, std::move(tasks)));
  CHECK(order == std::vector{0, 1, 2, 3, 4});
  CHECK(loop.Now() - began == 3s);
}

TEST_CASE("a timer may destroy itself as it fires") {
  SimLoop loop;
  std::unique_ptr<Timer> timer;
  timer = std::make_unique<Timer>(loop, [&] { timer.reset(); });
  timer->Start(1s);
  loop.RunFor(2s);
  CHECK(timer == nullptr);
}

TEST_CASE("stuck disk work holds up neither other disk work nor checkpoints, and its owner can go") {
  UvLoop loop;
  const auto gate = std::make_shared<std::mutex>();
  const std::scoped_lock closed(*gate);
  TaskGroup stuck;
  for (int i = 0; i < 6; ++i) stuck.Spawn(BlockOn(loop, gate));
  CHECK(Await(loop, Offload(loop, [] { return 1; }, Lane::kCheckpoint)) == 1);
  CHECK(Await(loop, Offload(loop, [] { return 2; })) == 2);
  CHECK(stuck.size() == 6);
}

}  // namespace podloop
