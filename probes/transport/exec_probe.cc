#include "probes/transport/exec_probe.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/expansion.h"
#include "base/loop/async.h"
#include "base/text.h"

namespace podloop {
namespace {

using Command = std::vector<std::string>;

// The runtime gets this long after the timeout to report it, and as long again to show that it is alive.
constexpr Duration kExecAllowance = 1s;
constexpr size_t kMostOutputBytes = 10 << 10;
constexpr size_t kMostArgumentBytes = 128 << 10;  // The kernel's limit.

enum class Responsive { kNothing, kRuntimeOnly, kContainer };

// Whether the manifest gives the container that variable, but does not spell its value out.
bool IsIndirect(const Container& container, std::string_view name) {
  const auto last = std::ranges::find(container.env.rbegin(), container.env.rend(), name, &EnvVar::name);
  if (last == container.env.rend()) return !container.env_from.empty();
  const auto* const literal = std::get_if<std::string>(&last->value);
  return literal == nullptr || literal->find('$') != std::string::npos;
}

Result<Command> ExpandCommand(Command command, const std::function<const std::string*(std::string_view)>& look_up) {
  for (std::string& word : command) {
    std::optional<std::string> expanded = ExpandVariables(word, look_up, kMostArgumentBytes);
    if (!expanded) return Error{"the command is too long once its variables are expanded", Code::kInvalid};
    word = std::move(*expanded);
  }
  return command;
}

// Only the runtime knows what an instance got: a Secret may have changed since, or the agent restarted.
Task<Result<Command>> LearnCommand(Loop& loop, const ExecRunner& runner, const ProbeRequest& request) {
  const Command& written = std::get<ExecAction>(*request.handler).command;
  const StringMap literals = LiteralVariables(*request.container);
  StringMap received;
  bool needs_runtime = false;
  const auto look_up = [&](std::string_view name) {
    const bool indirect = IsIndirect(*request.container, name);
    needs_runtime |= indirect;
    const StringMap& variables = indirect && received.contains(name) ? received : literals;
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : &found->second;
  };
  Result<Command> command = ExpandCommand(written, look_up);
  if (!needs_runtime) co_return command;
  auto told = co_await WithTimeout(loop, request.timeout + kExecAllowance, runner.variables(request.pod, request.id));
  if (told && told->Is(Code::kUnimplemented)) co_return command;
  if (!told || !*told)
    co_return Error{"the runtime does not say what the container's variables are", Code::kUnavailable};
  received = std::move(**told);
  co_return ExpandCommand(written, look_up);
}

Redaction WithoutRequest(const ProbeRequest& request, const std::string& text) {
  Redaction redaction(text.substr(0, kMostOutputBytes));
  redaction.HideHandler(*request.handler);
  if (request.expanded_command != nullptr) {
    // A variable may be too short to be sought by itself.
    const Command& written = std::get<ExecAction>(*request.handler).command;
    for (size_t i = 0; i < written.size(); ++i) {
      if (const std::string& word = request.expanded_command->at(i); word != written[i]) redaction.Hide(word);
    }
  }
  return redaction;
}

// A runtime that is out of reach cannot be asked for the container's values, and has not quoted them either.
Task<std::string> ShownError(Loop& loop, const ExecRunner& runner, const ProbeRequest& request, Error error) {
  if (error.code == Code::kUnavailable) co_return WithoutRequest(request, error.message).Text();
  co_return co_await Shown(loop, runner, request, std::move(error.message));
}

Task<> FindResponsive(const ExecRunner& runner, const ProbeRequest& request, Responsive& found) {
  const bool is_up = co_await runner.is_up();
  if (!is_up) co_return;
  found = Responsive::kRuntimeOnly;
  const bool answers = co_await runner.answers(request.pod, request.id);
  if (answers) found = Responsive::kContainer;
}

Task<> AwaitOverdue(Loop& loop, const ExecRunner& runner, const ProbeRequest& request, Responsive& responsive) {
  co_await Sleep(loop, request.timeout + kExecAllowance);
  const TimePoint end = loop.Now() + kExecAllowance;
  co_await WithTimeout(loop, kExecAllowance, FindResponsive(runner, request, responsive));
  co_await Sleep(loop, end - loop.Now());
}

ProbeOutcome OutcomeOfLateExec(Seconds timeout, std::optional<Responsive> unreturned) {
  ProbeOutcome late{.kind = ProbeOutcome::Kind::kFailure,
                    .message = "command timed out after " + FormatDuration(timeout),
                    .fault = {ProbeFault::Kind::kTimedOut}};
  if (unreturned == Responsive::kContainer) {
    late.detail = "the runtime did not return from the exec";
  } else if (unreturned == Responsive::kRuntimeOnly) {
    late.kind = ProbeOutcome::Kind::kUnanswered;
    late.message += "; the runtime answers no call about this container";
  } else if (unreturned) {
    late.kind = ProbeOutcome::Kind::kError;
    late.message += "; the runtime answers no call at all";
  }
  return late;
}

// A runtime that is starting or stopping refuses execs too, and then it refuses other calls as well.
Task<ProbeOutcome> OutcomeOfRefusedExec(Loop& loop, const ExecRunner& runner, const ProbeRequest& request,
                                        Error error) {
  Responsive responsive = Responsive::kNothing;
  if (error.code != Code::kUnavailable && error.code != Code::kExhausted) {
    co_await WithTimeout(loop, kExecAllowance, FindResponsive(runner, request, responsive));
  }
  std::string message = co_await ShownError(loop, runner, request, std::move(error));
  co_return ProbeOutcome{.kind = ProbeOutcome::Kind::kError,
                         .message = std::move(message),
                         .blame = responsive == Responsive::kContainer ? ProbeBlame::kProbe : ProbeBlame::kNode};
}

}  // namespace

Task<ProbeOutcome> ProbeByExec(Loop& loop, const ExecRunner& runner, ProbeRequest request) {
  using enum ProbeOutcome::Kind;
  Command own;
  if (request.expanded_command == nullptr) request.expanded_command = &own;
  if (request.expanded_command->empty()) {
    Result<Command> command = co_await LearnCommand(loop, runner, request);
    if (!command) {
      co_return ProbeOutcome{.kind = kError,
                             .message = command.error().message,
                             .blame = command.Is(Code::kInvalid) ? ProbeBlame::kProbe : ProbeBlame::kNode};
    }
    *request.expanded_command = std::move(*command);
  }

  Responsive responsive = Responsive::kNothing;
  auto result = co_await Unless(loop, AwaitOverdue(loop, runner, request, responsive),
                                runner.run(request.pod, request.id, *request.expanded_command, request.timeout));
  if (!result) co_return OutcomeOfLateExec(request.timeout, responsive);
  if (result->Is(Code::kTimeout)) co_return OutcomeOfLateExec(request.timeout, std::nullopt);
  if (!*result) co_return co_await OutcomeOfRefusedExec(loop, runner, request, result->error());
  if ((*result)->exit_code == 0) co_return ProbeOutcome();
  std::string output = co_await Shown(loop, runner, request, std::move((*result)->output));
  co_return ProbeOutcome{kFailure, std::move(output), fmt::format("exit code {}", (*result)->exit_code)};
}

Task<Status> HookByExec(Loop& loop, const ExecRunner& runner, ProbeRequest request) {
  const Command& command = std::get<ExecAction>(*request.handler).command;
  const Result<CommandResult> result = co_await runner.run(request.pod, request.id, command, request.timeout);
  if (!result) {
    std::string message = co_await ShownError(loop, runner, request, result.error());
    co_return Reworded(result.error(), std::move(message));
  }
  if (result->exit_code == 0) co_return Status();
  const std::string said = co_await Shown(loop, runner, request, result->output);
  co_return Error{fmt::format("command exited with {}: {}", result->exit_code, said)};
}

Task<std::string> Shown(Loop& loop, const ExecRunner& runner, const ProbeRequest& request, std::string text) {
  if (text.empty()) co_return text;
  // A verdict does not wait long for its explanation.
  const auto shown =
      co_await WithTimeout(loop, kExecAllowance, runner.redact(request.pod, request.id, WithoutRequest(request, text)));
  co_return ValidUtf8(shown.value_or("<withheld>"));
}

}  // namespace podloop
