#include <sys/stat.h>
#include <unistd.h>

#include "agent/ctl/commands/commands.h"
#include "agent/ctl/commands/name_lookup.h"
#include "agent/ctl/commands/remote_command.h"
#include "agent/ctl/streams/unasked_input.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

// The runtime keeps the timeout here, but the output comes at the end.
Result<int> ExecWithoutStreams(Client& client, const PodAddress& pod, const Options& options) {
  const json::object body{{"command", ToJson(options.words)},
                          {"timeoutSeconds", std::chrono::ceil<Seconds>(options.timeout.value_or(0s)).count()}};
  const auto answer = client.Call({.method = "POST",
                                   .target = pod.Route("exec", {{{"container", options.container}}}),
                                   .body = json::serialize(body)},
                                  std::nullopt);
  if (!answer) return answer.error();
  const JsonView output = *answer;
  Print(DecodeBase64(output["stdout"].Text()).value_or(""));
  Print(DecodeBase64(output["stderr"].Text()).value_or(""), stderr);
  const int64_t code = output["exitCode"].Int();
  return code >= 0 && code < 256 ? static_cast<int>(code) : kExitFailed;
}

// As opposed to a terminal or /dev/null.
bool IsPipeOrFile(int fd) {
  struct stat about{};
  return fstat(fd, &about) == 0 && !S_ISCHR(about.st_mode);
}

Result<int> ExecWithStreams(Client& client, const Options& options) {
  ExecPlumbing plumbing{.input = options.input ? STDIN_FILENO : -1,
                        .output = {STDOUT_FILENO},
                        .errors = {STDERR_FILENO},
                        .tty = options.tty,
                        .timeout = options.timeout > 0s ? options.timeout : std::nullopt,
                        .must_keep_input = !options.may_cut_input && IsPipeOrFile(STDIN_FILENO)};
  if (options.tty && options.input && isatty(STDIN_FILENO) == 0) {
    // A terminal would alter the bytes, and has no way to end them.
    Note("The input is not a terminal, so the command gets none.");
    plumbing.tty = false;
  }
  const Result<PodAddress> pod = OnePodNamed(client, ParseName(options.pod, options.ns));
  if (!pod) return pod.error();
  Result<int> code = RemoteCommands(client, *pod, options.container).Run(options.words, plumbing);
  if (code.Is(Code::kUnimplemented) && !options.input && !options.tty) return ExecWithoutStreams(client, *pod, options);
  if (code.Is(Code::kUnimplemented) && plumbing.timeout) return Error{"--timeout: " + code.error().message};
  if (!code && code.error().system_number == EPIPE) return 128 + SIGPIPE;
  return code;
}

}  // namespace

Result<int> Exec(Client& client, const Options& options) {
  if (options.input) return ExecWithStreams(client, options);
  const std::string advice = "Pass it on with `-i`, or leave it alone with `</dev/null`.";
  const UnaskedInput input(STDIN_FILENO);
  if (input.IsThere()) {
    Fail({"there is input, which the command would not get, so it was not run.\n" + advice});
    return kExitUsage;
  }
  Result<int> code = ExecWithStreams(client, options);
  if (code && *code == 0 && input.HasCome()) return Error{"input has come, and the command ran without it.\n" + advice};
  return code;
}

}  // namespace podloop::ctl
