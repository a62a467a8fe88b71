#include <filesystem>

#include "base/files.h"
#include "runtime/cgroups/cgroup_control.h"
#include "runtime/cgroups/node_cgroups.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/pods/fixtures.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

TEST_CASE("when the runtime comes back with another cgroup driver, a pod keeps its cgroup until its sandbox ends") {
  SimLoop loop;
  const TempFolder mount;
  mount.Write("cgroup.controllers", "cpu memory pids");
  FakeRuntime runtime(loop);
  const NodeFacts node = SmallNode();
  const HostFacts host;
  CgroupTree tree({}, mount.path());
  NodeCgroups cgroups(loop, runtime, tree, node, host);
  const PodPtr pod = PodWith("resources: {limits: {memory: 1Mi}}");

  runtime.cgroup_driver = CgroupDriver::kSystemd;
  const std::string slice = *loop.Await(cgroups.ParentFor(pod));
  CHECK(slice.ends_with(".slice"));
  const std::string sandbox = mount.path() + slice + "/sandbox.scope";
  REQUIRE(MakeFolders(sandbox, 0755));

  runtime.cgroup_driver = CgroupDriver::kCgroupfs;
  tree.DoubtDriver();
  CHECK(*loop.Await(cgroups.ParentFor(pod)) == slice);
  CHECK(PodsWithCgroups(tree) == std::vector{pod->uid});

  std::filesystem::remove(sandbox);
  const std::string plain = *loop.Await(cgroups.ParentFor(pod));
  CHECK(plain == "/kubepods/burstable/pod" + pod->uid.value);
  CHECK(*ReadFile(mount.path() + plain + "/memory.max") == "1048576");
}

}  // namespace
}  // namespace podloop
