#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <set>

#include "agent/ctl/commands.h"
#include "api/document/problem.h"
#include "base/text.h"
#include "base/version.h"

namespace podloop::ctl {
namespace {

using Strings = std::vector<std::string>;
// With kManyPods the names stay in Options::words, as they were typed.
enum class Takes { kNoPod, kAnyPods, kOnePod, kManyPods };

struct Verb {
  CLI::App* app;
  Command run;
  Takes takes;
  Strings formats;
  Strings choices{};  // For its one word, if it has a fixed set.
  size_t least_words = 0;
  size_t most_words = 0;
};

class CommandLine {
 public:
  CommandLine();
  int Run(Strings arguments);

 private:
  Verb& Add(const std::string& name, const std::string& summary, Command run, Takes takes,
            Strings formats = {"json", "yaml"});
  void TakeWords(Verb& verb, const std::string& name, const std::string& summary, size_t least, size_t most);
  void AddTimeout(CLI::App& app, const std::string& summary);
  void AddLookingVerbs();
  void AddActingVerbs();
  void AddNodeVerbs();
  std::string Settle(const Verb& verb, const Strings& after_dashes);
  Verb* Find(std::string_view name);
  void DropGet(Strings& arguments);
  Strings Offers(const Strings& words, const Verb* verb);
  int Complete(const Strings& words);

