// A pod changes under its UID.

#include "test/agent/loop/cluster_rig.h"

namespace podloop {

TEST_CASE_METHOD(Rig, "a static pod that is edited under its explicit uid is replaced") {
  const PodPtr pod = SpecPod("web", "containers: [{name: app, image: 'app:1'}]", "uid: same");
  Run(pod);
  Want({SpecPod("web", "containers: [{name: renamed, image: 'app:1'}]", "uid: same")});
  loop.RunFor(1min);
  CHECK(story == Story{"start app", "stop app", "start renamed"});
}

TEST_CASE_METHOD(Rig, "a forced deletion keeps its short grace when the removal comes in the same turn") {
  runtime.behaviour = [](auto&) { return FakeBehaviour{.ignores_sigterm = true}; };
  const PodPtr pod = SpecPod("web");
  Run(pod);
  auto deleted = std::make_shared<Pod>(*pod);
  deleted->deleted_at = loop.WallNow();
  deleted->deletion_grace = 0s;
  agent->core.sink().Put(deleted);
  agent->core.sink().Remove(pod->uid);
  Until([&] { return runtime.containers().empty(); }, 3s);
}

TEST_CASE_METHOD(Rig, "a new image does not wait out the old one's back-off") {
  runtime.behaviour = [](auto& container) {
    return container.config.user_image == "app:1" ? FakeBehaviour{.exit_after = 10ms, .exit_code = 1} : FakeBehaviour{};
  };
  const PodPtr pod = SpecPod("web");
  Want({pod});
  loop.RunFor(3min);
  auto mended = std::make_shared<Pod>(*pod);
  mended->spec.containers[0].image = "app:2";
  agent->core.sink().Put(mended);
  UntilReady(pod, 1s);
}

TEST_CASE_METHOD(Rig, "a new version of a pod is stored only if it would stop differently") {
  const PodPtr pod =
      SpecPod("web", "containers: [{name: app, image: 'app:1', lifecycle: {preStop: {sleep: {seconds: 1}}}}]");
  auto first = std::make_shared<Pod>(*pod);
  first->source = Source::kApi;
  sources.insert(Source::kApi);
  Start();
  agent->core.sink().Put(first);
  UntilReady(pod);
  loop.RunFor(1s);
  disk->files.clear();

  auto labelled = std::make_shared<Pod>(*first);
  labelled->labels["tier"] = "front";
  agent->core.sink().Put(labelled);
  loop.RunFor(1s);
  CHECK(disk->files.empty());

  auto edited = std::make_shared<Pod>(*labelled);
  edited->spec_json += " ";
  agent->core.sink().Put(edited);
  loop.RunFor(1s);
  CHECK(disk->files.size() == 1);
}

TEST_CASE_METHOD(ClusterRig, "an image edit replaces the container only once it has stood") {
  const auto use = [&](std::string_view image) {
    return Put("web", fmt::format(R"("containers": [{{"name": "app", "image": "{}"}}])", image));
  };
  const PodPtr pod = use("app:1");
  UntilReady(pod);
  use("app:typo");
  loop.RunFor(500ms);
  CHECK(App(pod).ready);
  use("app:1");
  loop.RunFor(1min);
  CHECK(App(pod).restart_count == 0);

  use("app:2");
  loop.RunFor(10s);
  CHECK(App(pod).restart_count == 1);
  CHECK(App(pod).ready);
}

}  // namespace podloop
