#include "test/agent/loop/cluster_rig.h"

namespace podloop {
namespace {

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

}  // namespace
}  // namespace podloop
