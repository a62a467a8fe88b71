#include "agent/ctl/verbs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/version.h"

namespace podloop::ctl {

Verbs::Verbs(Options& options) : options_(options) {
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
  AddAppVerbs();
  AddLookingVerbs();
  AddActingVerbs();
  AddNodeVerbs();
  app_.footer(
      "A POD can be named without its node suffix. Where a pod and an app have one name, say pod/NAME or "
      "app/NAME.\nA workload is named as for kubectl, such as deploy/api.\n`podloopctl COMMAND --help` shows a "
      "command's flags.");
}

Verb& Verbs::Add(const std::string& name, const std::string& summary, Command run, Takes takes, Strings formats) {
  CLI::App* app = app_.add_subcommand(name, summary)->group(group_);
  if (takes == Takes::kOneApp || takes == Takes::kAnyApps) {
    app->add_option("APP", options_.words, takes == Takes::kOneApp ? "The app's name" : "Only this app, in full")
        ->type_name("")
        ->take_all();
  } else if (takes != Takes::kNoPod) {
    app->add_option("POD", options_.words, takes == Takes::kAnyPods ? "Only this pod" : "NAME or NAMESPACE/NAME")
        ->type_name("")
        ->take_all();
    app->add_option("-n,--namespace", options_.ns, "The namespace")->type_name("NAME");
  }
  if (takes == Takes::kAnyPods || takes == Takes::kManyPods)
    app->add_flag("-A,--all-namespaces", options_.all_namespaces, "Every namespace");
  if (!formats.empty()) app->add_option("-o,--output", options_.output, Join(formats, ", "))->type_name("FORMAT");
  return verbs_.emplace_back(Verb{{name, takes, std::move(formats)}, app, run});
}

void Verbs::TakeWords(Verb& verb, const std::string& name, const std::string& summary, size_t least, size_t most) {
  verb.app->add_option(name, options_.words, summary)->type_name("")->take_all();
  verb.least_words = least;
  verb.most_words = most;
}

void Verbs::AddTimeout(CLI::App& app, const std::string& summary) {
  const auto set = [this](const std::string& text) {
    options_.timeout = ParseDuration(ParseNumber<uint32_t>(text) ? text + "s" : text);
    if (options_.timeout.value_or(-1s) < 0s)
      throw CLI::ValidationError("--timeout", "must be a duration such as 90s or 5m");
  };
  app.add_option_function<std::string>("--timeout", set, summary)->type_name("DURATION");
}

void Verbs::AddSelector(CLI::App& app) {
  app.add_option("-l,--selector", options_.selector, "The pods with these labels, such as app=web")
      ->type_name("SELECTOR");
}

void Verbs::AddFiles(CLI::App& app) {
  app.add_option("-f,--filename", options_.files, "A folder, a file, or - for standard input; may be repeated")
      ->type_name("PATH")
      ->allow_extra_args(false)
      ->take_all();
}

void Verbs::AlsoForApps(Verb& verb, Command for_app) {
  verb.for_app = for_app;
  verb.app->get_option("POD")->description("A pod, an app or a workload: NAME, NAMESPACE/POD, app/NAME, deploy/NAME");
}

void Verbs::AddAppVerbs() {
  group_ = "Apps";
  CLI::App* apply =
      Add("apply", "Release an app from its files, and wait until it is Ready", Apply, Takes::kOneApp, {}).app;
  AddFiles(*apply);
  AddTimeout(*apply, "By default 15m, or 5m past the longest progressDeadlineSeconds");
  apply->add_flag("--ignore-network-policies", options_.ignore_network_policies, "Go on, although none is enforced");
  apply->add_flag("-q,--quiet", options_.quiet, "Print only warnings and a failure");
  AddFiles(*Add("diff", "Show what apply would change; exits 1 if anything", Diff, Takes::kOneApp).app);
  Add("apps", "List the apps, or show one's workloads and Services", ShowOrListApps, Takes::kAnyApps,
      {"wide", "json", "yaml"})
      .app->alias("app");
  CLI::App* remove = Add("delete", "Remove an app, but not its claims", Delete, Takes::kOneApp, {}).app;
  AddTimeout(*remove, "For its pods to go; by default 15m");
  remove->add_flag("-q,--quiet", options_.quiet, "Print only a failure");
  Verb& volumes = Add("volumes", "List the claims, or remove one with its data", Volumes, Takes::kNoPod);
  volumes.choices = {"delete"};
  TakeWords(volumes, "delete", "With a claim's NAME or NAMESPACE/NAME: remove it, unless it is in use", 0, 2);
  volumes.app->alias("pvc")->add_option("-n,--namespace", options_.ns, "Only this namespace")->type_name("NAME");
}

void Verbs::AddLookingVerbs() {
  group_ = "Look at pods";
  CLI::App* pods = Add("pods", "List the pods", Pods, Takes::kAnyPods, {"wide", "json", "yaml", "name"}).app;
  pods->alias("pod")->alias("po")->add_flag("-w,--watch", options_.watch, "Go on, and show each change");
  AddSelector(*pods);
  AlsoForApps(Add("why", "Say why a pod or an app is not ready, and what happens next", Why, Takes::kOnePod), WhyApp);
  Verb& describe = Add("describe", "Show a pod's containers, probes and timeline", DescribePod, Takes::kOnePod);
  AlsoForApps(describe, ShowOrListApps);
  describe.prefer = Prefer::kPod;
  Verb& events = Add("events", "Show what has happened", Events, Takes::kAnyPods, {"wide", "json", "yaml"});
  AlsoForApps(events, AppEvents);
  events.app->add_flag("-w,--watch", options_.watch, "Go on, and show each new event");
  events.app->add_option("--since,--since-time", options_.since, "Only since, such as 10m or an RFC 3339 time")
      ->type_name("WHEN");

  Verb& logs = Add("logs", "Print the logs of one pod or of many", Logs, Takes::kManyPods, {});
  logs.most_words = SIZE_MAX;
  AddSelector(*logs.app);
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
  Verb& history = Add("history", "List the revisions of a pod or an app, with what changed", History, Takes::kOnePod);
  AlsoForApps(history, AppHistory);
  history.app->add_option("--revision", options_.revision, "Only this revision's changes")->type_name("NUMBER");
}

void Verbs::AddActingVerbs() {
  group_ = "Act on pods";
  Verb& exec = Add("exec", "Run a command in a container: exec POD -- COMMAND...", Exec, Takes::kOnePod, {});
  exec.least_words = 1;
  exec.most_words = SIZE_MAX;
  exec.app->add_option("-c,--container", options_.container, "By default the first")->type_name("NAME");
  AddTimeout(*exec.app, "End the command after this long");
  exec.app->add_flag("-i,--stdin", options_.input, "Pass standard input to the command");
  exec.app->add_flag("--may-cut-input", options_.may_cut_input,
                     "Run even where the runtime might cut piped input short");
  exec.app->add_flag("-t,--tty", options_.tty, "Give the command a terminal; -it for a shell");

  Verb& copy = Add("cp", "Copy a file or a folder to or from a container", Copy, Takes::kNoPod, {});
  TakeWords(copy, "PATHS", "The source, then the target; one of them is [NAMESPACE/]POD:PATH", 2, 2);
  copy.app->add_option("-n,--namespace", options_.ns, "The namespace")->type_name("NAME");
  copy.app->add_option("-c,--container", options_.container, "By default the first")->type_name("NAME");

  Verb& restart =
      Add("restart", "Run a pod again now, even if it has finished or is backing off", Restart, Takes::kOnePod);
  restart.for_app = RestartApp;
  restart.prefer = Prefer::kPod;
  Verb& stop = Add("stop", "Stop a pod or an app until start, even over a reboot", Stop, Takes::kOnePod, {});
  AlsoForApps(stop, StopApp);
  AddTimeout(*stop.app, "For nothing to run any more; by default none");
  AlsoForApps(Add("start", "Start a pod or an app that has been stopped", Start, Takes::kOnePod, {}), StartApp);
  AlsoForApps(Add("rollback", "Run the last revision that was ready, until the files change", Rollback, Takes::kOnePod),
              RollbackApp);
  Verb& wait = Add("wait", "Wait until the revision in the files is ready or has finished", Wait, Takes::kOnePod, {});
  AlsoForApps(wait, WaitForApp);
  AddSelector(*wait.app);
  wait.app->add_flag("-A,--all-namespaces", options_.all_namespaces, "With -l: every namespace");
  wait.app->add_option("--for", options_.goal, "ready (the default), or finished: exits with the pod's code")
      ->type_name("STATE");
  AddTimeout(*wait.app, "By default 30s for a pod to be ready, 15m for an app, none for finished; 0 looks once");
  wait.app->add_flag("-q,--quiet", options_.quiet, "Print only a failure");
}

void Verbs::AddNodeVerbs() {
  group_ = "Manifests and the node";
  Add("manifests", "List the manifest files, with their errors", Manifests, Takes::kNoPod, {"wide", "json", "yaml"});
  Verb& validate = Add("validate", "Check manifests or an app; needs no agent", Validate, Takes::kNoPod, {"json"});
  TakeWords(validate, "FILE", "Files, folders, or - for standard input", 1, SIZE_MAX);
  validate.app->add_flag("--strict", options_.strict, "Fail on warnings too");
  validate.app->add_flag("--app", options_.as_app, "Check all the paths as one app");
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

const Verb* Verbs::Find(std::string_view name) const {
  const auto found =
      std::ranges::find_if(verbs_, [&](const Verb& verb) { return verb.app->check_name(std::string(name)); });
  return found != verbs_.end() ? &*found : nullptr;
}

Strings Verbs::Names() const {
  Strings names;
  for (const Verb& verb : verbs_) names.push_back(verb.name);
  return names;
}

bool TakesValue(const CLI::App& app, const std::string& flag) {
  const CLI::Option* option = flag.starts_with('-') ? app.get_option_no_throw(flag) : nullptr;
  return option != nullptr && option->get_items_expected_max() > 0;
}

}  // namespace podloop::ctl
