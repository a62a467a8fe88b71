#include "base/loop/channel.h"

#include "test/support/catch.h"
#include "test/support/sim_loop.h"

namespace podloop {

TEST_CASE("a channel keeps the newest value of a key, in the key's first place") {
  SimLoop loop;
  Channel<char, int> channel(loop, "results");
  Select select(loop);
  std::vector<std::pair<char, int>> got;
  select.On(channel, [&](char key, int value) { got.emplace_back(key, value); });
  channel.Send('z', 1);
  channel.Send('a', 2);
  channel.Send('z', 3);
  CHECK(select.Stats()[0].depth == 2);
  loop.RunFor(1ms);
  CHECK(got == std::vector<std::pair<char, int>>{{'z', 3}, {'a', 2}});
  CHECK(select.Stats()[0].coalesced == 1);
  CHECK(select.Stats()[0].delivered == 2);
}

TEST_CASE("a value is handled before the next of a batch of timers fires") {
  SimLoop loop;
  Channel<char> channel(loop, "results");
  Select select(loop);
  std::string order;
  select.On(channel, [&](char key, auto) { order += key; });
  const auto sender = [&](char key) {
    return [&, key] {
      order += '>';
      channel.Send(key);
    };
  };
  Timer first(loop, sender('a'));
  Timer second(loop, sender('b'));
  first.Start(1s);
  second.Start(1s);
  loop.RunFor(2s);
  CHECK(order == ">a>b");
}

TEST_CASE("a flood on one channel starves neither another nor a timer") {
  SimLoop loop;
  Channel<int> flood(loop, "flood");
  Channel<int> trickle(loop, "trickle");
  Select select(loop);
  std::string order;
  Timer timer(loop, [&] { order += 'T'; });
  select.On(flood, [&](int key, auto) {
    order += 'f';
    flood.Send(key + 1000);
  });
  select.On(trickle, [&](int, auto) { order += 't'; });
  for (int key = 0; key < 1000; ++key) flood.Send(key);
  trickle.Send(1);
  trickle.Send(2);
  timer.Start(0s);
  loop.RunUntil([&] { return order.size() >= 6; });
  CHECK(order == "ftTftf");
}

}  // namespace podloop
