#include "runtime/cgroups/pod_resize.h"

#include "runtime/cgroups/cgroup_control.h"
#include "test/support/pods/fixtures.h"
#include "test/support/temp_folder.h"

namespace podloop {

TEST_CASE("a pod's cgroup is first only widened, and never fitted to less memory than it uses") {
  const TempFolder folder;
  folder.Write("cgroup.controllers", "cpu memory hugetlb\n");
  const CgroupTree tree({}, folder.path());
  const auto limits = [](int64_t quota, int64_t memory) { return CgroupLimits{2, quota, 100, memory}; };
  const auto written = [&] { return Contents(folder / "p/cpu.max") + ", " + Contents(folder / "p/memory.max"); };
  REQUIRE(FitCgroup(tree, "/p", limits(50, 5000)));
  CHECK_FALSE(PathExists(folder / "p"));

  folder.Write("p/cpu.max", "max 100");
  folder.Write("p/memory.max", "max");
  folder.Write("p/memory.stat", "anon 3000\n");
  folder.Write("p/memory.current", "3000\n");
  REQUIRE(WidenCgroup(tree, "/p", limits(50, 5000)));
  CHECK(written() == "max 100, max");
  REQUIRE(FitCgroup(tree, "/p", limits(50, 5000)));
  CHECK(written() == "50 100, 5000");

  CHECK_THAT(WidenCgroup(tree, "/p", limits(70, 3000)).error().message, Contains("(3000) below current usage"));
  CHECK_FALSE(FitCgroup(tree, "/p", limits(70, 3000)));
  CHECK(written() == "70 100, 5000");
  REQUIRE(WidenCgroup(tree, "/p", limits(20, 9000)));
  CHECK(written() == "70 100, 9000");

  folder.Write("p/memory.stat", "anon 1000\ninactive_file 4000\nactive_file 3000\n");
  folder.Write("p/memory.current", "8000\n");
  REQUIRE(FitCgroup(tree, "/p", limits(70, 2000)));
  CHECK(written() == "70 100, 2000");

  REQUIRE(EnsureCgroup(tree, "/p", {.cpu_shares = 2, .huge_pages = {{"2MB", 4096}}}));
  CHECK(Contents(folder / "p/hugetlb.2MB.max") == "4096");
}

}  // namespace podloop
