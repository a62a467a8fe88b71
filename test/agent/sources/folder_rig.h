#pragma once

#include "test/agent/sources/fixtures.h"
#include "test/support/sim_loop.h"

namespace podloop {

// A store that is fed by the test, with no files and on a simulated clock.
struct Folder {
  void Write(const std::string& name, std::string_view text) {
    rig->store.catalogue().Offer(name, ReadContents(text, rig->store.OriginOf(name)));
    rig->store.Publish("folder", "");
  }
  void Delete(const std::string& name) {
    rig->store.catalogue().Forget(name);
    rig->store.Publish("folder", "");
  }
  PodPtr Find(const std::string& name) const {
    return rig->store.catalogue().Find({ObjectKey::Kind::kPod, "default", name}).pod;
  }
  void Reboot() {
    loop.RunFor(1s);
    rig.reset();
    rig = std::make_unique<StoreRig>(loop, disk);
  }

  SimLoop loop;
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  std::unique_ptr<StoreRig> rig = std::make_unique<StoreRig>(loop, disk);
};

}  // namespace podloop
