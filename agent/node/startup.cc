#include "agent/node/startup.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "agent/node/same_file.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop {
namespace {

// The lock is on the folder itself, since a full or read-only disk would refuse a new file.
Result<UniqueFd> LockRootFolder(const std::string& root) {
  if (const Status made = MakeFolders(root, 0750); !made) log::Warn("{}", made.error().message);
  auto folder = OpenFile(NearestExisting(root), O_RDONLY | O_DIRECTORY);
  if (!folder) return folder.error();
  if (flock(folder->get(), LOCK_EX | LOCK_NB) == 0) return folder;
  if (errno == EWOULDBLOCK) {
    return Error{fmt::format("another podloop is already running with --root-dir {}; two agents would stop each "
                             "other's pods. Stop it first: systemctl stop podloop",
                             root),
                 Code::kAlreadyExists};
  }
  log::Warn("{}; a second podloop would go unnoticed", SystemError("cannot lock " + root, errno).message);
  return folder;
}

// Nothing for a process that only prints and exits, or that has already ended.
std::optional<std::string> RootDirOf(std::string_view command_line) {
  const auto words = Split(command_line, '\0');
  if (words.empty()) return std::nullopt;
  std::string_view root = "/var/lib/kubelet";
  for (size_t i = 1; i < words.size(); ++i) {
    if (words[i] == "--version" || words[i] == "--help") return std::nullopt;
    if (words[i - 1] == "--root-dir") root = words[i];
    if (words[i].starts_with("--root-dir=")) root = words[i].substr(words[i].find('=') + 1);
  }
  return std::string(root);
}

bool IsKubeletOfThisNode(const std::string& process, const std::string& root) {
  if (ReadTrimmed(process + "/comm") != "kubelet") return false;
  // podloop may be installed under that name; its own kind is kept out by the lock.
  if (IsSameFile(process + "/exe", "/proc/self/exe")) return false;
  // One in a container is the kubelet of another node.
  if (!IsSameFile(process + "/ns/pid", "/proc/self/ns/pid")) return false;
  const auto theirs = RootDirOf(ReadTrimmed(process + "/cmdline"));
  return theirs && IsSameFile(process + (theirs->starts_with('/') ? "/root" : "/cwd/") + *theirs, root);
}

void SetOomScore(int score) {
  const std::string path = "/proc/self/oom_score_adj";
  const auto file = OpenFile(path, O_WRONLY);
  const Status set = file ? WriteAll(file->get(), std::to_string(score), path) : file.error();
  if (!set) log::Warn("oomScoreAdj is not applied: {}", set.error().message);
}

void SetOpenFileLimit(rlim_t wanted) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{wanted, std::max(wanted, limit.rlim_max)};
  if (setrlimit(RLIMIT_NOFILE, &raised) == 0) return;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
  log::Warn("maxOpenFiles is {}, but this process may open only {}", wanted, limit.rlim_cur);
}

}  // namespace

Status RefuseBesideKubelet(const std::string& root) {
  const auto names = ListFolder("/proc");
  if (!names) return names.error();
  for (const std::string& name : *names) {
    const auto pid = ParseNumber<pid_t>(name);
    // The parent may be a wrapper script called kubelet.
    if (!pid || *pid == getppid() || !IsKubeletOfThisNode("/proc/" + name, root)) continue;
    return Error{fmt::format("a kubelet is running (pid {}) with --root-dir {}; two agents would stop each other's "
                             "pods. Stop it first, which leaves its pods running: systemctl disable --now kubelet",
                             *pid, root),
                 Code::kAlreadyExists};
  }
  return {};
}

Status RefuseSwap() {
  const std::string swaps = ReadTrimmed("/proc/swaps");
  const auto lines = Split(swaps, '\n');
  if (lines.size() < 2) return {};
  return Error{fmt::format("swap is on ({}): turn it off with swapoff -a, or set failSwapOn: false",
                           lines[1].substr(0, lines[1].find(' '))),
               Code::kInvalid};
}

Result<UniqueFd> ClaimNode(const Settings& settings) {
  auto lock = LockRootFolder(settings.paths.root_dir);
  if (!lock) return lock;
  if (const Status alone = RefuseBesideKubelet(settings.paths.root_dir); !alone) return alone.error();
  if (const Status swap = settings.node.fail_swap_on ? RefuseSwap() : Status(); !swap) return swap.error();
  if (settings.node.fail_cgroup_v1 && !PathExists("/sys/fs/cgroup/cgroup.controllers")) {
    return Error{"the machine uses cgroup v1, and failCgroupV1 is true", Code::kInvalid};
  }
  SetOomScore(settings.node.oom_score_adj);
  SetOpenFileLimit(settings.node.max_open_files);
  return lock;
}

}  // namespace podloop
