#include <arpa/inet.h>
#include <fmt/core.h>

#include "agent/config/groups.h"
#include "api/schema/formats.h"
#include "base/text.h"

namespace podloop::config {
namespace {

constexpr int kLastPort = 65535;

// The usual spelling of an IP address; empty if it is none.
std::string CanonicalIp(std::string_view text) {
  const int family = text.find(':') == std::string_view::npos ? AF_INET : AF_INET6;
  in6_addr bytes{};
  char canonical[INET6_ADDRSTRLEN] = "";
  if (inet_pton(family, std::string(text).c_str(), &bytes) == 1) inet_ntop(family, &bytes, canonical, sizeof canonical);
  return canonical;
}

bool IsLoopbackIp(std::string_view ip) { return ip.starts_with("127.") || ip == "::1"; }

std::string CheckIp(Values& values, std::string_view key, std::string_view text, std::string_view within = "") {
  std::string ip = CanonicalIp(text);
  if (ip.empty()) values.Reject(key, fmt::format("must be an IP address, got \"{}\"", text), within);
  return ip;
}

std::vector<std::string> ReadNodeIps(Values& values) {
  const std::string list = values.Text("--node-ip");
  std::vector<std::string> ips;
  for (const std::string_view text : Split(list, ',')) ips.push_back(CheckIp(values, "--node-ip", Trim(text)));
  const auto family = [](const std::string& ip) {
    return ip == "0.0.0.0" || ip == "::" ? 0 : ip.find(':') < ip.size() ? 6 : 4;
  };
  if (ips.size() > 2 || (ips.size() == 2 && family(ips[0]) + family(ips[1]) != 4 + 6)) {
    values.Reject("--node-ip", "must be one address, or one IPv4 and one IPv6 address");
  }
  return ips;
}

void CheckPodCidr(Values& values) {
  const std::string list = values.Text("podCIDR");
  for (const std::string_view range : Split(list, ',')) {
    const auto parts = Split(range, '/');
    if (parts.size() == 2 && !CanonicalIp(parts[0]).empty() && ParseNumber<uint8_t>(parts[1]).value_or(255) <= 128)
      continue;
    values.Reject("podCIDR", fmt::format("must be a range such as 10.88.0.0/16, got \"{}\"", range));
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

SecureServerSettings ReadSecureServer(Values& values, std::string address) {
  SecureServerSettings server{
      .enabled = values.Bool("enableServer"),
      .address = std::move(address),
      .port = values.Int("port", 1, kLastPort),
      .cert_file = values.Text("tlsCertFile"),
      .key_file = values.Text("tlsPrivateKeyFile"),
      .tls_min_version = ReadTlsMinVersion(values),
      .tls_cipher_suites = values.List("tlsCipherSuites"),
      .bootstrap_serving_certificate = values.Bool("serverTLSBootstrap"),
      .client_ca_file = values.Text("authentication.x509.clientCAFile"),
      .anonymous = values.Bool("authentication.anonymous.enabled"),
      .token_webhook = values.Bool("authentication.webhook.enabled"),
      .authorization_webhook = values.Choice("authorization.mode", {"Webhook", "AlwaysAllow"}) != "AlwaysAllow",
      .token_ttl = values.Time("authentication.webhook.cacheTTL"),
      .allowed_ttl = values.Time("authorization.webhook.cacheAuthorizedTTL"),
      .denied_ttl = values.Time("authorization.webhook.cacheUnauthorizedTTL"),
      .debugging_handlers = values.Bool("enableDebuggingHandlers")};
  if (server.cert_file.empty() != server.key_file.empty()) {
    values.Reject(server.key_file.empty() ? "tlsCertFile" : "tlsPrivateKeyFile",
                  "tlsCertFile and tlsPrivateKeyFile must be set together");
  }
  return server;
}

std::vector<Taint> ReadTaints(Values& values) {
  const json::value listed = values.Get("registerWithTaints");
  std::vector<Taint> taints;
  for (const JsonView item : JsonView(listed).Items()) {
    Taint taint{item["key"].String(), item["value"].String(), item["effect"].String()};
    const bool known =
        taint.effect == "NoSchedule" || taint.effect == "PreferNoSchedule" || taint.effect == "NoExecute";
    if (!Matches(Syntax::kQualifiedName, taint.key) || !Matches(Syntax::kLabelValue, taint.value) || !known ||
        (item["value"] && !item["value"].Value().is_string())) {
      values.Reject(
          "registerWithTaints",
          "needs a key and a value as a label has them, and the effect NoSchedule, PreferNoSchedule or NoExecute",
          fmt::format("[{}]", taints.size()));
    }
    taints.push_back(std::move(taint));
  }
  return taints;
}

ClusterSettings ReadCluster(Values& values) {
  if (values.IsSet("--bootstrap-kubeconfig") && !values.IsSet("--kubeconfig")) {
    values.Reject("--bootstrap-kubeconfig", "needs --kubeconfig, to say where the new credentials go");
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
          .status_update_frequency = values.Time("nodeStatusUpdateFrequency"),
          .status_report_frequency =
              values.Time(reports_follow ? "nodeStatusUpdateFrequency" : "nodeStatusReportFrequency"),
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
  CheckPodCidr(values);
  for (int index = 0; const std::string& server : values.List("clusterDNS")) {
    CheckIp(values, "clusterDNS", server, fmt::format("[{}]", index++));
  }
  settings.server = {.address = CheckIp(values, "address", values.Text("address")),
                     .read_only_port = values.Int("readOnlyPort", 0, kLastPort),
                     .healthz_address = CheckIp(values, "healthzBindAddress", values.Text("healthzBindAddress")),
                     .healthz_port = values.Int("healthzPort", 0, kLastPort),
                     .debug_socket = values.Text("--debug-socket"),
                     .debug_address = ReadDebugAddress(values)};
  settings.secure_server = ReadSecureServer(values, settings.server.address);
  settings.cluster = ReadCluster(values);
}

}  // namespace podloop::config
