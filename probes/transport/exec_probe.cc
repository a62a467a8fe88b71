#include "probes/transport/exec_probe.h"

#include <fmt/core.h>

#include "api/expansion.h"
#include "base/loop/async.h"
#include "base/text.h"

namespace podloop {
namespace {

// The runtime gets this long after the timeout to report it, and as long again to show that it is alive.
constexpr Duration kExecAllowance = 1s;
constexpr size_t kMostOutputBytes = 10 << 10;
constexpr size_t kMostArgumentBytes = 128 << 10;  // The kernel's limit.

// As in the kubelet's ExpandContainerCommandOnlyStatic, a variable that is not a literal is empty.
std::optional<std::vector<std::string>> ExpandCommand(std::vector<std::string> command, const Container& container) {
  const std::string empty;
  const auto look_up = [&](std::string_view name) {
    const std::string* value = nullptr;
    for (const EnvVar& variable : container.env) {
      if (variable.name != name) continue;
      const auto* const literal = std::get_if<std::string>(&variable.value);
      value = literal != nullptr ? literal : &empty;
    }
    return value;
  };
  for (std::string& word : command) {
    std::optional<std::string> expanded = ExpandVariables(word, look_up, kMostArgumentBytes);
    if (!expanded) return std::nullopt;
    word = std::move(*expanded);
  }
  return command;
}

Task<> AwaitOverdue(Loop& loop, const ExecRunner& runner, const ProbeRequest& request, bool& runtime_answers) {
  co_await Sleep(loop, request.timeout + kExecAllowance);
  const TimePoint end = loop.Now() + kExecAllowance;
  const auto answered = co_await WithTimeout(loop, kExecAllowance, runner.answers(request.pod->uid, request.id));
  runtime_answers = answered.value_or(false);
  co_await Sleep(loop, end - loop.Now());
}

}  // namespace

Task<ProbeOutcome> ProbeByExec(Loop& loop, const ExecRunner& runner, ProbeRequest request) {
  using enum ProbeOutcome::Kind;
  const std::vector<std::string>& written = std::get<ExecAction>(*request.handler).command;
  std::optional<std::vector<std::string>> command = ExpandCommand(written, *request.container);
  if (!command) co_return ProbeOutcome{kError, "the command is too long once its variables are expanded"};

  bool runtime_answers = false;
  const auto result = co_await Unless(loop, AwaitOverdue(loop, runner, request, runtime_answers),
                                      runner.run(request.pod->uid, request.id, std::move(*command), request.timeout));
  if (result && *result) {
    const bool passed = (*result)->exit_code == 0;
    co_return ProbeOutcome{passed ? kSuccess : kFailure, (*result)->output.substr(0, kMostOutputBytes),
                           passed ? "" : fmt::format("exit code {}", (*result)->exit_code)};
  }
  if (result && !result->Is(Code::kTimeout)) co_return ProbeOutcome{kError, result->error().message};
  // The command as written, since the expanded one holds env values.
  ProbeOutcome late{.kind = kFailure,
                    .message = fmt::format("command timed out: \"{}\" timed out after {}", Join(written, " "),
                                           FormatDuration(request.timeout)),
                    .fault = {ProbeFault::Kind::kTimedOut}};
  if (!result && runtime_answers) {
    late.detail = "the runtime did not return from the exec";
  } else if (!result) {
    late.kind = kUnanswered;
    late.message += "; the runtime answers no call about this container";
  }
  co_return late;
}

Task<Status> HookByExec(const ExecRunner& runner, ProbeRequest request) {
  const std::vector<std::string>& command = std::get<ExecAction>(*request.handler).command;
  const Result<CommandResult> result = co_await runner.run(request.pod->uid, request.id, command, request.timeout);
  if (!result) co_return result.error();
  if (result->exit_code == 0) co_return Status();
  co_return Error{fmt::format("command '{}' exited with {}: {}", Join(command, " "), result->exit_code,
                              ValidUtf8(result->output.substr(0, kMostOutputBytes)))};
}

}  // namespace podloop
