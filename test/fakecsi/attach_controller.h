#pragma once

#include <set>

#include "agent/plugins/csi/layout.h"
#include "test/fakeapi/fake_api.h"

namespace podloop::csi {

// The cluster's part in attaching, for the Node "node", which it makes if there is none. It detaches a volume that no
// pod wants as soon as the Node does not list it as in use.
class AttachController {
 public:
  using Wanted = std::function<std::set<VolumeId>()>;

  AttachController(Loop& loop, FakeApi& api, Wanted wanted);

  // It also looks whenever an object changes.
  void Look();
  bool IsAttached(const VolumeId& id) const { return attached_.contains(id); }
  std::vector<std::string> InUse() const;

 private:
  Task<> LookAtEachChange();

  Loop& loop_;
  FakeApi& api_;
  Wanted wanted_;
  std::set<VolumeId> attached_;
  TaskGroup tasks_;
};

}  // namespace podloop::csi
