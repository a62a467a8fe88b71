#include <filesystem>

#include "base/files.h"
#include "runtime/cgroups/cgroup_control.h"
#include "runtime/cgroups/slices.h"
#include "test/support/pods/fixtures.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

TEST_CASE("cgroups have the kubelet's names") {
  const auto [settings, qos, want] = GENERATE(table<CgroupSettings, Qos, std::string>({
      {{}, Qos::kGuaranteed, "/kubepods/poda-1"},
      {{.root = "/top/"}, Qos::kBestEffort, "/top/kubepods/besteffort/poda-1"},
      {{.driver = CgroupDriver::kSystemd, .root = "/"}, Qos::kGuaranteed, "/kubepods.slice/kubepods-poda_1.slice"},
      {{.driver = CgroupDriver::kSystemd, .root = "/k"},
       Qos::kBurstable,
       "/k.slice/k-kubepods.slice/k-kubepods-burstable.slice/k-kubepods-burstable-poda_1.slice"},
  }));
  const CgroupTree tree(settings, "/nowhere");
  CHECK(tree.OfPod(PodUid("a-1"), qos) == want);
  CHECK(tree.PodOf(want.substr(want.rfind('/') + 1)) == PodUid("a-1"));
  CHECK_FALSE(tree.PodOf("burstable"));
  CHECK_FALSE(tree.PodOf("kubepods-burstable.slice"));
}

const CgroupLimits kAllLimits{
    .cpu_shares = 1024, .cpu_quota = 25'500, .cpu_period = 100'000, .memory_bytes = 4096, .pids = 9};

TEST_CASE("limits and readings on a stand-in for cgroup v1") {
  const TempFolder folder;
  for (const char* file : {"cpu,cpuacct/tasks", "memory/tasks", "pids/tasks"}) folder.Write(file, "");
  for (const char* alias : {"cpu", "cpuacct"}) std::filesystem::create_symlink("cpu,cpuacct", folder / alias);
  const CgroupTree tree({}, folder.path());
  CHECK(tree.hierarchies().size() == 3);
  REQUIRE(EnsureCgroup(tree, "/a/b", kAllLimits));
  CHECK(Contents(folder / "cpu/a/b/cpu.shares") == "1024");
  CHECK(Contents(folder / "cpu/a/b/cpu.cfs_quota_us") == "25500");
  CHECK(Contents(folder / "memory/a/b/memory.limit_in_bytes") == "4096");
  CHECK(Contents(folder / "pids/a/b/pids.max") == "9");

  CHECK(tree.Usage("/a").Is(Code::kNotFound));
  folder.Write("memory/a/memory.stat", "rss 1\ninactive_file 2\ntotal_rss 30\ntotal_inactive_file 40\n");
  folder.Write("memory/a/memory.usage_in_bytes", "100\n");
  folder.Write("cpu/a/cpuacct.usage", "7\n");
  const CgroupUsage usage = *tree.Usage("/a");
  CHECK(std::tuple(usage.working_set_bytes, usage.rss_bytes, usage.cpu_nanoseconds) == std::tuple(60U, 30U, 7U));

  std::filesystem::remove_all(folder / "memory");
  CHECK(EnsureCgroup(tree, "/c", kAllLimits).error().message == "the memory cgroup controller is not mounted");
}

TEST_CASE("limits and readings on a stand-in for cgroup v2") {
  const TempFolder folder;
  folder.Write("cgroup.controllers", "cpu memory pids\n");
  const CgroupTree tree({}, folder.path());
  REQUIRE(EnsureCgroup(tree, "/a/b", kAllLimits));
  CHECK(Contents(folder / "a/b/cpu.weight") == "39");
  CHECK(Contents(folder / "a/b/cpu.max") == "25500 100000");
  CHECK(Contents(folder / "a/b/memory.max") == "4096");
  // A stand-in keeps only the last write. The cgroup itself hands nothing down, so that it can hold processes.
  CHECK(Contents(folder / "cgroup.subtree_control") == "+pids");
  CHECK(Contents(folder / "a/cgroup.subtree_control") == "+pids");
  CHECK_FALSE(PathExists(folder / "a/b/cgroup.subtree_control"));
  // Where the kernel already offers a controller's files, its ancestors are left alone.
  folder.Write("a/c/cpu.weight", "100");
  REQUIRE(EnsureCgroup(tree, "/a/c", {.cpu_shares = 2}));
  CHECK(Contents(folder / "a/c/cpu.weight") == "1");
  CHECK(Contents(folder / "a/cgroup.subtree_control") == "+pids");

  folder.Write("memory.stat", "anon 30\nfile 70\ninactive_file 40\n");
  folder.Write("cpu.stat", "usage_usec 7\n");
  const CgroupUsage usage = *tree.Usage("/");
  CHECK(std::tuple(usage.working_set_bytes, usage.rss_bytes, usage.cpu_nanoseconds) == std::tuple(60U, 30U, 7000U));
}

TEST_CASE("limits as the properties of a slice") {
  CHECK(ToSliceProperties(kAllLimits, true) == SliceProperties{{"CPUWeight", 39},
                                                               {"CPUQuotaPerSecUSec", 260'000},
                                                               {"CPUQuotaPeriodUSec", 100'000},
                                                               {"MemoryMax", 4096},
                                                               {"TasksMax", 9}});
  CHECK(ToSliceProperties({.cpu_shares = 2, .memory_bytes = 1}, false) ==
        SliceProperties{{"CPUShares", 2}, {"MemoryLimit", 1}});
}

TEST_CASE("a pod's cgroup is found and removed without its spec, unless something runs in it") {
  const TempFolder folder;
  for (const char* path :
       {"cpu/kubepods/burstable/poda/child", "pids/kubepods/burstable/poda", "pids/kubepods/besteffort"}) {
    REQUIRE(MakeFolders(folder / path, 0755));
  }
  folder.Write("cpu/kubepods/podb/child/cgroup.procs", "42\n");
  const CgroupTree tree({}, folder.path());
  CHECK(PodsWithCgroups(tree) == std::vector{PodUid("b"), PodUid("a"), PodUid("a")});
  CHECK(RemovePodCgroup(tree, PodUid("a")));
  CHECK_THAT(RemovePodCgroup(tree, PodUid("b")).error().message, StartsWith("processes still run in"));
  CHECK(PodsWithCgroups(tree) == std::vector{PodUid("b")});
}

TEST_CASE("a cgroup's processes are found at any depth") {
  const TempFolder folder;
  folder.Write("cpu/pod/cgroup.procs", "");
  folder.Write("cpu/pod/a/cgroup.procs", "1\n0\n2\n");
  folder.Write("cpu/pod/b/container/cgroup.procs", "3\n");
  folder.Write("cpu/pod2/cgroup.procs", "4\n");
  const CgroupTree tree({}, folder.path());
  CHECK(ProcessesIn(tree, "/pod") == std::set{1, 2, 3});
  CHECK(ProcessesIn(tree, "/absent").empty());
}

}  // namespace
}  // namespace podloop
