#pragma once

// CRI cannot end a streamed command, and containerd leaves it running when its client goes. So the command is started
// through the container's `env` with a mark that no other process has, by which the agent finds it.

#include <string>
#include <vector>

#include "runtime/cri_types.h"

namespace podloop::debug {

// What a container has to start a command with. A shell counts only if it hands on the whole environment.
enum class Launchers { kNone, kEnv, kEnvAndSh, kEnvAndBash };
inline bool HasShell(Launchers launchers) { return launchers > Launchers::kEnv; }

std::vector<std::string> LauncherProbe();
Launchers LaunchersFrom(const Result<cri::ExecOutput>& probed);

// containerd ends a command's input, as if that were all of it, once its output is closed, and tells nobody. Leashed
// prevents that where there is a shell.
bool MayCutInput(const cri::StreamRequest& request, std::string_view runtime_name);

// `mark` is NAME=value. Gives nothing if the command cannot be marked.
std::optional<std::vector<std::string>> Leashed(const cri::StreamRequest& request, Launchers launchers,
                                                std::string_view runtime_name, const std::string& mark);

// Signals the command's process group, if the command itself still runs. What it has left behind is spared. It blocks.
void SignalLeashed(const std::string& mark, int signal);

}  // namespace podloop::debug
