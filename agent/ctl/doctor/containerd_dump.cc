#include "agent/ctl/doctor/containerd_dump.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <filesystem>

#include "base/files.h"
#include "base/process/command.h"
#include "base/text.h"

namespace podloop::ctl {

std::string ConfigFileIn(std::string_view cmdline) {
  bool comes_next = false;
  for (std::string_view word : Split(cmdline, '\0')) {
    if (comes_next) return std::string(word);
    if (word.starts_with("--")) word.remove_prefix(1);
    const std::string_view flag = word.substr(0, word.find('='));
    if (flag != "-c" && flag != "-config") continue;
    if (flag != word) return std::string(word.substr(flag.size() + 1));
    comes_next = true;
  }
  return "";
}

std::string SandboxImageIn(std::string_view dump) {
  std::string image;
  bool in_pinned_images = false;
  for (std::string_view line : Split(dump, '\n')) {
    line = Trim(line);
    if (line.starts_with('[')) in_pinned_images = line.ends_with(".pinned_images]");
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string_view key = Trim(line.substr(0, equals));
    const std::string_view quoted = Trim(line.substr(equals + 1));
    if (quoted.size() <= 2) continue;
    const std::string_view value = quoted.substr(1, quoted.size() - 2);
    // Some releases dump a file of the older format unconverted, beside the defaults that it overrides.
    if (key == "sandbox_image") return std::string(value);
    if (key == "sandbox" && in_pinned_images) image = value;
  }
  return image;
}

Task<Result<std::string>> DumpedSandboxImage(UvLoop& loop, int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  // What is run here runs as root, so it must be something that root runs already.
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid <= 0 || peer.uid != 0) {
    co_return Error{"its socket is not served by a visible process of root's"};
  }
  const std::string process = fmt::format("/proc/{}", peer.pid);
  std::error_code unreadable;
  const std::string program = std::filesystem::read_symlink(process + "/exe", unreadable).filename();
  const Result<std::string> cmdline = ReadFile(process + "/cmdline");
  if (!cmdline || (program != "containerd" && program != "containerd (deleted)")) {
    co_return Error{"its socket is not served by a program named containerd"};
  }
  Command command{.arguments = {process + "/exe"}, .timeout = 1min, .capture_errors = true};
  if (const std::string file = ConfigFileIn(*cmdline); !file.empty()) {
    command.arguments.push_back(fmt::format("--config={}", file.starts_with('/') ? file : process + "/cwd/" + file));
  }
  command.arguments.insert(command.arguments.end(), {"config", "dump"});
  const Result<CommandExit> dump = co_await RunCommand(loop, std::move(command));
  if (!dump || !dump->Succeeded()) {
    co_return Error{"`containerd config dump` failed: " + (dump ? Describe(*dump) : dump.error().message)};
  }
  std::string image = SandboxImageIn(dump->output);
  if (image.empty()) co_return Error{"`containerd config dump` names none"};
  co_return image;
}

}  // namespace podloop::ctl
