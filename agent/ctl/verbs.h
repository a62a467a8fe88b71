#pragma once

#include <CLI/CLI.hpp>
#include <list>

#include "agent/ctl/arguments.h"

namespace podloop::ctl {

using Strings = std::vector<std::string>;

struct Verb : Grammar {
  CLI::App* app;
  Command run;
};

// podloopctl's commands with their flags. Parsing fills in the options.
class Verbs {
 public:
  explicit Verbs(Options& options);

  CLI::App& parser() { return app_; }
  const CLI::App& parser() const { return app_; }
  // By its name or an alias. Null if there is none.
  const Verb* Find(std::string_view name) const;
  Strings Names() const;

 private:
  Verb& Add(const std::string& name, const std::string& summary, Command run, Takes takes,
            Strings formats = {"json", "yaml"});
  void TakeWords(Verb& verb, const std::string& name, const std::string& summary, size_t least, size_t most);
  void AddTimeout(CLI::App& app, const std::string& summary);
  void AddSelector(CLI::App& app);
  void AddFiles(CLI::App& app);
  void AlsoForApps(Verb& verb, Command for_app);
  void AddAppVerbs();
  void AddLookingVerbs();
  void AddActingVerbs();
  void AddNodeVerbs();

  CLI::App app_{"Shows and steers the apps and pods that podloop runs on this machine.", "podloopctl"};
  Options& options_;
  std::string group_;
  std::list<Verb> verbs_;
};

bool TakesValue(const CLI::App& app, const std::string& flag);

}  // namespace podloop::ctl
