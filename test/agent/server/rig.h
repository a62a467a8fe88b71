#pragma once

#include <fmt/core.h>

#include "agent/loop/interfaces/pod_directory.h"
#include "agent/server/servers.h"
#include "agent/stats/stats.h"
#include "probes/probe_manager.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/net/scripted_server.h"
#include "test/support/pods/pods.h"
#include "test/support/temp_folder.h"

namespace podloop {

using CertificateUse = CertificatePlan::Use;

struct ListedPods : PodDirectory {
  std::vector<PodUid> Uids() const override {
    std::vector<PodUid> uids;
    uids.reserve(views.size());
    for (const auto& [uid, view] : views) uids.push_back(uid);
    return uids;
  }
  std::optional<PodView> Find(const PodUid& uid) const override { return views.at(uid); }
  std::vector<Leftover> Leftovers() const override { return {}; }
  std::optional<Cause> WouldRefuse(const Pod&) const override { return std::nullopt; }
  Task<Status> Restart(PodUid, std::string) override { co_return Status(); }
  Task<Status> Stop(PodUid) override { co_return Status(); }
  Task<Status> Start(PodUid) override { co_return Status(); }
  Task<> Evict(PodUid, Cause, Seconds, Duration) override { co_return; }
  Task<> StopForShutdown(PodUid, Seconds) override { co_return; }

  PodView& Add(const std::string& name) {
    const PodPtr pod = PodFromYaml(fmt::format(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {}}}, spec: {{containers: [{{name: app, image: a}}]}}}}\n",
        name));
    return views[pod->uid] = {.pod = pod};
  }
  std::map<PodUid, PodView> views;
};

struct QuietParts : Stats, Prober {
  Task<Result<NodeUsage>> Gather(bool) override { co_return NodeUsage(); }
  static Pieces Repeated(std::string part, int times) {
    return [part = std::move(part), times](std::string& text) mutable {
      text += part;
      return --times > 0;
    };
  }
  Task<Result<Pieces>> Summary(bool brief) override { co_return Repeated(brief ? "brief" : "full", 1); }
  Task<Pieces> CadvisorMetrics() override { co_return Repeated("sample 1\n", 20'000); }
  Task<std::string> ResourceMetrics() override { co_return "usage"; }
  Task<ProbeOutcome> RunProbe(ProbeRequest) override { co_return ProbeOutcome(); }
  Task<Status> RunHook(ProbeRequest) override { co_return Status(); }
};

// All three ports, with a pod "web-node" whose container runs for the second time.
struct Ports {
  Ports() {
    const Listener free[] = {Loopback(), Loopback(), Loopback()};
    settings.server = {.address = "127.0.0.1", .read_only_port = free[0].port, .healthz_port = free[1].port};
    settings.secure_server = {.address = "127.0.0.1",
                              .port = free[2].port,
                              .cert_file = folder.Write("tls.crt", serving.certificate),
                              .key_file = folder.Write("tls.key", serving.key),
                              .client_ca_file = folder.Write("ca.crt", ca.certificate),
                              .authorization_webhook = false};
    settings.paths.pod_logs_dir = folder.path();
    settings.effective_json = "{}";
    web.status = &status;
    web.observed = &observed;
  }
  Status Start() {
    auto started = Servers::Start(loop, settings,
                                  {pods, probes, parts, runtime, [this] { return health; },
                                   [](MetricsWriter& metrics) { metrics.Gauge("own", "Own.").Add(1); }});
    if (!started) return started.error();
    servers = std::move(*started);
    return {};
  }
  // "<status> <body>"
  std::string Ask(HttpOrigin origin, HttpRequest request) {
    HttpClient client(loop, std::move(origin));
    const Result<HttpResponse> response = Await(loop, client.Fetch(std::move(request)));
    return response ? fmt::format("{} {}", response->status, response->body) : response.error().message;
  }
  std::string Plain(int port, std::string target, std::string method = "GET") {
    return Ask({.url = {false, "127.0.0.1", port}}, {std::move(method), std::move(target)});
  }
  HttpOrigin SecureOrigin(const KeyPair& identity) {
    return {.url = {true, "127.0.0.1", settings.secure_server.port},
            .tls = *TlsContext::ForClient({.ca = ca.certificate, .identity = identity})};
  }
  std::string Secure(std::string target) { return Ask(SecureOrigin(admin), {.target = std::move(target)}); }
  void WriteLog(int attempt, std::string_view text) {
    folder.Write(fmt::format("default_web-node_{}/app/{}.log", web.pod->uid.value, attempt), text);
  }

  UvLoop loop;
  TempFolder folder;
  KeyPair ca = Issue(CertificateUse::kAuthority, {"ca"});
  KeyPair serving = Issue(CertificateUse::kServer, {"127.0.0.1"}, &ca);
  KeyPair admin = Issue(CertificateUse::kClient, {"admin"}, &ca);
  Settings settings;
  ListedPods pods;
  PodView& web = pods.Add("web");
  PodStatus status{.containers = {{.name = "app",
                                   .state = Running(),
                                   .last_state = Terminated{.container_id = "fake://old"},
                                   .restart_count = 1,
                                   .container_id = "fake://new"}}};
  ObservedPod observed{{{.id = SandboxId("box"), .ready = true}},
                       {{.id = ContainerId("new"), .name = "app", .attempt = 1, .state = InstanceState::kRunning}}};
  QuietParts parts;
  Recorder recorder;
  ProbeManager probes{loop, parts, recorder, {}};
  FakeRuntime runtime{loop};
  Status health;
  std::unique_ptr<Servers> servers;
};

}  // namespace podloop
