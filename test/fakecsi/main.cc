// podloop-fakecsi ROOT DISKS: the strict fake as the driver "disk.test" of the agent whose root folder is ROOT.
// The volume V is DISKS/V, a folder or a link to a block device. It prints each call that takes effect, and each
// breach.

#include <fmt/core.h>
#include <sys/mount.h>

#include <filesystem>

#include "agent/plugins/registry/methods.h"
#include "agent/plugins/registry/plugin_handler.h"
#include "base/files.h"
#include "base/rpc/server.h"
#include "runtime/volumes/mounts.h"
#include "test/fakecsi/fake_csi_driver.h"

namespace podloop::csi {
namespace {

Task<rpc::Answer<registration::Info>> Introduce(std::string name) {
  registration::Info info;
  info.set_type(std::string(kCsiPluginType));
  info.set_name(std::move(name));
  info.add_versions("1.0.0");
  co_return info;
}

Task<rpc::Answer<rpc::Empty>> Acknowledge() { co_return rpc::Empty(); }

Status MountOrUnmount(const FakeDriver::Work& work, const std::string& disk) {
  if (work.verb == FakeDriver::Verb::kUnpublish) {
    Status unmounted = Unmount(work.path);
    std::error_code ignored;
    std::filesystem::remove(work.path, ignored);
    return unmounted;
  }
  if (work.verb != FakeDriver::Verb::kPublish || IsMountPoint(work.path)) return {};
  Status made = std::filesystem::is_block_file(disk) ? WriteFile(work.path, "", 0600) : MakeFolders(work.path, 0750);
  if (!made) return made;
  return mount(disk.c_str(), work.path.c_str(), nullptr, MS_BIND, nullptr) == 0 ? Status() : SystemError("bind", errno);
}

Status Serve(const std::string& root, const std::string& disks) {
  UvLoop loop;
  FakeDriver driver(loop, "disk.test");
  driver.capabilities.insert(Capability::kMeasure);
  driver.on_work = [&](const FakeDriver::Work& work) {
    const Status done = MountOrUnmount(work, disks + "/" + work.volume);
    fmt::print(stderr, "{} {}{}{}\n", FakeDriver::NameOf(work.verb), work.volume, done ? "" : done.error().message,
               driver.breach);
  };
  rpc::Service service = driver.service();
  service.Add(registration::kGetInfo, [&](const rpc::Empty&) { return Introduce(driver.name()); });
  service.Add(registration::kNotify, [](const registration::Verdict&) { return Acknowledge(); });
  const auto server = rpc::Server::Listen(loop, root + "/plugins_registry/disk.sock", std::move(service));
  if (!server) return server.error();
  loop.Run();
  return {};
}

}  // namespace
}  // namespace podloop::csi

int main(int argc, char** argv) {
  const podloop::Status served =
      argc == 3 ? podloop::csi::Serve(argv[1], argv[2]) : podloop::Error{"usage: podloop-fakecsi ROOT DISKS"};
  if (!served) fmt::print(stderr, "podloop-fakecsi: {}\n", served.error().message);
  return served ? 0 : 1;
}
