#include "agent/ctl/streams/unasked_input.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

constexpr int kProducerWaitMilliseconds = 1000;
constexpr auto kShells = std::to_array<std::string_view>({"sh", "ash", "bash", "dash", "fish", "ksh", "zsh"});
// These run one command with their own input.
constexpr auto kWrappers = std::to_array<std::string_view>({"sudo", "doas", "time", "timeout"});

std::string ParentProcess(const std::string& pid) {
  return std::string(ValueAfter(ReadTrimmed("/proc/" + pid + "/status"), "PPid:"));
}

// Not its name, which is a script's own.
std::string ProgramOf(const std::string& pid) {
  std::array<char, 4096> path{};
  const bool known = readlink(("/proc/" + pid + "/exe").c_str(), path.data(), path.size() - 1) > 0;
  const std::string_view text = known ? path.data() : "";
  const std::string_view name = text.substr(text.rfind('/') + 1);
  return name == "busybox" ? ReadTrimmed("/proc/" + pid + "/comm") : std::string(name);
}

// True for `producer | podloopctl`. An inherited pipe, as under ssh or cron, is not the output of a sibling.
bool IsFedBySibling(const struct stat& pipe) {
  std::string shell = ParentProcess("self");
  while (std::ranges::count(kWrappers, ProgramOf(shell)) > 0) shell = ParentProcess(shell);
  if (std::ranges::count(kShells, ProgramOf(shell)) == 0) return false;
  const Result<std::vector<std::string>> pids = ListFolder("/proc");
  return pids && std::ranges::any_of(*pids, [&](const std::string& pid) {
           struct stat output{};
           return ParseNumber<int>(pid) && ParentProcess(pid) == shell &&
                  stat(("/proc/" + pid + "/fd/1").c_str(), &output) == 0 && output.st_ino == pipe.st_ino &&
                  output.st_dev == pipe.st_dev;
         });
}

}  // namespace

UnaskedInput::UnaskedInput(int fd) : fd_(fd) {
  struct stat input{};
  if (fstat(fd, &input) != 0) return;
  // A file that has been read from belongs to that reader, as in `while read ...; done < file`.
  is_unread_file_ = S_ISREG(input.st_mode) && input.st_size > 0 && lseek(fd, 0, SEEK_CUR) == 0;
  is_pipe_ = S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode);
  in_pipeline_ = is_pipe_ && IsFedBySibling(input);
}

bool UnaskedInput::IsThere() const { return is_unread_file_ || Holds(in_pipeline_ ? kProducerWaitMilliseconds : 0); }

bool UnaskedInput::HasCome() const { return Holds(in_pipeline_ ? -1 : 0); }

bool UnaskedInput::Holds(int wait_milliseconds) const {
  pollfd readable{.fd = fd_, .events = POLLIN};
  int bytes = 0;
  return is_pipe_ && poll(&readable, 1, wait_milliseconds) > 0 && ioctl(fd_, FIONREAD, &bytes) == 0 && bytes > 0;
}

}  // namespace podloop::ctl
