// A manifest folder whose disk is not mounted.

#include <filesystem>

#include "agent/sources/scan.h"
#include "test/agent/sources/watch_rig.h"
#include "test/support/samples.h"

namespace podloop {
namespace {

namespace fs = std::filesystem;

TEST_CASE_METHOD(Watched, "nothing is read where a mount is missing, until the operator says that it is meant") {
  const auto [root, point] = GENERATE(table<std::string, std::string>({
      {"disk/pods", "disk/pods"},
      {"disk/pods", "disk"},
      {"link", "disk"},
  }));
  temp.Write("disk/pods/web.yaml", PodText("web"));
  Relink("link", "disk/pods");
  Start(root);
  Stop();
  const auto lose_mount = [&](std::set<int64_t> heeded) {
    rig->checkpoints.Save({"manifest-mounts", 1}, temp / root,
                          StoreMounts({{{fs::canonical(temp / point), 1}}, std::move(heeded)}));
    Stop();
    Start(root);
  };
  temp.Write("disk/pods/web.yaml", PodText("web", "stale"));
  lose_mount({});
  Expect("+web:v1");
  CHECK_THAT(rig->store.Report().problem, Contains("is not mounted") && Contains("touch "));
  temp.Write(fmt::format("disk/pods/{}", kNoMountFile), "");
  Await(loop, source->Rescan());
  Expect("+web:stale -web:v1");

  // The same file does not excuse a later mount.
  Stop();
  lose_mount(Scan({.root = temp / root, .list = true}, -1).mounts.heeded);
  CHECK(!rig->store.Report().problem.empty());
}

TEST_CASE_METHOD(Watched, "the stored sample of known mounts opens whole") {
  LoadSamples(*disk, "manifest-mounts");
  KnownMounts mounts;
  rig->checkpoints.Load({"manifest-mounts", 1},
                        [&](const Checkpoints::Record& record) { mounts = LoadMounts(record.data); });
  CHECK(mounts == KnownMounts{{{"/etc/kubernetes", 77}}, {5}});
}

TEST_CASE("a folder that fstab has yet to mount is not read, unless it holds a file in use") {
  const auto [point, options, awaited] = GENERATE(table<std::string, std::string, bool>({
      {"disk/pods", "defaults", true},
      {"disk/", "nofail", true},
      {"disk", "noauto", false},
      {"disk/pod", "defaults", false},
  }));
  TempFolder temp;
  fs::create_directories(temp / "disk/pods");
  fs::create_directories(temp / "disk/pod");
  const std::string base = fs::canonical(temp / "disk").parent_path();
  ScanRequest request{
      .root = temp / "disk/pods",
      .list = true,
      .fstab =
          temp.Write("fstab", fmt::format("LABEL=a / ext4 defaults\nLABEL=b {}/{} ext4 {}\n", base, point, options)),
  };
  CHECK(Scan(request, -1).awaits_mount == awaited);
  const std::string file = temp.Write("disk/pods/web", PodText("web"));
  CHECK(Scan(request, -1).awaits_mount == awaited);
  request.paths[file].in_use = true;
  CHECK(Scan(request, -1).problem.empty());
}

}  // namespace
}  // namespace podloop
