#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "runtime/cgroups/cgroup_control.h"
#include "runtime/cgroups/slices.h"
#include "runtime/volumes/sub_paths.h"
#include "runtime/volumes/tree.h"
#include "test/support/pods/fixtures.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

TEST_CASE("a tree deeper than any path or descriptor limit is measured and removed, and links are not followed") {
  const TempFolder folder;
  const std::string precious = folder.Write("precious/file", "kept");
  const std::string big = folder.Write("tree/big", std::string(1 << 20, 'x'));
  std::filesystem::create_hard_link(big, folder / "tree/twin");
  std::filesystem::create_symlink(folder / "precious", folder / "tree/link");
  const auto shallow = MeasureTree(folder / "tree");
  CHECK(shallow->inodes == 3);
  CHECK(shallow->bytes < 2 << 20);

  UniqueFd place = std::move(*OpenFile(folder / "tree", O_PATH));
  for (int depth = 0; depth < 3000 && mkdirat(place.get(), "deeper", 0755) == 0; ++depth) {
    place = OpenOnSameMount(place.get(), "deeper", O_PATH);
  }
  CHECK(MeasureTree(folder / "tree")->inodes == 3003);
  CHECK(RemoveTree(folder / "tree"));
  CHECK(RemoveTree(folder / "tree"));
  std::filesystem::create_symlink(folder / "precious", folder / "link");
  CHECK(RemoveTree(folder / "link"));
  CHECK(*ListFolder(folder.path()) == Strings{"precious"});
  CHECK(Contents(precious) == "kept");
}

TEST_CASE("work on a tree stops at a bind from the same disk", "[.mount]") {
  RequireMounts();
  const TempFolder folder;
  const std::string precious = folder.Write("precious/file", "kept");
  const std::string point = ParentOf(folder.Write("tree/a/point/hidden", ""));
  const std::string plain = folder.Write("tree/z/plain", "");
  std::filesystem::create_symlink(precious, folder / "tree/link");
  REQUIRE(mount(ParentOf(precious).c_str(), point.c_str(), nullptr, MS_BIND, nullptr) == 0);

  CHECK(MeasureTree(folder / "tree")->inodes == 5);
  CHECK(GiveTreeToGroup(folder / "tree", 4242, 0660));
  const auto group_and_mode = [](const std::string& path) {
    struct stat file{};
    stat(path.c_str(), &file);
    return std::pair<int, int>(file.st_gid, file.st_mode & 02070);
  };
  CHECK(group_and_mode(plain) == std::pair(4242, 060));
  CHECK(group_and_mode(folder / "tree/z") == std::pair(4242, 02070));
  CHECK(group_and_mode(precious).first == 0);

  CHECK(RemoveTree(folder / "tree").error().message == point + " is a mount point, and is left alone");
  CHECK_FALSE(RemoveTree(point));
  CHECK(Contents(precious) == "kept");
  CHECK(*ListFolder(folder / "tree") == Strings{"a"});
  CHECK(Unmount(point));
}

TEST_CASE("fsGroup passes over a disk that cannot be changed", "[.mount]") {
  RequireMounts();
  const TempFolder folder;
  REQUIRE(mount("disk", folder.path().c_str(), "tmpfs", MS_RDONLY, nullptr) == 0);
  CHECK(GiveTreeToGroup(folder.path(), 4242, 0660));
  CHECK(Unmount(folder.path()));
}

TEST_CASE("a sub-path stays inside its volume", "[.mount]") {
  RequireMounts();
  const TempFolder folder;
  const std::string volume = folder / "volume";
  const std::string target = folder / "targets/0";
  folder.Write("volume/in/file", "inside");
  folder.Write("volume-outside/file", "outside");
  for (const auto& [name, to] : StringMap{{"near", "in"},
                                          {"far", volume + "/in"},
                                          {"up", "../volume-outside"},
                                          {"abs", volume + "-outside"},
                                          {"dangling", volume + "-outside/new"}}) {
    std::filesystem::create_symlink(to, std::filesystem::path(volume) / name);
  }
  const auto bind = [&](const char* sub_path) {
    const auto source = OpenSubPath(volume, sub_path, IfMissing::kMakeSubPath);
    return source ? BindSubPath(*source, target, folder.path()) : source.error();
  };
  for (const char* sub_path : {"in", "near", "far", "./in/"}) {
    REQUIRE(bind(sub_path));
    CHECK(Contents(target + "/file") == "inside");
  }
  for (const char* sub_path : {"up", "abs/file", "abs/new", "dangling", "in/file/below"}) {
    const Status bound = bind(sub_path);
    REQUIRE_FALSE(bound);
    CHECK_THAT(bound.error().message, !Contains(folder.path()));
  }
  CHECK(*ListFolder(volume + "-outside") == Strings{"file"});

  chmod(volume.c_str(), 02777);
  REQUIRE(bind("near/new/deeper"));
  CHECK(std::filesystem::status(volume + "/in/new/deeper").permissions() == std::filesystem::perms{02777});
  REQUIRE(bind("in/file"));
  CHECK(Contents(target) == "inside");

  const std::jthread swapper([&](const std::stop_token& stop) {
    const std::string one = volume + "/in", other = volume + "/abs";
    while (!stop.stop_requested()) renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(), RENAME_EXCHANGE);
  });
  int escapes = 0;
  for (int round = 0; round < 2000; ++round) escapes += bind("in/file") && Contents(target) != "inside";
  CHECK(escapes == 0);
  CHECK(Unmount(target));
}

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

}  // namespace
}  // namespace podloop
