#include "agent/config/load.h"

#include <fmt/core.h>

#include "agent/config/config_file.h"
#include "agent/config/field_value.h"
#include "agent/config/groups.h"
#include "base/net/url.h"
#include "base/text.h"

namespace podloop::config {
namespace {

constexpr int kDebugVerbosity = 4;

// As in the kubelet, repeats of a list or map flag add up, and only feature gates add to the file's.
void ApplyFlag(const Field& field, const std::vector<std::string>& given, Values& values) {
  const bool adds_up = field.type == Type::kList || field.type == Type::kMap || field.type == Type::kGates ||
                       field.type == Type::kHeaders || field.type == Type::kNodeAmounts;
  const char* const separator = field.type == Type::kNodeAmounts ? ";" : ",";
  const auto value = ParseFlag(field.type, adds_up ? Join(given, separator) : given.back());
  if (!value) return values.Report({.file = std::string(field.flag), .message = value.error().message});
  values.Set(field, *value, {std::string(field.flag)}, field.type == Type::kGates, ".");
}

// Flags that the files can also set are applied after them, and the rest before.
void ApplyFlags(const Flags& flags, bool in_files, Values& values) {
  for (const Field& field : Fields()) {
    const auto given = flags.find(field.flag);
    if (given != flags.end() && field.name.empty() != in_files) ApplyFlag(field, given->second, values);
  }
}

void NoteUnsupported(Values& values) {
  for (const Field& field : Fields()) {
    if (field.support == Support::kHonoured || !values.IsSet(field.key())) continue;
    const json::value value = values.Get(field.key());
    const bool empty = value.is_structured() && JsonView(value).Items().empty() && JsonView(value).Members().empty();
    if (empty || value == Values::Default(field.key())) continue;
    if (field.support == Support::kRefused) {
      values.Reject(field.key(), fmt::format("only {} is supported. {}", field.fallback, field.help));
    } else {
      values.Ignore(field.help.empty() ? std::string(field.key()) : fmt::format("{} ({})", field.key(), field.help));
    }
  }
}

void ReadLogging(Values& values, Settings& settings) {
  if (values.Choice("logging.format", {"text", "json"}) == "json") settings.log_format = log::Format::kJson;
  const log::Level by_verbosity =
      values.Int("logging.verbosity") >= kDebugVerbosity ? log::Level::kDebug : log::Level::kInfo;
  const std::string level = values.Choice("--log-level", {"debug", "info", "warn", "error", "off"});
  settings.log_level = log::ParseLevel(level).value_or(by_verbosity);
}

void HideCredentials(json::object& config) {
  if (json::value* headers = config.if_contains("staticPodURLHeader")) {
    for (auto& header : headers->get_object()) header.value() = json::array({json::value("<hidden>")});
  }
  if (json::value* value = config.if_contains("staticPodURL")) {
    std::string url = JsonView(*value).String();
    // In what is no URL, nobody can tell which part is the password.
    if (!ParseUrl(url)) url = "<hidden>";
    const size_t host = url.find("//") + 2;
    const size_t at = url.rfind('@', url.find('/', host));
    if (at != std::string::npos && at > host) url.replace(host, at - host, "<hidden>");
    // A query often holds a token.
    if (const size_t query = url.find_first_of("?#"); query != std::string::npos)
      url.replace(query + 1, url.size(), "<hidden>");
    *value = url;
  }
}

std::string EffectiveJson(const Values& values) {
  json::object config{{"apiVersion", "kubelet.config.k8s.io/v1beta1"}, {"kind", "KubeletConfiguration"}};
  for (const Field& field : Fields()) {
    json::value value = field.name.empty() ? json::value() : values.Get(field.name);
    if (value.is_null()) continue;
    const auto steps = Split(field.name, '.');
    json::object* group = &config;
    for (const std::string_view step : std::span(steps).first(steps.size() - 1)) {
      group = &group->emplace(step, json::object()).first->value().get_object();
    }
    (*group)[steps.back()] = std::move(value);
  }
  HideCredentials(config);
  return json::serialize(config);
}

}  // namespace

Loaded Load(const Flags& flags) {
  Values values;
  ApplyFlags(flags, false, values);
  if (values.IsSet("--config")) ApplyFile(values.Text("--config"), values);
  if (values.IsSet("--config-dir")) ApplyDropIns(values.Text("--config-dir"), values);
  ApplyFlags(flags, true, values);

  Settings settings;
  NoteUnsupported(values);
  ReadPodSettings(values, settings);
  ReadNodeSettings(values, settings);
  ReadPinningSettings(values, settings);
  ReadNetworkSettings(values, settings);
  ReadLogging(values, settings);
  settings.effective_json = EffectiveJson(values);
  return {std::move(settings), values.problems(), values.ignored()};
}

}  // namespace podloop::config
