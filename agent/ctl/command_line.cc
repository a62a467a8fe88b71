#include "agent/ctl/command_line.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "agent/ctl/completion.h"
#include "api/document/problem.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

// `get pods` is `pods`, also after flags such as -n.
void DropGet(const Verbs& verbs, Strings& arguments) {
  for (auto word = arguments.begin(); word != arguments.end() && verbs.Find(*word) == nullptr && *word != "--";
       ++word) {
    if (*word == "get") {
      arguments.erase(word);
      return;
    }
    if (TakesValue(verbs.parser(), *word) && word + 1 != arguments.end()) ++word;
  }
}

Result<int> Dispatch(const Verb& verb, Options& options) {
  Client client(options.socket);
  client.on_note = Note;
  // exec chooses among a workload's pods itself.
  if (options.pod.empty() || verb.run == Exec) return verb.run(client, options);
  const TypedName name = ParseName(options.pod, options.ns);
  Result<Meaning> meaning = Meaning{name.as_pod};
  if (verb.for_app != nullptr) meaning = LookUpName(client, name, verb.prefer);
  if (!meaning) return meaning.error();
  options.ns = meaning->pod.ns;
  options.pod = meaning->pod.name;
  options.app = meaning->app;
  options.workload = meaning->workload;
  return (options.app.empty() ? verb.run : verb.for_app)(client, options);
}

}  // namespace

int RunCommandLine(Strings arguments) {
  Options options;
  Verbs verbs(options);
  CLI::App& parser = verbs.parser();
  if (const char* socket = std::getenv("PODLOOP_SOCKET"); socket != nullptr && *socket != '\0') options.socket = socket;
  const std::string first = arguments.empty() ? "" : arguments.front();
  if (first == "__complete") return Complete(verbs, options, {arguments.begin() + 1, arguments.end()});
  if (first == "help" || first == "version") {
    arguments.erase(arguments.begin());
    arguments.push_back("--" + first);
  }
  DropGet(verbs, arguments);
  const auto dashes = std::ranges::find(arguments, "--");
  const Strings after_dashes(dashes == arguments.end() ? dashes : dashes + 1, arguments.end());

  std::string problem;
  try {
    parser.parse(Strings(std::make_reverse_iterator(dashes), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return parser.exit(error);
    problem = error.what();
  }
  const Verb* verb =
      parser.get_subcommands().empty() ? nullptr : verbs.Find(parser.get_subcommands().front()->get_name());
  if (verb == nullptr && problem.empty()) {
    Print(parser.help(), stderr);
    return kExitUsage;
  }
  if (verb == nullptr && !first.starts_with('-')) {
    const Strings names = verbs.Names();
    const std::string hint = DidYouMean(first, std::vector<std::string_view>(names.begin(), names.end()));
    problem =
        fmt::format("there is no command \"{}\"{}{}", Join(parser.remaining(), " "), hint.empty() ? "" : "; ", hint);
  }
  if (problem.empty()) problem = Settle(*verb, after_dashes, options);
  if (!problem.empty()) {
    Fail({fmt::format("{}\nSee `podloopctl {}--help`.", problem, verb != nullptr ? verb->app->get_name() + " " : "")});
    return kExitUsage;
  }
  const Result<int> code = Dispatch(*verb, options);
  return code ? *code : Fail(code.error());
}

}  // namespace podloop::ctl
