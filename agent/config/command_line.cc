#include "agent/config/command_line.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "agent/config/fields.h"
#include "agent/config/load.h"
#include "base/text.h"
#include "base/version.h"

namespace podloop {
namespace {

using config::Field;

constexpr const char* kAbout =
    R"(Runs Kubernetes pods from a folder of manifests or from a cluster, in the kubelet's place.

  podloop --pod-manifest-path /etc/kubernetes/manifests
  podloop --config /var/lib/kubelet/config.yaml --kubeconfig /etc/kubernetes/kubelet.conf
)";
constexpr const char* kFooter =
    R"(Flags win over --config-dir, which wins over --config. Turn a switch off with --flag=false.
The kubelet's other flags are accepted and named in a warning. See podloopctl for what the pods are doing.)";

std::string ValueName(config::Type type) {
  using enum config::Type;
  if (type == kInt || type == kCount) return "N";
  if (type == kDuration || type == kDurationOrOff) return "DURATION";
  if (type == kPath || type == kPathOrNone) return "PATH";
  if (type == kList) return "A,B";
  if (type == kMap || type == kGates) return "KEY=VALUE,...";
  if (type == kHeaders) return "NAME:VALUE,...";
  if (type == kNodeAmounts) return "NODE:KEY=VALUE,...;...";
  return type == kTaints ? "KEY=VALUE:EFFECT,..." : "TEXT";
}

void AddFlag(CLI::App& app, const Field& field) {
  const std::string names = field.flag == "--v" ? "-v,--v" : std::string(field.flag);
  std::string help(field.help);
  if (!field.fallback.empty() && field.fallback != "false") help += fmt::format(" (default {})", field.fallback);
  if (!field.name.empty()) help += fmt::format(" [{}]", field.name);
  CLI::Option* option =
      field.type == config::Type::kBool ? app.add_flag(names) : app.add_option(names)->type_name(ValueName(field.type));
  option->description(help)->take_all();
  if (field.support != config::Support::kHonoured) {
    option->group("");
  } else if (!field.name.empty()) {
    option->group("Options that stand for a [field] of the configuration file");
  }
}

// Go's flag syntax in the form and the reversed order that CLI11 reads.
std::vector<std::string> Cli11Arguments(std::span<const char* const> words) {
  std::vector<std::string> arguments;
  for (std::string word : words) {
    if (word.starts_with("-v=")) word.insert(0, "-");
    if (word.starts_with("--")) std::replace(word.begin(), std::ranges::find(word, '='), '_', '-');
    // CLI11 would take the next word for the value of `--flag=`.
    const bool empty_value = word.starts_with("--") && word.find('=') == word.size() - 1;
    arguments.push_back(word.substr(0, word.size() - (empty_value ? 1 : 0)));
    if (empty_value) arguments.emplace_back();
  }
  std::ranges::reverse(arguments);
  return arguments;
}

int UsageError(std::string_view problem) {
  fmt::print(stderr, "podloop: {}\nRun podloop --help for the flags.\n", Printable(problem));
  return 1;
}

std::string DescribeExtra(std::string_view word) {
  if (!word.starts_with('-')) return fmt::format("unexpected argument \"{}\"; flags are --name=value", word);
  std::vector<std::string_view> known;
  for (const Field& field : config::Fields()) known.push_back(field.flag);
  const std::string_view name = word.substr(0, word.find('='));
  const std::string hint = DidYouMean(name, known);
  return fmt::format("unknown flag {}{}{}", name, hint.empty() ? "" : "; ", hint);
}

int PrintVersion(std::string_view program) {
  // kubeadm accepts nothing but these two words.
  if (program.substr(program.rfind('/') + 1) == "kubelet") {
    fmt::print("Kubernetes {}\n", KubernetesVersion());
  } else {
    fmt::print("podloop {} (Kubernetes {})\n", kVersion, KubernetesVersion());
  }
  return 0;
}

// False if there is an error.
bool LogProblems(const config::Loaded& loaded) {
  log::SetFormat(loaded.settings.log_format);
  const bool usable = !HasErrors(loaded.problems);
  if (usable) log::SetLevel(loaded.settings.log_level);
  for (const Problem& problem : loaded.problems) {
    if (problem.severity == Severity::kError) {
      log::Error("{}", Describe(problem));
    } else {
      log::Warn("{}", Describe(problem));
    }
  }
  if (!loaded.ignored.empty()) log::Warn("podloop does not act on these settings: {}", Join(loaded.ignored, ", "));
  return usable;
}

}  // namespace

std::variant<Settings, int> ReadCommandLine(int argc, const char* const* argv) {
  CLI::App app(kAbout, "podloop");
  app.footer(kFooter)->allow_extras()->get_formatter()->column_width(44);
  const CLI::Option* version = app.add_flag("--version")->description("Print the version and exit");
  const CLI::Option* print =
      app.add_flag("--print-config")->description("Check the configuration, print it as JSON and exit");
  for (const Field& field : config::Fields()) {
    if (!field.flag.empty()) AddFlag(app, field);
  }
  try {
    app.parse(Cli11Arguments(std::span(argv, argc).subspan(1)));
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", app.help());
    return 0;
  } catch (const CLI::ParseError& error) {
    return UsageError(error.what());
  }
  if (const auto extra = app.remaining(); !extra.empty()) return UsageError(DescribeExtra(extra.front()));
  if (const Status known = CheckKubernetesRelease(); !known) return UsageError(known.error().message);
  if (*version) return PrintVersion(argv[0]);

  config::Flags flags;
  for (const Field& field : config::Fields()) {
    if (field.flag.empty()) continue;
    if (const CLI::Option* option = app.get_option(std::string(field.flag)); *option)
      flags[field.flag] = option->results();
  }
  config::Loaded loaded = config::Load(flags);
  if (!LogProblems(loaded)) return 1;
  if (!*print) return std::move(loaded.settings);
  fmt::print("{}\n", loaded.settings.effective_json);
  return 0;
}

}  // namespace podloop
