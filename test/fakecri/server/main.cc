#include <fmt/core.h>
#include <getopt.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "base/text.h"
#include "test/fakecri/server/cri_service.h"
#include "test/fakecri/server/remote_control.h"

namespace podloop {
namespace {

constexpr const char* kHelp = R"(A CRI v1 runtime with no containers, for trying and testing a node agent.

Usage: podloop-fakecri --socket PATH [OPTION...]

  --socket PATH       The unix socket to serve.
  --commands          Read commands from standard input, which must be a pipe or a terminal.
  --latency DURATION  How long each call takes (default 0s).
  --no-events         Do not offer GetContainerEvents, like containerd 1.6.
  --crio              Act as CRI-O does with its defaults: no events, sandboxes without a process, digests as
                      image_ref, and a repeated creation answered with the first one's id.
  --help

It prints "ready" once it listens. Any image can be pulled. A container runs until it is stopped, and every
exec succeeds. Pod addresses are in 127.0.0.0/8, so HTTP and TCP probes reach this machine's own listeners.
No logs are written.

The pod annotation fakecri/behaviour, or fakecri/behaviour.CONTAINER for one container, holds any of these words:

  exit-after=2s  exit-code=1  exit-reason=OOMKilled  start-error=TEXT
  ignore-sigterm  stop-delay=1s  stop-code=143
  exec-code=1  exec-output=TEXT  exec-takes=5s

Commands, one a line. Each answer ends with the line "ok" or "error: ...". POD is the pod's whole name.

  list                         Pod, container, attempt and state of each container.
  calls                        How often each method has been called.
  exit POD CONTAINER CODE      End a container's process.
  kill-sandbox POD             End a sandbox's process.
  set POD CONTAINER WORD...    Add to the annotations' words, for later execs and starts.
  fault METHOD WORD...         Spoil calls of a CRI method, such as StartContainer, with delay=1s, fail, hang or
                               lose-reply; limit that with pod=POD and times=N.
  clear                        Undo every "set" and "fault".
  runtime down|up              While down, every call fails as Unavailable, hung ones too. Containers run on.
  network down|up              The NetworkReady condition.
  reboot                       Every process has exited.
  wipe                         A reboot that also loses all sandboxes and containers.
)";

constexpr int kUsageError = 2;

struct Options {
  std::string socket;
  bool commands = false;
  bool events = true;
  bool crio = false;
  bool help = false;
  Duration latency{};
};

std::optional<Options> ParseOptions(int argc, char** argv) {
  const option known[] = {{"socket", required_argument, nullptr, 's'},
                          {"commands", no_argument, nullptr, 'c'},
                          {"latency", required_argument, nullptr, 'l'},
                          {"no-events", no_argument, nullptr, 'n'},
                          {"crio", no_argument, nullptr, 'o'},
                          {"help", no_argument, nullptr, 'h'},
                          {}};
  Options options;
  for (int letter = 0; (letter = getopt_long(argc, argv, "h", known, nullptr)) != -1;) {
    const auto latency = letter == 'l' ? ParseDuration(optarg) : options.latency;
    if (letter == '?' || !latency) return std::nullopt;
    options.latency = *latency;
    if (letter == 's') options.socket = optarg;
    if (letter == 'c') options.commands = true;
    if (letter == 'n') options.events = false;
    if (letter == 'o') options.crio = true;
    if (letter == 'h') options.help = true;
  }
  if (!options.help && (options.socket.empty() || optind != argc)) return std::nullopt;
  return options;
}

void Say(std::string_view text) {
  std::ignore = std::fwrite(text.data(), 1, text.size(), stdout);
  std::ignore = std::fflush(stdout);
}

// Runs the whole lines that have arrived. False once the input has ended.
bool ReadCommands(RemoteControl& control, std::string& pending) {
  std::array<char, 4096> buffer;
  const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
  if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
  pending.append(buffer.data(), count);
  for (size_t end = 0; (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1)) {
    const auto answer = control.Run(std::string_view(pending).substr(0, end));
    Say(answer ? *answer + "ok\n" : "error: " + Printable(answer.error().message) + "\n");
  }
  return true;
}

Status Serve(const Options& options) {
  UvLoop loop;
  FakeRuntime fake(loop);
  fake.latency = options.latency;
  fake.has_events = options.events;
  if (options.crio) fake.dialect = FakeDialect::kCrio;
  RemoteControl control(fake);
  const auto server = rpc::Server::Listen(loop, options.socket, CriService(fake));
  if (!server) return server.error();

  std::string pending;
  std::optional<FdWatch> input;
  if (options.commands) {
    auto watch = FdWatch::Start(loop, STDIN_FILENO, [&] {
      if (!ReadCommands(control, pending)) input.reset();
    });
    if (!watch) return Error{"--commands needs a pipe or a terminal as standard input"};
    input = std::move(*watch);
  }
  const SignalWatch terminated(loop, SIGTERM, [&] { loop.Stop(); });
  const SignalWatch interrupted(loop, SIGINT, [&] { loop.Stop(); });
  Say("ready\n");
  loop.Run();
  return {};
}

}  // namespace
}  // namespace podloop

int main(int argc, char** argv) {
  const auto options = podloop::ParseOptions(argc, argv);
  if (!options) {
    fmt::print(stderr, "usage: podloop-fakecri --socket PATH [OPTION...]; see --help\n");
    return podloop::kUsageError;
  }
  if (options->help) {
    podloop::Say(podloop::kHelp);
    return 0;
  }
  const podloop::Status served = podloop::Serve(*options);
  if (!served) fmt::print(stderr, "podloop-fakecri: {}\n", served.error().message);
  return served ? 0 : 1;
}
