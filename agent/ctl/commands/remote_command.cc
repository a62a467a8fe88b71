#include "agent/ctl/commands/remote_command.h"

namespace podloop::ctl {
namespace {

Task<> AwaitInterrupt(UvLoop& loop, Interrupts& interrupts) {
  Condition signalled(loop);
  const Result<FdWatch> watch = FdWatch::Start(loop, interrupts.fd(), [&] { signalled.Notify(); });
  while (!interrupts.Take().interrupted) co_await signalled.Wait();
}

}  // namespace

Result<int> RemoteCommands::Run(const std::vector<std::string>& command, const ExecPlumbing& plumbing) {
  // The agent makes up to three calls to the runtime first.
  constexpr Duration kStartTime = 3 * Client::kPatience;
  const json::object body{{"command", ToJson(command)},
                          {"stdin", plumbing.input >= 0},
                          {"tty", plumbing.tty},
                          {"mustKeepInput", plumbing.must_keep_input},
                          {"mustEndWithClient", plumbing.timeout.has_value()}};
  HttpRequest request{.method = "POST",
                      .target = pod_.Route("exec-stream", {{{"container", container_}}}),
                      .headers = {{"Connection", "Upgrade"},
                                  {"Upgrade", "SPDY/3.1"},
                                  {"X-Stream-Protocol-Version", "v4.channel.k8s.io"}},
                      .body = json::serialize(body)};
  UvLoop& loop = client_.loop();
  const Duration limit = plumbing.timeout ? std::min(kStartTime, *plumbing.timeout + 10s) : kStartTime;
  auto outcome = RunToEnd(loop, Unless(loop, AwaitInterrupt(loop, interrupts_),
                                       WithTimeout(loop, limit, client_.Open(std::move(request)))));
  if (!outcome) return SystemError("exec", EINTR);
  if (!*outcome) return Error{"timed out: the command has not started in " + FormatDuration(limit), Code::kTimeout};
  Result<HttpStream>& answer = **outcome;
  if (answer.Is(Code::kNotFound) && answer.error().message == "no such route") {
    return Error{"the running podloop is too old for this; `systemctl restart podloop` leaves the pods running",
                 Code::kUnimplemented};
  }
  if (!answer) return answer.error();
  HttpConnection& connection = *answer->connection;
  return RunExecSession(connection.stream().fd(), connection.TakeUnread(), plumbing, interrupts_);
}

}  // namespace podloop::ctl
