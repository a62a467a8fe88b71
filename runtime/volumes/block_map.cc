#include "runtime/volumes/block_map.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/log.h"
#include "base/proc.h"
#include "runtime/volumes/mounts.h"

namespace podloop {
namespace {

// Another program may take a free loop device first.
constexpr int kTriesForALoopDevice = 10;

std::vector<std::string> LoopDevicesOn(const std::string& file) {
  std::error_code ignored;
  const std::string real_file = std::filesystem::weakly_canonical(file, ignored);
  std::vector<std::string> devices;
  const auto names = ListFolder("/sys/block");
  if (!names || real_file.empty()) return devices;
  for (const std::string& name : *names) {
    if (name.starts_with("loop") && ReadTrimmed("/sys/block/" + name + "/loop/backing_file") == real_file)
      devices.push_back("/dev/" + name);
  }
  return devices;
}

Status AttachLoopDevice(const std::string& file) {
  const auto control = OpenFile("/dev/loop-control", O_RDWR);
  if (!control) return control.error();
  const auto backing = OpenFile(file, O_RDONLY);
  if (!backing) return backing.error();
  for (int tries = 1;; ++tries) {
    const int number = ioctl(control->get(), LOOP_CTL_GET_FREE);
    if (number < 0) return SystemError("find a free loop device", errno);
    const auto loop = OpenFile(fmt::format("/dev/loop{}", number), O_RDONLY);
    if (!loop) return loop.error();
    if (ioctl(loop->get(), LOOP_SET_FD, backing->get()) == 0) return {};
    if (errno != EBUSY || tries == kTriesForALoopDevice) return SystemError("attach a loop device", errno);
  }
}

}  // namespace

Status HoldBlockDevice(const std::string& device, const std::string& file) {
  if (!IsMountPoint(file)) {
    struct stat there{};
    if (stat(device.c_str(), &there) != 0) return SystemError(device, errno);
    if (!S_ISBLK(there.st_mode)) return Error{device + " is not a block device", Code::kInvalid};
    if (auto made = MakeFolders(ParentOf(file), 0750); !made) return made;
    if (const auto made = OpenFile(file, O_RDONLY | O_CREAT | O_NOFOLLOW, 0750); !made) return made.error();
    if (mount(device.c_str(), file.c_str(), nullptr, MS_BIND, nullptr) != 0) return SystemError("bind " + file, errno);
  }
  if (!LoopDevicesOn(file).empty()) return {};
  if (const Status attached = AttachLoopDevice(file); !attached)
    log::Warn("nothing keeps {} open between containers: {}", device, attached.error().message);
  return {};
}

Status ReleaseBlockDevice(const std::string& file) {
  for (const std::string& device : LoopDevicesOn(file)) {
    const auto loop = OpenFile(device, O_RDONLY);
    if (!loop) return loop.error();
    if (ioctl(loop->get(), LOOP_CLR_FD) != 0 && errno != ENXIO) return SystemError("detach " + device, errno);
  }
  if (auto unmounted = Unmount(file); !unmounted) return unmounted;
  return unlink(file.c_str()) == 0 || errno == ENOENT ? Status() : SystemError("remove " + file, errno);
}

}  // namespace podloop
