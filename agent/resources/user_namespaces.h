#pragma once

#include <map>

#include "agent/resources/allocator.h"
#include "agent/resources/id_pool.h"
#include "api/settings.h"
#include "base/loop/async.h"

namespace podloop {

// Gives each pod with hostUsers: false a block of the host's ids. The record is the kubelet's: POD/userns.
class UserNamespaces final : public Allocator {
 public:
  // It blocks to read the records. Tests move `etc`.
  UserNamespaces(Loop& loop, const PathSettings& paths, const NodeSettings& node, std::string etc = "/etc");

  bool IsNeededBy(const Pod& pod) const override { return !pod.spec.host_users; }
  bool Holds(const PodUid& uid) const override { return blocks_.contains(uid); }
  std::vector<PodUid> Holders() const override;
  Task<Status> Reserve(PodPtr pod, Occasion occasion) override;
  void Edit(const Pod& pod, const Container& container, cri::ContainerEdits& edits) const override;
  void EditSandbox(const Pod& pod, cri::SandboxConfig& config) const override;
  Task<Status> Release(PodUid uid) override;
  void Describe(const Pod& /*pod*/, const Container& /*container*/, Holdings& /*holdings*/) const override {}
  std::string Activity(const PodUid& /*uid*/) const override { return ""; }

 private:
  struct Block {
    cri::IdRange ids;
    bool stored = false;
  };

  Task<Status> Choose(PodUid uid);
  std::optional<cri::IdRange> IdsOf(const PodUid& uid) const;
  std::string RecordOf(const PodUid& uid) const;

  Loop& loop_;
  std::string pods_folder_;
  std::string etc_;
  uint32_t block_size_;
  std::map<PodUid, Block> blocks_;
};

}  // namespace podloop
