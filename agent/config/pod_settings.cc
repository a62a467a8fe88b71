#include <fmt/core.h>

#include <algorithm>

#include "agent/config/credential_providers.h"
#include "agent/config/groups.h"
#include "agent/config/image_verification.h"
#include "agent/resources/sysctls.h"
#include "base/net/url.h"
#include "base/text.h"

namespace podloop::config {
namespace {

int64_t ByteCount(Values& values, std::string_view key) {
  const auto size = Quantity::Parse(values.Text(key));
  if (size) return std::max<int64_t>(size->Value(), 0);
  values.Reject(key, fmt::format("must be a size such as 10Mi, got \"{}\"", values.Text(key)));
  return 0;
}

SourceSettings ReadSources(Values& values) {
  SourceSettings sources{.static_pod_path = values.Text("staticPodPath"),
                         .static_pod_url = values.Text("staticPodURL"),
                         .file_check_frequency = values.Time("fileCheckFrequency"),
                         .http_check_frequency = values.Period("httpCheckFrequency"),
                         .local_pod_names = values.Bool("--local-pod-names"),
                         .apps_dir = values.Text("--apps-dir"),
                         .service_cidr = values.Text("--service-cidr"),
                         .evidence_budget_bytes = ByteCount(values, "--evidence-budget")};
  const std::string& url = sources.static_pod_url;
  // The other sources work without this one.
  if (const Result<Url> parsed = ParseUrl(url); !url.empty() && !parsed) {
    values.Warn("staticPodURL", "cannot be fetched: " + parsed.error().message);
  }
  const json::value headers = values.Get("staticPodURLHeader");
  for (const auto& [name, list] : JsonView(headers).Members()) {
    for (const std::string& value : JsonView(list).Strings()) {
      if ((std::string(name) + value).find_first_of("\r\n") != std::string::npos) {
        values.Warn("staticPodURLHeader", "holds a line break, so the URL cannot be fetched");
      }
      sources.static_pod_url_headers.emplace_back(name, value);
    }
  }
  return sources;
}

std::string SocketEndpoint(Values& values, std::string_view key) {
  std::string endpoint = values.Text(key);
  if (endpoint.starts_with('/')) return "unix://" + endpoint;
  constexpr std::string_view kScheme = "unix:";
  if (Lower(endpoint).starts_with("unix:/")) {
    const std::string rest = endpoint.substr(kScheme.size());
    endpoint = fmt::format("{}{}{}", kScheme, rest.starts_with("//") ? "" : "//", rest);
  }
  if (!endpoint.empty() && !endpoint.starts_with("unix:///")) {
    values.Reject(key,
                  fmt::format("must be a socket such as unix:///run/containerd/containerd.sock, got \"{}\"", endpoint));
  }
  return endpoint;
}

// Returns whether ReduceDefaultCrashLoopBackOffDecay is on.
bool ReadGates(Values& values) {
  constexpr std::string_view kReducedDecay = "ReduceDefaultCrashLoopBackOffDecay";
  constexpr std::string_view kAlwaysOn[] = {"CPUManagerPolicyAlphaOptions",
                                            "CPUManagerPolicyBetaOptions",
                                            "CPUManagerPolicyOptions",
                                            "DefaultPodSysctls",
                                            "MemoryManager",
                                            "NodeLogQuery",
                                            "TopologyManagerPolicyAlphaOptions",
                                            "TopologyManagerPolicyBetaOptions",
                                            "TopologyManagerPolicyOptions",
                                            "KubeletCgroupDriverFromCRI",
                                            "KubeletCrashLoopBackOffMax",
                                            "KubeletServiceAccountTokenForCredentialProviders",
                                            "GracefulNodeShutdown",
                                            "NodeDeclaredFeatures",
                                            "NodeSwap",
                                            "ProcMountType",
                                            "PodLifecycleSleepAction",
                                            "RotateKubeletServerCertificate",
                                            "SidecarContainers"};
  const json::value gates = values.Get("featureGates");
  for (const auto& [key, on] : JsonView(gates).Members()) {
    const std::string_view name = key;
    if (name == kReducedDecay || name == kVerificationGate || name == "MemoryQoS" || FeatureOfGate(name)) continue;
    if (JsonView(on).Bool() && std::ranges::count(kAlwaysOn, name) > 0) continue;
    values.Ignore(fmt::format("featureGates.{}", name));
  }
  return JsonView(gates)[kReducedDecay].Bool();
}

SyncSettings ReadSync(Values& values) {
  SyncSettings sync{.sync_frequency = values.Time("syncFrequency")};
  if (ReadGates(values)) {
    sync.first_restart_backoff = 1s;
    sync.max_restart_backoff = 60s;
  }
  if (const Duration cap = values.Time("crashLoopBackOff.maxContainerRestartPeriod", 1s, 300s); cap > 0s) {
    sync.max_restart_backoff = cap;
    sync.first_restart_backoff = std::min(sync.first_restart_backoff, cap);
  }
  return sync;
}

ImageSettings ReadImages(Values& values) {
  ImageSettings images{.max_parallel_pulls = values.Int("maxParallelImagePulls", 1),
                       .pulls_per_second = values.Int("registryPullQPS"),
                       .pull_burst = values.Int("registryBurst"),
                       .gc_high_percent = values.Int("imageGCHighThresholdPercent", 0, 100),
                       .gc_low_percent = values.Int("imageGCLowThresholdPercent", 0, 100),
                       .gc_minimum_age = values.TimeOrOff("imageMinimumGCAge"),
                       .sandbox_image = values.Text("--pod-infra-container-image")};
  images.gc_maximum_age = values.Time("imageMaximumGCAge", images.gc_minimum_age);
  const bool parallel = images.max_parallel_pulls > 1;
  if (values.IsSet("serializeImagePulls") ? values.Bool("serializeImagePulls") : !parallel) {
    if (parallel) values.Reject("maxParallelImagePulls", "cannot be above 1 while serializeImagePulls is true");
    images.max_parallel_pulls = 1;
  }
  if (images.gc_low_percent >= images.gc_high_percent && images.gc_high_percent < 100) {
    values.Reject(
        values.IsSet("imageGCLowThresholdPercent") ? "imageGCLowThresholdPercent" : "imageGCHighThresholdPercent",
        fmt::format("imageGCLowThresholdPercent ({}) must be below imageGCHighThresholdPercent ({})",
                    images.gc_low_percent, images.gc_high_percent));
  }
  ReadImageVerification(values, images);
  images.credential_providers = ReadCredentialProviders(values);
  return images;
}

StringMap ReadDefaultSysctls(Values& values) {
  StringMap sysctls = values.Map("defaultPodSysctls");
  for (const auto& [name, value] : sysctls) {
    if (name.find('*') == std::string::npos && IsNamespacedSysctl(name)) continue;
    values.Reject("defaultPodSysctls", fmt::format("{} is not the name of a namespaced sysctl", name), "." + name);
  }
  return sysctls;
}

}  // namespace

void ReadPodSettings(Values& values, Settings& settings) {
  settings.paths = {.root_dir = values.Text("--root-dir"),
                    .pod_logs_dir = values.Text("podLogsDir"),
                    .container_logs_dir = values.Text("--container-logs-dir")};
  settings.sources = ReadSources(values);
  settings.runtime = {.endpoint = SocketEndpoint(values, "containerRuntimeEndpoint"),
                      .image_endpoint = SocketEndpoint(values, "imageServiceEndpoint"),
                      .request_timeout = values.Time("runtimeRequestTimeout")};
  settings.sync = ReadSync(values);
  settings.images = ReadImages(values);
  settings.logs = {.max_size_bytes = ByteCount(values, "containerLogMaxSize"),
                   .max_files = values.Int("containerLogMaxFiles", 2),
                   .monitor_interval = values.Time("containerLogMonitorInterval", 3s)};
  settings.pod_defaults = {.cluster_domain = values.Text("clusterDomain"),
                           .resolv_conf = values.Text("resolvConf"),
                           .seccomp_default = values.Bool("seccompDefault"),
                           .sysctls = ReadDefaultSysctls(values)};
}

}  // namespace podloop::config
