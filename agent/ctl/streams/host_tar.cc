#include "agent/ctl/streams/host_tar.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace podloop::ctl {

Result<std::unique_ptr<HostTar>> HostTar::Start(Job job, const std::string& folder) {
  const bool packs = job == Job::kPack;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("make a pipe", errno);
  UniqueFd ours(ends[packs ? 0 : 1]);
  const UniqueFd theirs(ends[packs ? 1 : 0]);
  const Result<UniqueFd> place = OpenFile(folder, O_RDONLY | O_DIRECTORY);
  if (!place) return place.error();

  std::vector<std::string> words{"tar", "--file=-", "--numeric-owner"};
  if (packs) {
    words.insert(words.end(), {"--create", "."});
  } else {
    words.insert(words.end(), {"--extract", "--no-same-owner", "--same-permissions", "--touch", "--ignore-zeros",
                               "--delay-directory-restore"});
  }
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  // So that no TAR_OPTIONS applies.
  std::array<char*, 1> no_environment{};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addfchdir_np(&actions, place->get());
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), packs ? STDOUT_FILENO : STDIN_FILENO);
  pid_t pid = 0;
  const int failure = posix_spawnp(&pid, "tar", &actions, nullptr, arguments.data(), no_environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return SystemError("start this machine's tar", failure);
  return std::make_unique<HostTar>(pid, std::move(ours));
}

HostTar::~HostTar() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  std::ignore = Finish();
}

Status HostTar::Finish() {
  pipe_ = UniqueFd();
  int status = -1;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  pid_ = 0;
  return status == 0 ? Status() : Error{"this machine's tar failed"};
}

}  // namespace podloop::ctl
