#include "test/agent/loop/rig.h"

namespace podloop {

TEST_CASE("the loop dispatches each channel, and drops results for what is gone") {
  struct Spy final : SyncHandler {
    void Note(const char* what, std::span<const PodPtr> pods) {
      for (const PodPtr& pod : pods) calls.push_back(what + pod->name);
    }
    void HandlePodAdditions(std::span<const PodPtr> pods) override { Note("add ", pods); }
    void HandlePodUpdates(std::span<const PodPtr> pods) override { Note("update ", pods); }
    void HandlePodRemoves(std::span<const PodPtr> pods) override { Note("remove ", pods); }
    void HandlePodSyncs(std::span<const PodUid> pods) override { calls.push_back("sync " + pods[0].value); }
    void HandlePodCleanups() override { calls.emplace_back("clean"); }
    bool IsCurrent(const PodUid& /*pod*/, const ContainerId& id) const override { return id.value != "gone"; }
    Story calls;
  } spy;
  SimLoop loop;
  SyncChannels channels(loop);
  PodConfig config(channels.config, {Source::kFile});
  StatusManager status(loop);
  Select select(loop);
  RunSyncLoop(select, channels, config, status, spy);
  const auto served = [&] {
    loop.RunFor(1ms);
    return std::exchange(spy.calls, {});
  };

  const PodPtr a = SpecPod("a"), b = SpecPod("b"), fleeting = SpecPod("fleeting");
  config.Put(fleeting);
  config.Replace(Source::kFile, {a}, true);
  CHECK(served() == Story{"add a-node", "clean"});
  config.Replace(Source::kFile, {b}, true);
  CHECK(served() == Story{"remove a-node", "add b-node"});
  config.Resync(b->uid);
  CHECK(served() == Story{"update b-node"});

  const PodUid uid("p");
  channels.Send(ProbeResult{uid, ContainerId("c"), ProbeKind::kLiveness, Health::kPassing});
  channels.Send(ProbeResult{uid, ContainerId("gone"), ProbeKind::kLiveness, Health::kFailing});
  channels.Send(ProbeResult{uid, ContainerId("gone"), ProbeKind::kReadiness, Health::kPassing});
  CHECK(served().empty());
  channels.Send(ProbeResult{uid, ContainerId("c"), ProbeKind::kLiveness, Health::kFailing});
  CHECK(served() == Story{"sync p"});

  status.SetPodStatus(b, {.containers = {{.name = "app", .state = Running{}, .container_id = "fake://c"}}});
  channels.Send(ProbeResult{b->uid, ContainerId("c"), ProbeKind::kReadiness, Health::kPassing});
  CHECK(served() == Story{"sync " + b->uid.value});
  CHECK(status.Find(b->uid)->status.containers[0].ready);
}

}  // namespace podloop
