#include "runtime/mounters/filesystem.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr int kBlkidFoundNothing = 2;
constexpr int kFsckLeftErrors = 4;
constexpr off_t kReadBytes = 1 << 20;
constexpr off_t kBytesAJob = 256 << 20;
constexpr Duration kLongestDiskProgram = 6h;

Status CheckZeros(const UniqueFd& file, const std::string& device, off_t from, off_t to) {
  std::string buffer(kReadBytes, '\0');
  const std::string zeros = buffer;
  for (off_t offset = from; offset < to;) {
    const ssize_t count = pread(file.get(), buffer.data(), std::min(kReadBytes, to - offset), offset);
    if (count <= 0) return SystemError("read " + device, count < 0 ? errno : EIO);
    if (buffer != zeros) {
      return Error{device +
                   " has no filesystem and is not blank, so it is not formatted; if nothing on it is wanted, run mkfs"};
    }
    offset += count;
  }
  posix_fadvise(file.get(), from, to - from, POSIX_FADV_DONTNEED);
  return {};
}

// Returns the device's size. It is held exclusively only for a moment, so that an operator who will not wait can format
// it; the start of the device, which is read each time, then shows that.
Result<off_t> CheckBlankFrom(const std::string& device, off_t from) {
  if (const Result<UniqueFd> alone = OpenFile(device, O_RDONLY | O_EXCL); !alone) return alone.error();
  const Result<UniqueFd> file = OpenFile(device, O_RDONLY);
  if (!file) return file.error();
  const off_t size = lseek(file->get(), 0, SEEK_END);
  if (size <= 0) return Error{device + " has no size"};
  Status blank = CheckZeros(*file, device, from, std::min(size, from + kBytesAJob));
  if (blank) blank = CheckZeros(*file, device, 0, std::min(size, kReadBytes));
  if (!blank) return blank.error();
  return size;
}

// No signature proves nothing: a database or a cipher may use a device without one.
Task<Status> CheckBlank(Loop& loop, std::string device, JobProgress& progress) {
  for (off_t from = 0, size = 1; from < size; from += kBytesAJob) {
    progress.Say(
        fmt::format("{} is being read to make sure that it is blank, {}0% so far; to skip that, run mkfs on it", device,
                    from * 10 / size));
    auto check = [device, from] { return CheckBlankFrom(device, from); };
    const Result<off_t> checked = co_await Offload(loop, std::move(check));
    if (!checked) co_return checked.error();
    if (progress.abandoned()) co_return Error{"the pod has ended"};
    size = *checked;
  }
  co_return {};
}

// One that is cut short would leave the device neither blank nor usable.
Command DiskProgram(std::vector<std::string> arguments) {
  return {.arguments = std::move(arguments), .timeout = kLongestDiskProgram, .outlives_owner = true};
}

Command FormatCommand(const std::string& type, const std::string& device) {
  // No blocks are kept for root, as with the kubelet. Nothing is forced, so the program's own checks hold too.
  if (type == "ext3" || type == "ext4") return DiskProgram({"mkfs." + type, "-m0", device});
  return DiskProgram({"mkfs." + type, device});
}

// Whatever else fsck says, or if there is none, the mount decides.
Task<Status> Repair(MountTools& tools, std::string device, JobProgress& progress) {
  progress.Say(fmt::format("`fsck -a {}` has not ended yet", device));
  const Command command = DiskProgram({"fsck", "-a", device});
  const Result<CommandExit> exit = co_await tools.Run(command);
  if (exit.Is(Code::kTimeout)) co_return exit.error();
  co_return exit && (exit->status & kFsckLeftErrors) != 0 ? FailureOf(command, *exit) : Status();
}

}  // namespace

Result<std::string> JudgeProbe(const CommandExit& probe, const std::string& wanted_type) {
  if (probe.status == kBlkidFoundNothing && probe.signal == 0 && Trim(probe.errors).empty()) return std::string();
  if (!probe.Succeeded()) return FailureOf({.arguments = {"blkid"}}, probe);
  std::map<std::string_view, std::string_view> tags;
  for (const std::string_view line : Split(probe.output, '\n')) {
    if (const size_t equals = line.find('='); equals != std::string_view::npos) {
      tags[line.substr(0, equals)] = line.substr(equals + 1);
    }
  }
  const std::string_view type = tags["TYPE"];
  if (type.empty()) {
    // A partition's own entry in its disk's table is reported too, and is nothing on the partition.
    if (tags["PTTYPE"].empty()) return std::string();
    return Error{fmt::format("it holds a {} partition table, and is left alone", tags["PTTYPE"])};
  }
  if (tags["USAGE"] != "filesystem") return Error{fmt::format("it holds {}, and is left alone", type)};
  if (wanted_type.empty()) return std::string(type);
  // The ext4 driver mounts its elders.
  if (type == wanted_type || (wanted_type == "ext4" && type.starts_with("ext"))) return wanted_type;
  return Error{fmt::format("it holds {} and fsType is {}, so it is left alone", type, wanted_type)};
}

Task<Result<std::string>> PrepareFilesystem(Loop& loop, MountTools& tools, LocalVolume volume, bool read_only,
                                            JobProgress& progress) {
  const std::string& device = volume.path;
  if (volume.fs_type.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != std::string::npos) {
    co_return Error{fmt::format("fsType must be such as ext4 or xfs, got \"{}\"", volume.fs_type), Code::kInvalid};
  }
  progress.Say(fmt::format("`blkid {}` has not ended yet", device));
  Command probe{.arguments = {"blkid", "-p", "-o", "export", device}};
  const Result<CommandExit> probed = co_await tools.Run(std::move(probe));
  const Result<std::string> found = probed ? JudgeProbe(*probed, volume.fs_type) : probed.error();
  if (!found) co_return Reworded(found.error(), fmt::format("cannot mount {}: {}", device, found.error().message));
  if (!found->empty()) {
    Status sound;
    if (!read_only) sound = co_await Repair(tools, device, progress);
    co_return sound ? found : sound.error();
  }
  if (read_only) co_return Error{device + " has no filesystem, and a read-only volume is not formatted"};
  const Status blank = co_await CheckBlank(loop, device, progress);
  if (!blank) co_return blank.error();
  const std::string type = volume.fs_type.empty() ? "ext4" : volume.fs_type;
  log::Info("formatting {}, which is blank, as {}", device, type);
  progress.Say(fmt::format("`mkfs.{} {}` has not ended yet", type, device));
  const Status formatted = co_await tools.Require(FormatCommand(type, device));
  if (!formatted) co_return formatted.error();
  co_return type;
}

}  // namespace podloop
