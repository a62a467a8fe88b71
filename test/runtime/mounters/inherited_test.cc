#include "runtime/mounters/inherited_driver.h"
#include "test/runtime/mounters/rig.h"

namespace podloop {

TEST_CASE_METHOD(MounterRig, "a kind that podloop cannot mount is used only where the kubelet has mounted it",
                 "[.mount]") {
  const bool claimed = GENERATE(false, true);
  const PodPtr pod = PodWith("", "volumes: [{name: v, glusterfs: {endpoints: s, path: /}}]");
  VolumeRequest request{pod, pod->spec.volumes.data()};
  if (claimed)
    request.claim.persistent = std::make_shared<PersistentVolume>(PersistentVolume{"pv", UnsupportedVolume()});
  InheritedDriver driver(loop, paths);
  REQUIRE(driver.Serves(request));
  const std::string place = PodFolder(paths, pod->uid) + "/volumes/kubernetes.io~glusterfs/" + (claimed ? "pv" : "v");
  REQUIRE(MakeFolders(place, 0750));
  CHECK(Await(loop, driver.SetUp(request)).Is(Code::kUnimplemented));
  REQUIRE(MountMemory(place, {}));
  CHECK(Await(loop, driver.SetUp(request))->host_path.path == place);
  CHECK(Await(loop, driver.TearDown(pod->uid)));
  CHECK(IsMountPoint(place));
  REQUIRE(Unmount(place));
}

}  // namespace podloop
