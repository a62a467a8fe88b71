#include "agent/server/agent_pages.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/config/fields.h"
#include "agent/server/process_metrics.h"
#include "agent/server/route_helpers.h"
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"

namespace podloop {
namespace {

constexpr std::string_view kNotForParsing =
    "Warning: This endpoint is not meant to be machine parseable, has no formatting compatibility guarantees and is "
    "for debugging purposes only.\n\n";
constexpr int kVerbosityOfDebug = 4;

}  // namespace

std::string StatusPage(WallTime now) {
  const Duration up = std::chrono::floor<Seconds>(std::max<Duration>(now - ProcessStart(), 0s));
  return fmt::format(
      "\nkubelet statusz\n{}Started: {}\nUp: {}\nBinary version: {}\nPaths: /configz /flagz /healthz /metrics\n",
      kNotForParsing, FormatTime(ProcessStart()), FormatDuration(up), KubernetesVersion().substr(1));
}

std::string FlagsPage(const Settings& settings) {
  StringMap flags{{"root-dir", settings.paths.root_dir},
                  {"container-logs-dir", settings.paths.container_logs_dir},
                  {"hostname-override", settings.node.name_is_override ? settings.node.name : ""},
                  {"node-ip", Join(settings.node.ips, ",")},
                  {"kubeconfig", settings.cluster.kubeconfig},
                  {"bootstrap-kubeconfig", settings.cluster.bootstrap_kubeconfig},
                  {"cert-dir", settings.cluster.cert_dir},
                  {"debug-socket", settings.server.debug_socket},
                  {"log-level", std::string(log::Name(log::CurrentLevel()))}};
  // Not from the command line, which may hold the manifest URL's password.
  const Result<json::value> effective = ParseJson(settings.effective_json);
  for (const config::Field& field : config::Fields()) {
    if (!effective || field.name.empty() || field.flag.empty()) continue;
    JsonView value(*effective);
    for (const std::string_view step : Split(field.name, '.')) value = value[step];
    flags[std::string(field.flag.substr(2))] =
        !value || value.Value().is_string() ? value.String() : json::serialize(value.Value());
  }
  std::string page = fmt::format("\nkubelet flagz\n{}", kNotForParsing);
  for (const auto& [name, value] : flags) page += fmt::format("{}={}\n", name, Printable(value));
  return page;
}

void ServeDebugFlags(const Settings& settings, HttpExchange& exchange) {
  if (Join(exchange.segments(), "/") != "debug/flags/v") return RespondNotFound(exchange);
  if (!settings.secure_server.debug_flags_handler) return exchange.Respond(405, "flags endpoint is disabled.\n");
  if (exchange.request().method != "PUT") return exchange.Respond(406, "unsupported http method\n");
  const std::optional<int> verbosity = ParseNumber<int>(Trim(exchange.request().body));
  if (!verbosity || *verbosity < 0) return exchange.Respond(400, "the body must be a whole number, 0 or more\n");
  log::SetLevel(*verbosity >= kVerbosityOfDebug ? log::Level::kDebug : std::max(settings.log_level, log::Level::kInfo));
  log::Info("the log level is now {}, as a caller of /debug/flags/v asked", log::Name(log::CurrentLevel()));
  exchange.Respond(200, fmt::format("successfully set klog.logging.verbosity to {}\n", *verbosity));
}

}  // namespace podloop
