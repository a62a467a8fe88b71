#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "agent/config/groups.h"
#include "api/schema/formats.h"
#include "base/text.h"

namespace podloop::config {
namespace {

constexpr int kLastPort = 65535;

// Kubernetes reads 010.0.0.1 as 10.0.0.1.
std::string WithoutLeadingZeros(std::string_view v4) {
  std::vector<std::string> parts;
  for (std::string_view part : Split(v4, '.')) {
    while (part.size() > 1 && part.starts_with('0')) part.remove_prefix(1);
    parts.emplace_back(part);
  }
  return Join(parts, ".");
}

// The usual spelling of an IP address; empty if it is none.
std::string CanonicalIp(std::string_view text) {
  const int family = text.find(':') == std::string_view::npos ? AF_INET : AF_INET6;
  const std::string given = family == AF_INET ? WithoutLeadingZeros(text) : std::string(text);
  in6_addr bytes{};
  char canonical[INET6_ADDRSTRLEN] = "";
  if (inet_pton(family, given.c_str(), &bytes) == 1) inet_ntop(family, &bytes, canonical, sizeof canonical);
  return canonical;
}

bool IsLoopbackIp(std::string_view ip) { return ip.starts_with("127.") || ip == "::1"; }

std::string ReadAddress(Values& values) {
  std::string ip = CanonicalIp(values.Text("address"));
  if (ip.empty()) values.Reject("address", fmt::format("must be an IP address, got \"{}\"", values.Text("address")));
  return ip;
}

std::string ReadHealthzAddress(Values& values) {
  const std::string text = values.Text("healthzBindAddress");
  if (std::string ip = CanonicalIp(text); !ip.empty()) return ip;
  if (text != "localhost") {
    values.Warn("healthzBindAddress", fmt::format("\"{}\" is not an IP address, so 127.0.0.1 is used", text));
  }
  return "127.0.0.1";
}

template <class Texts>
std::vector<std::string> UsableIps(Values& values, std::string_view key, const Texts& texts) {
  std::vector<std::string> ips;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (std::string ip = CanonicalIp(Trim(texts[i])); !ip.empty()) {
      ips.push_back(std::move(ip));
    } else {
      values.Warn(key, fmt::format("skipped: \"{}\" is not an IP address", texts[i]), fmt::format("[{}]", i));
    }
  }
  return ips;
}

std::vector<std::string> ReadNodeIps(Values& values) {
  const std::string list = values.Text("--node-ip");
  std::vector<std::string> ips = UsableIps(values, "--node-ip", Split(list, ','));
  const auto is_v4 = [](const std::string& ip) { return ip.find(':') == std::string::npos; };
  const auto is_unspecified = [](const std::string& ip) { return ip == "0.0.0.0" || ip == "::"; };
  const bool dual_stack =
      ips.size() == 2 && is_v4(ips[0]) != is_v4(ips[1]) && std::ranges::none_of(ips, is_unspecified);
  if (ips.size() > 1 && !dual_stack) {
    values.Reject("--node-ip", "must be one address, or one IPv4 and one IPv6 address");
  }
  return ips;
}

std::string ReadPodCidr(Values& values) {
  const std::string list = values.Text("podCIDR");
  std::vector<std::string> ranges;
  for (const std::string_view range : Split(list, ',')) {
    const auto parts = Split(Trim(range), '/');
    if (parts.size() == 2 && !CanonicalIp(parts[0]).empty() && ParseNumber<uint8_t>(parts[1]).value_or(255) <= 128) {
      ranges.emplace_back(Trim(range));
    } else {
      values.Warn("podCIDR", fmt::format("skipped: \"{}\" is not a range such as 10.88.0.0/16", range));
    }
  }
  return Join(ranges, ",");
}

void CheckServiceSettings(Values& values) {
  if (!values.Text("--apps-dir").empty() && !values.Text("--kubeconfig").empty()) {
    values.Warn("--apps-dir",
                "is not used: apps do not run on a cluster's node; give them to the cluster with kubectl or helm");
  }
  constexpr std::string_view kKey = "--service-cidr";
  const std::string text = values.Text(kKey);
  const auto parts = Split(text, '/');
  in_addr address{};
  const int prefix = parts.size() == 2 ? ParseNumber<uint8_t>(parts[1]).value_or(0) : 0;
  if (prefix < 12 || prefix > 28 || inet_pton(AF_INET, std::string(parts[0]).c_str(), &address) != 1) {
    return values.Reject(kKey,
                         fmt::format("must be an IPv4 range from /12 to /28, such as 10.96.0.0/16, got \"{}\"", text));
  }
  const uint32_t first = ntohl(address.s_addr);
  const bool has_host_bits = first << prefix != 0;
  const uint32_t first_byte = first >> 24;
  if (has_host_bits) {
    values.Reject(kKey,
                  fmt::format("must begin with its range's first address, as 10.96.0.0/16 does, got \"{}\"", text));
  } else if (first_byte == 0 || first_byte == 127 || first_byte >= 224 || text.starts_with("169.254.")) {
    values.Reject(kKey,
                  fmt::format("must not hold loopback, link-local, multicast or reserved addresses, got \"{}\"", text));
  }
}

// The debug page has no authentication, so it may only listen on loopback.
std::string ReadDebugAddress(Values& values) {
  const std::string text = values.Text("--debug-address");
  if (text.empty()) return {};
  const size_t colon = text.rfind(':');
  std::string host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  host = host == "localhost" ? "127.0.0.1" : CanonicalIp(host);
  const uint16_t port = ParseNumber<uint16_t>(text.substr(colon + 1)).value_or(0);
  if (!IsLoopbackIp(host) || port == 0) {
    values.Reject("--debug-address",
                  fmt::format("must be a loopback address and a port, such as 127.0.0.1:10280, got \"{}\"", text));
  }
  return fmt::format("{}:{}", host == "::1" ? "[::1]" : host, port);
}

// A kubelet's file may name an older version, and must still start.
std::string ReadTlsMinVersion(Values& values) {
  const std::string version = values.Text("tlsMinVersion");
  if (version != "VersionTLS10" && version != "VersionTLS11") {
    return values.Choice("tlsMinVersion", {"VersionTLS12", "VersionTLS13"});
  }
  values.Warn("tlsMinVersion", version + " is not offered: the floor is TLS 1.2; write VersionTLS12");
  return "VersionTLS12";
}

// A list in a file, and 29,23 in the flag.
std::vector<int> ReadTlsCurves(Values& values) {
  constexpr std::string_view kKey = "tlsCurvePreferences";
  const json::value given = values.Get(kKey);
  std::vector<int> curves;
  if (given.is_string()) {
    for (const std::string_view item : Split(JsonView(given).Text(), ',')) {
      if (!Trim(item).empty()) curves.push_back(ParseNumber<uint16_t>(Trim(item)).value_or(0));
    }
  }
  for (const JsonView item : JsonView(given).Items()) {
    curves.push_back(std::in_range<uint16_t>(item.Int()) ? static_cast<int>(item.Int()) : 0);
  }
  if ((given.is_null() || given.is_string() || given.is_array()) && std::ranges::count(curves, 0) == 0) return curves;
  values.Reject(kKey, "must be a list of numbers from 1 to 65535, such as [29, 23] for X25519 and P-256");
  return {};
}

SecureServerSettings ReadSecureServer(Values& values, std::string address) {
  SecureServerSettings server{
      .enabled = values.Bool("enableServer"),
      .address = std::move(address),
      .port = values.Int("port", 1, kLastPort),
      .cert_file = values.Text("tlsCertFile"),
      .key_file = values.Text("tlsPrivateKeyFile"),
      .tls_min_version = ReadTlsMinVersion(values),
      .tls_cipher_suites = values.List("tlsCipherSuites"),
      .tls_curves = ReadTlsCurves(values),
      .bootstrap_serving_certificate = values.Bool("serverTLSBootstrap"),
      .client_ca_file = values.Text("authentication.x509.clientCAFile"),
      .anonymous = values.Bool("authentication.anonymous.enabled"),
      .token_webhook = values.Bool("authentication.webhook.enabled"),
      .authorization_webhook = values.Choice("authorization.mode", {"Webhook", "AlwaysAllow"}) != "AlwaysAllow",
      .token_ttl = values.TimeOrOff("authentication.webhook.cacheTTL"),
      .allowed_ttl = values.TimeOrOff("authorization.webhook.cacheAuthorizedTTL"),
      .denied_ttl = values.TimeOrOff("authorization.webhook.cacheUnauthorizedTTL"),
      .debugging_handlers = values.Bool("enableDebuggingHandlers"),
      .system_log_handler = values.Bool("enableSystemLogHandler"),
      .system_log_query = values.Bool("enableSystemLogQuery"),
      .debug_flags_handler = values.Bool("enableDebugFlagsHandler")};
  if (server.cert_file.empty() != server.key_file.empty()) {
    values.Reject(server.key_file.empty() ? "tlsCertFile" : "tlsPrivateKeyFile",
                  "tlsCertFile and tlsPrivateKeyFile must be set together");
  }
  return server;
}

std::vector<Taint> ReadTaints(Values& values) {
  const json::value listed = values.Get("registerWithTaints");
  std::vector<Taint> taints;
  for (int index = 0; const JsonView item : JsonView(listed).Items()) {
    const std::string within = fmt::format("[{}]", index++);
    Taint taint{item["key"].String(), item["value"].String(), item["effect"].String()};
    if (taint.effect.empty()) {
      values.Warn("registerWithTaints", "skipped: it has no effect, such as NoSchedule", within);
      continue;
    }
    const bool known =
        taint.effect == "NoSchedule" || taint.effect == "PreferNoSchedule" || taint.effect == "NoExecute";
    if (!Matches(Syntax::kQualifiedName, taint.key) || !Matches(Syntax::kLabelValue, taint.value) || !known ||
        (item["value"] && !item["value"].Value().is_string())) {
      values.Reject(
          "registerWithTaints",
          "needs a key and a value as a label has them, and the effect NoSchedule, PreferNoSchedule or NoExecute",
          within);
    }
    taints.push_back(std::move(taint));
  }
  return taints;
}

ClusterSettings ReadCluster(Values& values) {
  if (values.IsSet("--bootstrap-kubeconfig") && !values.IsSet("--kubeconfig")) {
    values.Warn("--bootstrap-kubeconfig", "is not used without --kubeconfig, so the node runs standalone");
  }
  // As in the kubelet, a chosen update frequency is also the report frequency, unless that is chosen too.
  const bool reports_follow = values.IsSet("nodeStatusUpdateFrequency") && !values.IsSet("nodeStatusReportFrequency");
  return {.kubeconfig = values.Text("--kubeconfig"),
          .bootstrap_kubeconfig = values.Text("--bootstrap-kubeconfig"),
          .cert_dir = values.Text("--cert-dir"),
          .rotate_certificates = values.Bool("rotateCertificates"),
          .register_node = values.Bool("registerNode"),
          .taints = ReadTaints(values),
          .provider_id = values.Text("providerID"),
          .external_cloud_provider = values.Choice("--cloud-provider", {"external"}) == "external",
          .controller_attach_detach = values.Bool("enableControllerAttachDetach"),
          .volume_stats_period = values.TimeOrOff("volumeStatsAggPeriod"),
          .status_update_frequency = values.Period("nodeStatusUpdateFrequency"),
          .status_report_frequency =
              values.TimeOrOff(reports_follow ? "nodeStatusUpdateFrequency" : "nodeStatusReportFrequency"),
          .lease_duration = Seconds(values.Int("nodeLeaseDurationSeconds", 1)),
          .status_max_images = values.Int("nodeStatusMaxImages", -1),
          .api_qps = values.Int("kubeAPIQPS"),
          .api_burst = values.Int("kubeAPIBurst"),
          .event_qps = values.Int("eventRecordQPS"),
          .event_burst = values.Int("eventBurst"),
          .offline_autonomy = values.Bool("--offline-autonomy")};
}

}  // namespace

void ReadNetworkSettings(Values& values, Settings& settings) {
  settings.node.ips = ReadNodeIps(values);
  settings.node.pod_cidr = ReadPodCidr(values);
  CheckServiceSettings(values);
  settings.pod_defaults.cluster_dns = UsableIps(values, "clusterDNS", values.List("clusterDNS"));
  settings.server = {.address = ReadAddress(values),
                     .read_only_port = values.Int("readOnlyPort", 0, kLastPort),
                     .healthz_address = ReadHealthzAddress(values),
                     .healthz_port = values.Int("healthzPort", 0, kLastPort),
                     .debug_socket = values.Text("--debug-socket"),
                     .debug_address = ReadDebugAddress(values)};
  settings.secure_server = ReadSecureServer(values, settings.server.address);
  settings.cluster = ReadCluster(values);
}

}  // namespace podloop::config
