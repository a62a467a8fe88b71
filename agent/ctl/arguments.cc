#include "agent/ctl/arguments.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace podloop::ctl {
namespace {

bool SaysPod(std::string_view word) { return word == "pod" || word == "pods" || word == "po"; }
bool SaysApp(std::string_view word) { return word == "app" || word == "apps"; }

std::string TakeFirst(std::vector<std::string>& words) {
  if (words.empty()) return "";
  std::string first = std::move(words.front());
  words.erase(words.begin());
  return first;
}

void TakePodName(const Grammar& verb, Options& options) {
  using enum Options::Named;
  std::vector<std::string>& words = options.words;
  const bool takes_apps = verb.for_app != nullptr;
  // `describe pod web`, `top pods`, `why app shop`
  if (!words.empty() && verb.most_words == 0) {
    const bool may_stand_alone = verb.takes == Takes::kAnyPods || !options.selector.empty();
    if (SaysPod(words[0]) && (words.size() > 1 || may_stand_alone)) options.named = kPod;
    if (SaysApp(words[0]) && words.size() > 1 && takes_apps) options.named = kApp;
    if (options.named != kEither) TakeFirst(words);
  }
  options.pod = TakeFirst(words);
  const size_t slash = options.pod.find('/');
  if (slash == std::string::npos) return;
  const std::string prefix = options.pod.substr(0, slash);
  options.pod.erase(0, slash + 1);
  if (!SaysPod(prefix)) options.ns = prefix;
  options.named = prefix == "app" && takes_apps && options.named != kPod ? kApp : kPod;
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
  if (selects && !options.pod.empty()) return name + " takes a name or -l, not both";
  if (!options.pod.empty() || !options.app.empty() || selects) return "";
  if (verb.takes == Takes::kOneApp) return name + " needs the name of an app";
  if (verb.takes != Takes::kOnePod) return "";
  return name + (verb.for_app != nullptr ? " needs the name of a pod or an app" : " needs the name of a pod");
}

std::string FaultOfWords(const Grammar& verb, const Options& options) {
  const std::string& name = verb.name;
  const std::vector<std::string>& words = options.words;
  if (name == "delete" && (options.app.starts_with("pod/") || (SaysPod(options.app) && !words.empty())))
    return "delete takes an app; `podloopctl restart` starts a pod afresh, and `podloopctl stop` stops it";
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

  if (std::string fault = FaultOfName(verb, options); !fault.empty()) return fault;
  if (std::string fault = FaultOfWords(verb, options); !fault.empty()) return fault;
  if (verb.takes == Takes::kOneApp && !options.ns.empty())
    return name + " has no -n: each object of an app names its own namespace";
  if (!options.output.empty() && std::ranges::count(verb.formats, options.output) == 0) {
    return verb.formats.empty() ? name + " has no -o" : fmt::format("-o must be one of {}", Join(verb.formats, ", "));
  }
  if (options.watch && name != "pods" && name != "events") return "only pods and events have -w";
  return options.goal == "ready" || options.goal == "finished" ? "" : "--for must be ready or finished";
}

}  // namespace podloop::ctl
