#include "test/agent/loop/rig.h"

namespace podloop {

TEST_CASE_METHOD(Rig, "a manifest folder that cannot be read holds up the sweep of static pods' folders alone") {
  const PodUid clustered("4-5-6"), local("456");
  sources.insert(Source::kApi);
  host.folders[clustered];
  host.folders[local];
  Start(/*complete=*/false);
  loop.RunFor(1s);
  CHECK(host.folders.size() == 2);
  agent->core.sink().Replace(Source::kApi, {}, /*complete=*/true);
  loop.RunFor(1s);
  CHECK((host.folders.contains(local) && !host.folders.contains(clustered)));
  Publish(/*complete=*/true);
  loop.RunFor(1s);
  CHECK(host.folders.empty());
}

}  // namespace podloop
