#include "base/process/command.h"

#include <csignal>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"
#include "test/support/catch.h"
#include "test/support/real_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

Command Shell(std::string script) { return {.arguments = {"sh", "-c", std::move(script)}}; }

struct Commands {
  Result<CommandExit> Run(Command command) { return Await(loop, RunCommand(loop, std::move(command))); }

  // A shell that waits for a child of its own, once it has noted both their process ids.
  Command Family() const { return Shell("cd " + folder.path() + "; sleep 600 & echo $$ $! > ids; mv ids pids; wait"); }
  std::vector<std::string> AwaitFamily() {
    REQUIRE(RunUntil(loop, [&] { return PathExists(folder / "pids"); }));
    const std::string text = *ReadFile(folder / "pids");
    return {std::string(Words(text).at(0)), std::string(Words(text).at(1))};
  }
  // A zombie has an entry too, with an empty command line.
  static bool IsReaped(const std::string& pid) { return !PathExists("/proc/" + pid); }
  static bool IsDead(const std::string& pid) {
    const Result<std::string> command_line = ReadFile("/proc/" + pid + "/cmdline");
    return !command_line || command_line->empty();
  }

  TempFolder folder;
  UvLoop loop;
};

TEST_CASE_METHOD(Commands, "a command gets its arguments, and its environment on top of ours") {
  const Result<CommandExit> ended = Run({.arguments = {"sh", "-c", R"(echo "$1|$PATH|$WORD")", "sh", "a b"},
                                         .environment = {"PATH=/nowhere", "WORD=c=d"}});
  REQUIRE(ended);
  CHECK(ended->Succeeded());
  CHECK(ended->output == "a b|/nowhere|c=d\n");
  CHECK(Run({.arguments = {"printenv", "PATH"}})->output == std::getenv("PATH") + std::string("\n"));
}

TEST_CASE_METHOD(Commands, "input of any size comes back through pipes that can be opened by name") {
  Command command = Shell("cat /dev/stdin > /dev/stdout");
  command.input = std::string(GENERATE(0, 1, 1 << 20), 'x');
  CHECK((Run(command)->output == command.input));
}

TEST_CASE_METHOD(Commands, "a command need not read its input") {
  CHECK(Run({.arguments = {"true"}, .input = std::string(1 << 20, 'x')})->Succeeded());
}

TEST_CASE_METHOD(Commands, "a failure comes with its status or signal, and with what was printed") {
  Command command = Shell("echo out; echo err >&2; exit 3");
  command.capture_errors = true;
  const CommandExit failed = *Run(command);
  CHECK_FALSE(failed.Succeeded());
  CHECK(Describe(failed) == "it exited with status 3");
  CHECK(failed.output == "out\n");
  CHECK(failed.errors == "err\n");

  const CommandExit signalled = *Run(Shell("kill $$"));
  CHECK_FALSE(signalled.Succeeded());
  CHECK(signalled.signal == SIGTERM);
}

TEST_CASE_METHOD(Commands, "a program that cannot start is an error") {
  CHECK(Run({.arguments = {folder / "absent"}}).Is(Code::kNotFound));
  CHECK(Run({.arguments = {folder.Write("plain", "text")}}).Is(Code::kDenied));
  CHECK(Run({}).Is(Code::kInvalid));
}

TEST_CASE_METHOD(Commands, "output is bounded exactly") {
  CHECK(Run({.arguments = {"printf", "1234"}, .max_output_bytes = 4})->output == "1234");
  CHECK(Run({.arguments = {"printf", "12345"}, .max_output_bytes = 4}).Is(Code::kInvalid));
  CHECK(Run({.arguments = {"sh", "-c", "yes >&2"}, .capture_errors = true}).Is(Code::kInvalid));
}

TEST_CASE_METHOD(Commands, "a command that outlasts its timeout fails, even with its output closed") {
  Command command = Shell(GENERATE("sleep 600", "exec sleep 600 >&-"));
  command.timeout = 50ms;
  CHECK(Run(command).Is(Code::kTimeout));
}

TEST_CASE_METHOD(Commands, "output is read to its end, also after the exit") {
  CHECK(Run(Shell("(sleep 0.1; echo late) &"))->output == "late\n");
}

TEST_CASE_METHOD(Commands, "cancelling kills the process group and reaps the child") {
  Outcome<Result<CommandExit>> outcome;
  Condition ended(loop);
  TaskGroup group;
  group.Spawn(StoreOutcome(RunCommand(loop, Family()), outcome, ended));
  const std::vector<std::string> pids = AwaitFamily();
  group.Cancel();
  CHECK(RunUntil(loop, [&] { return IsReaped(pids[0]) && IsDead(pids[1]); }));
  CHECK_FALSE(outcome);
}

TEST_CASE_METHOD(Commands, "a loop may end right after its command was cancelled") {
  std::vector<std::string> pids;
  {
    UvLoop brief;
    Outcome<Result<CommandExit>> outcome;
    Condition ended(brief);
    TaskGroup group;
    Command command = Family();
    command.input = std::string(1 << 20, 'x');
    group.Spawn(StoreOutcome(RunCommand(brief, command), outcome, ended));
    pids = AwaitFamily();
  }
  CHECK(RunUntil(loop, [&] { return IsDead(pids[0]) && IsDead(pids[1]); }));
  CHECK(Run({.arguments = {"true"}})->Succeeded());
}

TEST_CASE_METHOD(Commands, "a command that outlives its owner is heard like any other") {
  Command command = Shell("cat; echo err >&2; exit 3");
  command.input = std::string(GENERATE(0, 1 << 20), 'x');
  command.capture_errors = command.outlives_owner = true;
  const CommandExit ended = *Run(command);
  CHECK(ended.status == 3);
  CHECK((ended.output == command.input));
  CHECK(ended.errors == "err\n");
  CHECK(Run({.arguments = {"printf", "12345"}, .max_output_bytes = 4, .outlives_owner = true}).Is(Code::kInvalid));
}

TEST_CASE_METHOD(Commands, "a command that outlives its owner reads and prints on after the loop has gone") {
  Command command = Shell("cd " + folder.path() + R"(; echo $$ $(cut -d' ' -f6 /proc/$$/stat) > ids; mv ids pids
      until [ -e go ] || [ ! -e pids ]; do sleep 0.01; done
      cat > input && cat input && touch done)");
  command.input = std::string(1 << 20, 'x');
  command.outlives_owner = true;
  {
    UvLoop brief;
    if (GENERATE(true, false)) {
      command.timeout = 10ms;
      CHECK(Await(brief, RunCommand(brief, command)).Is(Code::kTimeout));
    } else {
      CHECK_FALSE(Await(brief, WithTimeout(brief, 10ms, RunCommand(brief, command))));
    }
  }
  const std::vector<std::string> process_and_session = AwaitFamily();
  CHECK(process_and_session[0] == process_and_session[1]);
  folder.Write("go", "");
  CHECK(RunUntil(loop, [&] { return IsReaped(process_and_session[0]); }));
  CHECK(PathExists(folder / "done"));
  CHECK((*ReadFile(folder / "input") == command.input));
}

}  // namespace
}  // namespace podloop