  CLI::App app_{"Shows and steers the pods that podloop runs on this machine.", "podloopctl"};
  Options options_;
  std::string group_;
  std::list<Verb> verbs_;
};

CommandLine::CommandLine() {
  app_.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app_.set_version_flag("--version", fmt::format("podloopctl {}", kVersion));
  app_.require_subcommand(0, 1)->fallthrough();
  app_.get_formatter()->column_width(28);
  app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app_.add_option("--socket", options_.socket, "The agent's socket; by default $PODLOOP_SOCKET or " + options_.socket)
      ->type_name("PATH");
  app_.add_option("-n,--namespace", options_.ns, "The namespace")->type_name("NAME");
  app_.add_flag("-A,--all-namespaces", options_.all_namespaces, "Every namespace");
  app_.add_option("-o,--output", options_.output, "json, yaml or wide")->type_name("FORMAT");
  app_.add_flag("-w,--watch", options_.watch, "Go on, and show each change");
  AddLookingVerbs();
  AddActingVerbs();
  AddNodeVerbs();
  app_.footer("A POD can be named without its node suffix. `podloopctl COMMAND --help` shows a command's flags.");
}

Verb& CommandLine::Add(const std::string& name, const std::string& summary, Command run, Takes takes, Strings formats) {
  CLI::App* app = app_.add_subcommand(name, summary)->group(group_);
  if (takes != Takes::kNoPod) {
    app->add_option("POD", options_.words, takes == Takes::kAnyPods ? "Only this pod" : "NAME or NAMESPACE/NAME")
        ->type_name("")
        ->take_all();
    app->add_option("-n,--namespace", options_.ns, "The namespace")->type_name("NAME");
  }
  if (takes == Takes::kAnyPods || takes == Takes::kManyPods)
    app->add_flag("-A,--all-namespaces", options_.all_namespaces, "Every namespace");
  if (!formats.empty()) app->add_option("-o,--output", options_.output, Join(formats, ", "))->type_name("FORMAT");
  return verbs_.emplace_back(Verb{app, run, takes, std::move(formats)});
}

void CommandLine::TakeWords(Verb& verb, const std::string& name, const std::string& summary, size_t least,
                            size_t most) {
  verb.app->add_option(name, options_.words, summary)->type_name("")->take_all();
  verb.least_words = least;
  verb.most_words = most;
}

void CommandLine::AddTimeout(CLI::App& app, const std::string& summary) {
  const auto set = [this](const std::string& text) {
    options_.timeout = ParseDuration(ParseNumber<uint32_t>(text) ? text + "s" : text);
    if (options_.timeout.value_or(-1s) < 0s)
      throw CLI::ValidationError("--timeout", "must be a duration such as 90s or 5m");
  };
  app.add_option_function<std::string>("--timeout", set, summary)->type_name("DURATION");
}

void CommandLine::AddLookingVerbs() {
  group_ = "Look at pods";
  Add("pods", "List the pods", Pods, Takes::kAnyPods, {"wide", "json", "yaml", "name"})
      .app->alias("pod")
      ->alias("po")
      ->add_flag("-w,--watch", options_.watch, "Go on, and show each change");
  Add("why", "Say why a pod is not ready, and what happens next", Why, Takes::kOnePod);
  Add("describe", "Show a pod's containers, probes and timeline", DescribePod, Takes::kOnePod);
  Add("events", "Show what has happened lately", Events, Takes::kAnyPods, {"wide", "json", "yaml"})
      .app->add_flag("-w,--watch", options_.watch, "Go on, and show each new event");

  Verb& logs = Add("logs", "Print the logs of one pod or of many", Logs, Takes::kManyPods, {});
  logs.most_words = SIZE_MAX;
  logs.app->add_option("-l,--selector", options_.selector, "The pods with these labels, such as app=web")
      ->type_name("SELECTOR");
  logs.app->add_flag("--all-containers", options_.all_containers, "Every container of each pod");
  logs.app->add_flag("--prefix", options_.prefix, "Begin each line with [pod/container], even for one");
  logs.app->add_option("-c,--container", options_.container, "By default the first")->type_name("NAME");
  logs.app->add_flag("-f,--follow", options_.follow, "Go on until the container ends");
  logs.app->add_flag("-p,--previous", options_.previous, "The run before this one, even of an earlier revision");
  logs.app->add_option("--tail", options_.tail, "Only the last lines")->type_name("LINES");
  logs.app->add_option("--since,--since-time", options_.since, "Only since, such as 5m or an RFC 3339 time")
      ->type_name("WHEN");
  logs.app->add_flag("--timestamps", options_.timestamps, "Begin each line with its time");

  CLI::App* top = Add("top", "Show CPU and memory use", Top, Takes::kAnyPods).app;
  top->add_flag("--containers", options_.containers, "A row for each container");
  top->add_option("--sort-by", options_.sort_by, "Largest first")
      ->check(CLI::IsMember({"cpu", "memory"}))
      ->type_name("");
  Add("history", "List a pod's revisions, with what changed", History, Takes::kOnePod)
      .app->add_option("--revision", options_.revision, "Only this revision's changes")
      ->type_name("NUMBER");
}

void CommandLine::AddActingVerbs() {
  group_ = "Act on pods";
  Verb& exec = Add("exec", "Run a command in a container: exec POD -- COMMAND...", Exec, Takes::kOnePod, {});
  exec.least_words = 1;
  exec.most_words = SIZE_MAX;
  exec.app->add_option("-c,--container", options_.container, "By default the first")->type_name("NAME");
  AddTimeout(*exec.app, "End the command after this long");
  exec.app->add_flag("-i,--stdin", options_.input, "Pass standard input to the command");
  exec.app->add_flag("-t,--tty", options_.tty, "Give the command a terminal; -it for a shell");

  Verb& copy = Add("cp", "Copy a file or a folder to or from a container", Copy, Takes::kNoPod, {});
  TakeWords(copy, "PATHS", "The source, then the target; one of them is [NAMESPACE/]POD:PATH", 2, 2);
  copy.app->add_option("-n,--namespace", options_.ns, "The namespace")->type_name("NAME");
  copy.app->add_option("-c,--container", options_.container, "By default the first")->type_name("NAME");

  Add("restart", "Run a pod again now, even if it has finished or is backing off", Restart, Takes::kOnePod);
  Add("rollback", "Run the last revision that was ready, until the file changes", Rollback, Takes::kOnePod);
  CLI::App* wait =
      Add("wait", "Wait until the revision in the file is ready or has finished", Wait, Takes::kOnePod, {}).app;
  wait->add_option("--for", options_.goal, "ready (the default), or finished: exits with the pod's code")
      ->type_name("STATE");
  AddTimeout(*wait, "By default 30s for ready and none for finished; 0 looks once");
  wait->add_flag("-q,--quiet", options_.quiet, "Print only a failure");
}

void CommandLine::AddNodeVerbs() {
  group_ = "Manifests and the node";
  Add("manifests", "List the manifest files, with their errors", Manifests, Takes::kNoPod, {"wide", "json", "yaml"});
  Verb& validate = Add("validate", "Check manifests; needs no agent", Validate, Takes::kNoPod, {"json"});
  TakeWords(validate, "FILE", "Files, folders, or - for standard input", 1, SIZE_MAX);
  validate.app->add_flag("--strict", options_.strict, "Fail on warnings too");
  Verb& doctor = Add("doctor", "Check the machine and say how to mend it; needs no agent", Doctor, Takes::kNoPod);
  doctor.app->add_option("--config", options_.config, "The agent's configuration file, if it is not running")
      ->type_name("FILE");
  TakeWords(doctor, "FLAGS", "After --: the agent's other flags, if it is not running", 0, SIZE_MAX);
  Add("node", "Show the agent's health, channels and calls in flight", Node, Takes::kNoPod);
  Add("config", "Print the effective configuration", Config, Takes::kNoPod);
  Verb& level = Add("log-level", "Show the log level, or set it until the agent restarts", LogLevel, Takes::kNoPod, {});
  level.choices = {"debug", "info", "warn", "error"};
  TakeWords(level, "LEVEL", Join(level.choices, ", "), 0, 1);
  Verb& completion = Add("completion", "Print a shell's completion script", Completion, Takes::kNoPod, {});
  completion.choices = {"bash", "zsh", "fish"};
  TakeWords(completion, "SHELL", Join(completion.choices, ", "), 1, 1);
}

// Takes the pod from the words and checks the rest. Gives what is wrong, if anything.
std::string CommandLine::Settle(const Verb& verb, const Strings& after_dashes) {
  const std::string& name = verb.app->get_name();
  Strings& words = options_.words;
  if (verb.takes == Takes::kOnePod || verb.takes == Takes::kAnyPods) {
    // `describe pod web`, `top pods`
    const bool has_kind = !words.empty() && verb.most_words == 0 && Find(words[0]) == Find("pods");
    if (has_kind && (words.size() > 1 || verb.takes == Takes::kAnyPods)) words.erase(words.begin());
    if (!words.empty()) options_.pod = words.front();
    if (!words.empty()) words.erase(words.begin());
  }
  if (const size_t slash = options_.pod.find('/'); slash != std::string::npos) {
    if (const std::string prefix = options_.pod.substr(0, slash); Find(prefix) != Find("pods")) options_.ns = prefix;
    options_.pod.erase(0, slash + 1);
  }
  words.insert(words.end(), after_dashes.begin(), after_dashes.end());
  for (std::string* value : {&options_.output, &options_.ns, &options_.container, &options_.selector}) {
    if (value->starts_with('=')) value->erase(0, 1);
  }
  options_.goal = Lower(options_.goal.starts_with("condition=") ? options_.goal.substr(10) : options_.goal);

  if (verb.takes == Takes::kOnePod && options_.pod.empty()) return fmt::format("{} needs the name of a pod", name);
  if (verb.takes == Takes::kManyPods && words.empty() == options_.selector.empty())
    return name + (words.empty() ? " needs the name of a pod, or -l" : " takes names of pods or -l, not both");
  if (name == "cp" && words.size() < 2) return "cp needs a source and a target";
  if (words.size() > verb.most_words) return fmt::format("{} does not expect \"{}\"", name, words[verb.most_words]);
  if (!verb.choices.empty() &&
      (words.empty() ? verb.least_words > 0 : std::ranges::count(verb.choices, words[0]) == 0)) {
    return fmt::format("{} takes one of {}", name, Join(verb.choices, ", "));
  }
  if (words.size() < verb.least_words)
    return name == "exec" ? "exec needs a command after --" : name + " needs a file or a folder";
  if (!options_.output.empty() && std::ranges::count(verb.formats, options_.output) == 0) {
    return verb.formats.empty() ? name + " has no -o" : fmt::format("-o must be one of {}", Join(verb.formats, ", "));
  }
  if (options_.watch && name != "pods" && name != "events") return "only pods and events have -w";
  return options_.goal == "ready" || options_.goal == "finished" ? "" : "--for must be ready or finished";
}

Verb* CommandLine::Find(std::string_view name) {
  const auto found =
      std::ranges::find_if(verbs_, [&](const Verb& verb) { return verb.app->check_name(std::string(name)); });
  return found != verbs_.end() ? &*found : nullptr;
}

// `get pods` is `pods`, also after flags such as -n.
void CommandLine::DropGet(Strings& arguments) {
  for (auto word = arguments.begin(); word != arguments.end() && Find(*word) == nullptr && *word != "--"; ++word) {
    if (*word == "get") {
      arguments.erase(word);
      return;
    }
    const CLI::Option* option = word->starts_with('-') ? app_.get_option_no_throw(*word) : nullptr;
    if (option != nullptr && option->get_items_expected_max() > 0 && word + 1 != arguments.end()) ++word;
  }
}

// What could stand in place of the last word.
Strings CommandLine::Offers(const Strings& words, const Verb* verb) {
  Strings offers;
  const std::string before = words.size() > 1 ? words[words.size() - 2] : "";
  if (before == "-o" || before == "--output") return verb != nullptr ? verb->formats : Strings{"json", "yaml", "wide"};
  if (before == "--for") return {"ready", "finished"};
  if (before == "--sort-by") return {"cpu", "memory"};
  if (words.back().starts_with('-')) {
    for (const CLI::Option* option : std::as_const(verb != nullptr ? *verb->app : app_).get_options()) {
      if (!option->get_lnames().empty() && !option->get_group().empty())
        offers.push_back("--" + option->get_lnames().front());
    }
    return offers;
  }
  const bool wants_namespace = before == "-n" || before == "--namespace";
  if (verb == nullptr && !wants_namespace) {
    for (const Verb& each : verbs_) offers.push_back(each.app->get_name());
    return offers;
  }
  if (!wants_namespace && verb->takes == Takes::kNoPod) return verb->choices;
  if (!wants_namespace && before.starts_with('-')) {
    const CLI::Option* option = verb->app->get_option_no_throw(before);
    if (option != nullptr && option->get_items_expected_max() > 0) return {};
  }
  const auto pods = Client(options_.socket).Call({.target = "/v1/pods"}, 2s);
  for (const JsonView pod : (pods ? JsonView(*pods) : JsonView())["items"].Items()) {
    if (wants_namespace) offers.push_back(pod["namespace"].String());
    if (!wants_namespace && (options_.ns.empty() || pod["namespace"].Text() == options_.ns))
      offers.push_back(pod["shortName"].String());
  }
  return offers;
}

// Fails where a file name is wanted.
int CommandLine::Complete(const Strings& words) {
  if (words.empty()) return 0;
  const Verb* verb = nullptr;
  for (size_t at = 0; at + 1 < words.size(); ++at) {
    if ((words[at] == "--socket" || words[at] == "--config") && at + 2 == words.size()) return kExitFailed;
    if (words[at] == "--socket") options_.socket = words[at + 1];
    if (words[at] == "-n" || words[at] == "--namespace") options_.ns = words[at + 1];
    if (verb == nullptr) verb = Find(words[at]);
  }
  const Strings offers = Offers(words, verb);
  for (const std::string& offer : std::set(offers.begin(), offers.end())) {
    if (offer.starts_with(words.back())) Print(Printable(offer) + '\n');
  }
  return offers.empty() && (verb == Find("validate") || verb == Find("cp")) ? kExitFailed : 0;
}

int CommandLine::Run(Strings arguments) {
  if (const char* socket = std::getenv("PODLOOP_SOCKET"); socket != nullptr && *socket != '\0')
    options_.socket = socket;
  const std::string first = arguments.empty() ? "" : arguments.front();
  if (first == "__complete") return Complete({arguments.begin() + 1, arguments.end()});
  if (first == "help" || first == "version") {
    arguments.erase(arguments.begin());
    arguments.push_back("--" + first);
  }
  DropGet(arguments);
  const auto dashes = std::ranges::find(arguments, "--");
  const Strings after_dashes(dashes == arguments.end() ? dashes : dashes + 1, arguments.end());

  std::string problem;
  try {
    app_.parse(Strings(std::make_reverse_iterator(dashes), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app_.exit(error);
    problem = error.what();
  }
  const Verb* verb = app_.get_subcommands().empty() ? nullptr : Find(app_.get_subcommands().front()->get_name());
  if (verb == nullptr && problem.empty()) {
    Print(app_.help(), stderr);
    return kExitUsage;
  }
  if (verb == nullptr && !first.starts_with('-')) {
    const Strings names = Offers({""}, nullptr);
    const std::string hint = DidYouMean(first, std::vector<std::string_view>(names.begin(), names.end()));
    problem =
        fmt::format("there is no command \"{}\"{}{}", Join(app_.remaining(), " "), hint.empty() ? "" : "; ", hint);
  }
  if (problem.empty()) problem = Settle(*verb, after_dashes);
  if (!problem.empty()) {
    Fail({fmt::format("{}\nSee `podloopctl {}--help`.", problem, verb != nullptr ? verb->app->get_name() + " " : "")});
    return kExitUsage;
  }
  Client client(options_.socket);
  client.on_note = Note;
  const Result<int> code = verb->run(client, options_);
  return code ? *code : Fail(code.error());
}

}  // namespace
}  // namespace podloop::ctl

int main(int argc, char** argv) { return podloop::ctl::CommandLine().Run({argv + 1, argv + argc}); }
