#pragma once

#include "base/text.h"
#include "runtime/mounters/local_driver.h"
#include "runtime/mounters/nfs_driver.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/mounts.h"
#include "test/support/pods/fixtures.h"
#include "test/support/real_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {

struct OwnMounts {
  OwnMounts() { RequireMounts(); }
};

// Both drivers with the system's real programs, in a mount namespace of the test's own.
struct MounterRig : OwnMounts {
  MounterRig() { RestartAgent(); }

  void RestartAgent() {
    nfs.emplace(loop, paths, std::bind_front(&MounterRig::Run, this));
    local.emplace(loop, paths, std::bind_front(&MounterRig::Run, this));
  }
  Task<Result<CommandExit>> Run(Command command) {
    ran.push_back(Join(command.arguments, " "));
    if (stand_in) stand_in(command.arguments);
    return RunCommand(loop, std::move(command));
  }
  std::string Shell(const std::string& script) {
    const Result<CommandExit> exit = Await(loop, RunCommand(loop, {.arguments = {"sh", "-ec", script}}));
    INFO(script);
    REQUIRE((exit && exit->Succeeded()));
    return std::string(Trim(exit->output));
  }
  size_t Runs(std::string_view program) const {
    return std::ranges::count_if(ran, [&](const std::string& line) { return line.starts_with(program); });
  }
  // Its volume "v" is a claim.
  static VolumeRequest Claiming(const std::string& uid, PersistentVolume volume, bool read_only = false,
                                std::optional<int64_t> fs_group = {}) {
    const auto pod = std::make_shared<Pod>(Pod{.uid = PodUid(uid)});
    pod->spec.volumes = {{"v", ClaimVolume{"claim", read_only}}};
    pod->spec.security.fs_group = fs_group;
    return {pod,
            pod->spec.volumes.data(),
            {.read_only = read_only, .persistent = std::make_shared<PersistentVolume>(std::move(volume))}};
  }
  // The volume's place, or the error.
  std::string SetUp(const VolumeRequest& request) {
    REQUIRE(nfs->Serves(request) != local->Serves(request));
    const auto bound = Await(loop, nfs->Serves(request) ? nfs->SetUp(request) : local->SetUp(request));
    return bound ? bound->host_path.path : bound.error().message;
  }
  // The error, if any.
  std::string TearDown(const std::string& uid) {
    Status status = Await(loop, nfs->TearDown(PodUid(uid)));
    if (status) status = Await(loop, local->TearDown(PodUid(uid)));
    return status ? "" : status.error().message;
  }
  bool AnythingMounted() const { return Contents("/proc/self/mountinfo").find(folder.path()) != std::string::npos; }

  TempFolder folder;
  PathSettings paths{folder / "root"};
  UvLoop loop;
  Strings ran;
  std::function<void(Strings& arguments)> stand_in;
  std::optional<NfsDriver> nfs;
  std::optional<LocalDriver> local;
};

}  // namespace podloop
