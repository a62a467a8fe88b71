#pragma once

#include "agent/eviction/eviction.h"
#include "test/fakenode/fakes.h"
#include "test/support/catch.h"
#include "test/support/sim_loop.h"

namespace podloop {

struct EvictionRig {
  void Start() {
    eviction.emplace(loop, settings, node, meter, pods, recorder,
                     Eviction::Hooks{[this] { return Reclaim(); }, [this] { ++changes; }});
  }
  Task<> Reclaim() {
    meter.levels.nodefs->bytes.available += std::exchange(unused_image_bytes, 0);
    co_return;
  }

  SimLoop loop;
  EvictionSettings settings;
  NodeFacts node;
  FakeMeter meter;
  FakePods pods{loop};
  Recorder recorder;
  std::vector<std::string> events;
  Subscription listening =
      recorder.Subscribe([this](const Pod*, const Event& event) { events.push_back(event.reason); });
  int changes = 0;
  int64_t unused_image_bytes = 0;
  std::optional<Eviction> eviction;
};

}  // namespace podloop
