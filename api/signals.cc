#include "api/signals.h"

#include <fmt/core.h>

#include <csignal>
#include <string>
#include <utility>

namespace podloop {
namespace {

// In the order of CRI's enum, where the real-time signals follow.
constexpr std::pair<std::string_view, int> kNamedSignals[] = {
    {"SIGABRT", SIGABRT}, {"SIGALRM", SIGALRM}, {"SIGBUS", SIGBUS},       {"SIGCHLD", SIGCHLD},
    {"SIGCLD", SIGCHLD},  {"SIGCONT", SIGCONT}, {"SIGFPE", SIGFPE},       {"SIGHUP", SIGHUP},
    {"SIGILL", SIGILL},   {"SIGINT", SIGINT},   {"SIGIO", SIGIO},         {"SIGIOT", SIGIOT},
    {"SIGKILL", SIGKILL}, {"SIGPIPE", SIGPIPE}, {"SIGPOLL", SIGPOLL},     {"SIGPROF", SIGPROF},
    {"SIGPWR", SIGPWR},   {"SIGQUIT", SIGQUIT}, {"SIGSEGV", SIGSEGV},     {"SIGSTKFLT", SIGSTKFLT},
    {"SIGSTOP", SIGSTOP}, {"SIGSYS", SIGSYS},   {"SIGTERM", SIGTERM},     {"SIGTRAP", SIGTRAP},
    {"SIGTSTP", SIGTSTP}, {"SIGTTIN", SIGTTIN}, {"SIGTTOU", SIGTTOU},     {"SIGURG", SIGURG},
    {"SIGUSR1", SIGUSR1}, {"SIGUSR2", SIGUSR2}, {"SIGVTALRM", SIGVTALRM}, {"SIGWINCH", SIGWINCH},
    {"SIGXCPU", SIGXCPU}, {"SIGXFSZ", SIGXFSZ}};

// As runtimes count them, whatever C library a container has.
constexpr int kFirstRealTime = 34;
constexpr int kLastRealTime = 64;

std::string RealTimeName(int number) {
  const int above = number - kFirstRealTime;
  const int below = kLastRealTime - number;
  if (above <= below) return above == 0 ? "SIGRTMIN" : fmt::format("SIGRTMIN+{}", above);
  return below == 0 ? "SIGRTMAX" : fmt::format("SIGRTMAX-{}", below);
}

}  // namespace

std::optional<StopSignal> FindStopSignal(std::string_view name) {
  if (name.empty()) return std::nullopt;
  int cri_number = 0;
  for (const auto& [known, number] : kNamedSignals) {
    ++cri_number;
    if (known == name) return StopSignal{number, cri_number};
  }
  for (int number = kFirstRealTime; number <= kLastRealTime; ++number) {
    ++cri_number;
    if (RealTimeName(number) == name) return StopSignal{number, cri_number};
  }
  return std::nullopt;
}

}  // namespace podloop
