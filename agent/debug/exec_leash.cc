#include "agent/debug/exec_leash.h"

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/files.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop::debug {
namespace {

// The runtime's child leads a session, and its parent is outside the container. A daemon that the command started has
// the mark too, but its parent is inside.
bool IsStartedByRuntime(pid_t pid) {
  const std::string stat = ReadTrimmed("/proc/" + std::to_string(pid) + "/stat");
  // After the name: state, parent, group, session.
  const std::vector<std::string_view> fields = Words(std::string_view(stat).substr(stat.rfind(')') + 1));
  if (fields.size() < 4 || ParseNumber<pid_t>(fields[3]) != pid) return false;
  std::error_code unreadable;
  return std::filesystem::equivalent("/proc/" + std::string(fields[1]) + "/ns/pid", "/proc/self/ns/pid", unreadable);
}

bool HasMark(pid_t pid, const std::string& mark) {
  const Result<std::string> environment = ReadFile("/proc/" + std::to_string(pid) + "/environ");
  return environment && std::ranges::count(Split(*environment, '\0'), mark) > 0;
}

}  // namespace

std::vector<std::string> LauncherProbe() { return {"env", "sh", "-c", ":"}; }

Launchers LaunchersFrom(const Result<cri::ExecOutput>& probed) {
  if (!probed) return Launchers::kNone;
  if (probed->exit_code == 0) return Launchers::kEnvAndShell;
  return probed->exit_code == 127 && probed->err.starts_with("env:") ? Launchers::kEnv : Launchers::kNone;
}

std::optional<std::vector<std::string>> Leashed(const cri::StreamRequest& request, Launchers launchers,
                                                const std::string& mark) {
  // `env` would take a program with = in its name for a variable.
  if (launchers == Launchers::kNone || request.command.front().find('=') != std::string::npos) return std::nullopt;
  std::vector<std::string> command{"env", mark};
  if (request.input && !request.tty && launchers == Launchers::kEnvAndShell) {
    // containerd ends a command's input, as if that were all of it, once its output is closed: `exec cat >file` would
    // lose data and succeed. This shell holds the output open.
    command.insert(command.end(), {"sh", "-c", R"(env -- "$@"; exit $?)", "sh"});
  }
  command.insert(command.end(), request.command.begin(), request.command.end());
  return command;
}

void SignalLeashed(const std::string& mark, int signal) {
  const Result<std::vector<std::string>> names = ListFolder("/proc");
  if (!names) return;
  for (const std::string& name : *names) {
    const pid_t pid = ParseNumber<pid_t>(name).value_or(0);
    if (pid > 1 && IsStartedByRuntime(pid) && HasMark(pid, mark)) kill(-pid, signal);
  }
}

}  // namespace podloop::debug
