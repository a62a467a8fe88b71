#include "agent/debug/exec_leash.h"

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/files.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop::debug {
namespace {

// Holds the output open while the command runs. Then it reads the rest of the input, or containerd would never report
// the exit.
constexpr const char* kInputKeeper = R"(env -- "$@"; code=$?; exec >/dev/null 2>&1; cat; exit $code)";

// dash and BusyBox's ash drop variables with names such as a.b, so where there is one a shell must show that it keeps
// them. With -p, bash runs no BASH_ENV.
constexpr const char* kShellFinder = R"sh(
grep -qzv '^[A-Za-z_][A-Za-z0-9_]*=' /proc/$$/environ; [ $? = 1 ] && exit 0
keeps() { case $(env a.b=kept "$@" -c env) in *a.b=kept*) true ;; *) false ;; esac; }
keeps sh && exit 0
keeps bash -p && exit 10
exit 11)sh";
constexpr int kOnlyBashWillDo = 10;
constexpr int kNoShellWillDo = 11;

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

std::vector<std::string> LauncherProbe() { return {"env", "sh", "-c", kShellFinder}; }

Launchers LaunchersFrom(const Result<cri::ExecOutput>& probed) {
  if (!probed) return Launchers::kNone;
  if (probed->exit_code == 0) return Launchers::kEnvAndSh;
  if (probed->exit_code == kOnlyBashWillDo) return Launchers::kEnvAndBash;
  const bool lacks_sh = probed->exit_code == 127 && probed->err.starts_with("env:");
  return lacks_sh || probed->exit_code == kNoShellWillDo ? Launchers::kEnv : Launchers::kNone;
}

bool MayCutInput(const cri::StreamRequest& request, std::string_view runtime_name) {
  return request.input && !request.tty && runtime_name == "containerd";
}

std::optional<std::vector<std::string>> Leashed(const cri::StreamRequest& request, Launchers launchers,
                                                std::string_view runtime_name, const std::string& mark) {
  // `env` would take a program with = in its name for a variable.
  if (launchers == Launchers::kNone || request.command.front().find('=') != std::string::npos) return std::nullopt;
  std::vector<std::string> command{"env", mark};
  if (HasShell(launchers) && MayCutInput(request, runtime_name)) {
    if (launchers == Launchers::kEnvAndBash) {
      command.insert(command.end(), {"bash", "-p"});
    } else {
      command.emplace_back("sh");
    }
    command.insert(command.end(), {"-c", kInputKeeper, "sh"});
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
