#include "agent/ctl/completion.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace podloop::ctl {
namespace {

Strings Listed(const Options& options, const std::string& route, std::string_view member) {
  Strings names;
  const auto list = Client(options.socket).Call({.target = route}, 2s);
  for (const JsonView item : (list ? JsonView(*list) : JsonView())["items"].Items()) {
    if (member == "namespace" || options.ns.empty() || !item["namespace"] || item["namespace"].Text() == options.ns)
      names.push_back(item[member].String());
  }
  return names;
}

Strings NameOffers(const Options& options, const Verb& verb, const Strings& words) {
  if (verb.name == "volumes" && std::ranges::count(words.begin(), words.end() - 1, "delete") > 0)
    return Listed(options, "/v1/volumes", "name");
  if (verb.takes == Takes::kNoPod) return verb.choices;
  if (verb.takes == Takes::kOneApp || verb.takes == Takes::kAnyApps) return Listed(options, "/v1/apps", "name");
  Strings offers = Listed(options, "/v1/pods", "shortName");
  if (verb.for_app == nullptr || verb.for_app == RestartApp) return offers;
  for (const std::string& app : Listed(options, "/v1/apps", "name"))
    offers.push_back(words.back().starts_with("app/") ? "app/" + app : app);
  return offers;
}

Strings FlagsOf(const CLI::App& app) {
  Strings flags;
  for (const CLI::Option* option : app.get_options()) {
    if (!option->get_lnames().empty() && !option->get_group().empty())
      flags.push_back("--" + option->get_lnames().front());
  }
  return flags;
}

// `verb` is null until one has been typed.
Strings Offers(const Verbs& verbs, const Verb* verb, const Options& options, const Strings& words) {
  const std::string before = words.size() > 1 ? words[words.size() - 2] : "";
  if (before == "-o" || before == "--output") return verb != nullptr ? verb->formats : Strings{"json", "yaml", "wide"};
  if (before == "--for") return {"ready", "finished"};
  if (before == "--sort-by") return {"cpu", "memory"};
  if (words.back().starts_with('-')) return FlagsOf(verb != nullptr ? *verb->app : verbs.parser());
  if (before == "-n" || before == "--namespace") return Listed(options, "/v1/pods", "namespace");
  if (verb == nullptr) return verbs.Names();
  return TakesValue(*verb->app, before) ? Strings() : NameOffers(options, *verb, words);
}

}  // namespace

int Complete(const Verbs& verbs, Options options, const Strings& words) {
  if (words.empty()) return 0;
  const Verb* verb = nullptr;
  for (size_t at = 0; at + 1 < words.size(); ++at) {
    if ((words[at] == "--socket" || words[at] == "--config") && at + 2 == words.size()) return kExitFailed;
    if (words[at] == "--socket") options.socket = words[at + 1];
    if (words[at] == "-n" || words[at] == "--namespace") options.ns = words[at + 1];
    const bool takes_files = verb != nullptr && verb->takes == Takes::kOneApp;
    if (takes_files && (words[at] == "-f" || words[at] == "--filename") && at + 2 == words.size()) return kExitFailed;
    if (verb == nullptr) verb = verbs.Find(words[at]);
  }
  const Strings offers = Offers(verbs, verb, options, words);
  for (const std::string& offer : std::set(offers.begin(), offers.end())) {
    if (offer.starts_with(words.back())) Print(Printable(offer) + '\n');
  }
  return offers.empty() && (verb == verbs.Find("validate") || verb == verbs.Find("cp")) ? kExitFailed : 0;
}

}  // namespace podloop::ctl
