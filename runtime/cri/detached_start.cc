#include "runtime/cri/detached_start.h"

#include <fmt/core.h>

#include <csignal>

#include "base/process/command.h"
#include "runtime/cri/cri_client.h"

namespace podloop {
namespace {

constexpr std::string_view kCallerWord = "start-container";
// Far past the agent's own patience, since giving up is what would kill the container.
constexpr Duration kLongestStart = 1h;
// Each takes some memory. One that hangs gives up its turn, so that it cannot hold up other pods.
constexpr size_t kCallersAtOnce = 8;
constexpr Duration kLongestTurn = 3s;
// An error's code travels in the exit code, above those that a failed exec gives.
constexpr int kFirstErrorExit = 64;
constexpr int kLastErrorExit = kFirstErrorExit + static_cast<int>(Code::kExhausted);

Task<> CallAndStop(UvLoop& loop, CriClient& runtime, ContainerId id, Status& outcome) {
  outcome = co_await runtime.StartContainer(std::move(id));
  loop.Stop();
}

}  // namespace

DetachedStarts::DetachedStarts(UvLoop& loop, std::string endpoint)
    : loop_(loop), endpoint_(std::move(endpoint)), turns_(loop, kCallersAtOnce) {}

Task<Status> DetachedStarts::Start(ContainerId id) {
  Semaphore::Permit turn = co_await turns_.Acquire();
  Timer turn_end(loop_, [&turn] { turn.reset(); });
  turn_end.Start(kLongestTurn);
  Command command{.arguments = {"/proc/self/exe", std::string(kCallerWord), endpoint_, id.value},
                  .timeout = kLongestStart,
                  .outlives_owner = true};
  const Result<CommandExit> ended = co_await RunCommand(loop_, std::move(command));
  if (!ended) co_return Error{"cannot call the runtime: " + ended.error().message, Code::kUnavailable};
  if (ended->Succeeded()) co_return Status();
  if (ended->status < kFirstErrorExit || ended->status > kLastErrorExit) {
    co_return Error{"the process that called the runtime has gone: " + Describe(*ended), Code::kUnavailable};
  }
  co_return Error{ended->output, static_cast<Code>(ended->status - kFirstErrorExit)};
}

std::optional<int> RunAsDetachedCaller(std::span<char* const> arguments) {
  if (arguments.size() != 4 || arguments[1] != kCallerWord) return std::nullopt;
  // systemd sends this to every process of a unit that stops or has crashed, and then waits for them.
  std::signal(SIGTERM, SIG_IGN);
  RuntimeSettings settings;
  settings.endpoint = arguments[2];
  settings.request_timeout = kLongestStart;
  UvLoop loop;
  CriClient runtime(loop, settings);
  Status outcome;
  TaskGroup call;
  call.Spawn(CallAndStop(loop, runtime, ContainerId(arguments[3]), outcome));
  if (!call.empty()) loop.Run();
  if (outcome) return 0;
  fmt::print("{}", outcome.error().message);
  return kFirstErrorExit + static_cast<int>(outcome.error().code);
}

}  // namespace podloop
