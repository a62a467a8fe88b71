#include "agent/ctl/arguments.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace podloop::ctl {
namespace {

bool SaysPod(std::string_view word) { return NamedByWord(word) == TypedName::Of::kPod; }
bool SaysApp(std::string_view word) { return NamedByWord(word) == TypedName::Of::kApp; }

std::string TakeFirst(std::vector<std::string>& words) {
  if (words.empty()) return "";
  std::string first = std::move(words.front());
  words.erase(words.begin());
  return first;
}

void TakePodName(const Grammar& verb, Options& options) {
  std::vector<std::string>& words = options.words;
  options.pod = TakeFirst(words);
  if (verb.most_words != 0) return;
  // `describe pod web`, `why deployment api`, `top pods`
  if (SaysPod(options.pod) && words.empty() && (verb.takes == Takes::kAnyPods || !options.selector.empty())) {
    options.pod.clear();
  } else if (!words.empty() && NamedByWord(options.pod) != TypedName::Of::kAnything) {
    if (SaysPod(options.pod) || verb.for_app != nullptr) options.pod += "/" + TakeFirst(words);
  }
}

void TakeAppName(Options& options) {
  if (options.words.size() > 1 && SaysApp(options.words[0])) TakeFirst(options.words);
  options.app = TakeFirst(options.words);
  if (options.app.starts_with("app/")) options.app.erase(0, 4);
}

std::string FaultOfName(const Grammar& verb, const Options& options) {
  const std::string& name = verb.name;
  const bool selects = !options.selector.empty();
  if (verb.takes == Takes::kManyPods) {
    if (options.words.empty() != selects)
      return name + (selects ? " takes names of pods or -l, not both" : " needs the name of a pod, or -l");
    return "";
  }
  const bool names = !ParseName(options.pod, "").name.empty();
  if (selects && names) return name + " takes a name or -l, not both";
  if (names || !options.app.empty() || selects) return "";
  if (verb.takes == Takes::kOneApp) return name + " needs the name of an app";
  if (verb.takes != Takes::kOnePod) return "";
  return name + (verb.for_app != nullptr ? " needs the name of a pod or an app" : " needs the name of a pod");
}

std::string FaultOfWords(const Grammar& verb, const Options& options) {
  const std::string& name = verb.name;
  const std::vector<std::string>& words = options.words;
  if (name == "delete" && (options.app.starts_with("pod/") || (SaysPod(options.app) && !words.empty())))
    return "delete takes an app; `podloopctl restart` starts a pod afresh, and `podloopctl stop` stops it";
  if (name == "delete" && (options.app.starts_with("pvc/") || (options.app == "pvc" && !words.empty())))
    return "delete takes an app; `podloopctl volumes delete NAME` removes a claim";
  if (words.size() > verb.most_words) return fmt::format("{} does not expect \"{}\"", name, words[verb.most_words]);
  if (!verb.choices.empty() && (words.empty() ? verb.least_words > 0 : std::ranges::count(verb.choices, words[0]) == 0))
    return fmt::format("{} takes {}{}", name, verb.choices.size() > 1 ? "one of " : "nothing, or ",
                       Join(verb.choices, ", "));
  if (name == "volumes" && words.size() == 1) return "volumes delete needs the name of a claim";
  if ((name == "apply" || name == "diff") && options.files.empty())
    return name + " needs -f with a folder, a file, or - for standard input";
  if (words.size() >= verb.least_words) return "";
  if (name == "cp") return "cp needs a source and a target";
  return name == "exec" ? "exec needs a command after --" : name + " needs a file or a folder";
}

}  // namespace

std::string Settle(const Grammar& verb, const std::vector<std::string>& after_dashes, Options& options) {
  const std::string& name = verb.name;
  for (std::string* value : {&options.output, &options.ns, &options.container, &options.selector}) {
    if (value->starts_with('=')) value->erase(0, 1);
  }
  for (std::string& file : options.files) {
    if (file.starts_with('=')) file.erase(0, 1);
  }
  if (verb.takes == Takes::kOnePod || verb.takes == Takes::kAnyPods) TakePodName(verb, options);
  if (verb.takes == Takes::kOneApp || verb.takes == Takes::kAnyApps) TakeAppName(options);
  options.words.insert(options.words.end(), after_dashes.begin(), after_dashes.end());
  options.goal = Lower(options.goal.starts_with("condition=") ? options.goal.substr(10) : options.goal);
  // As kubectl calls them for a Deployment and a Job.
  if (options.goal == "available") options.goal = "ready";
  if (options.goal == "complete") options.goal = "finished";

  if (std::string fault = FaultOfName(verb, options); !fault.empty()) return fault;
  if (std::string fault = FaultOfWords(verb, options); !fault.empty()) return fault;
  if (!options.output.empty() && std::ranges::count(verb.formats, options.output) == 0) {
    return verb.formats.empty() ? name + " has no -o" : fmt::format("-o must be one of {}", Join(verb.formats, ", "));
  }
  if (options.watch && name != "pods" && name != "events") return "only pods and events have -w";
  return options.goal == "ready" || options.goal == "finished" ? "" : "--for must be ready or finished";
}

}  // namespace podloop::ctl
