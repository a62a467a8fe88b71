#include "agent/server/servers.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "agent/server/container_routes.h"
#include "agent/server/node_logs.h"
#include "agent/server/serving_tls.h"
#include "agent/stats/stats.h"
#include "probes/probe_manager.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/net/scripted_server.h"
#include "test/support/pods/pods.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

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

TEST_CASE_METHOD(Ports, "the plain ports serve only what is theirs") {
  REQUIRE(Start());
  const int healthz = settings.server.healthz_port;
  const int read_only = settings.server.read_only_port;
  CHECK(Plain(healthz, "/healthz") == "200 ok");
  health = Error{"the runtime is stuck"};
  CHECK(Plain(healthz, "/healthz") == "500 healthz check failed: the runtime is stuck\n");
  CHECK(Plain(healthz, "/pods").starts_with("404"));
  CHECK(Plain(read_only, "/pods", "POST").starts_with("405"));
  for (const char* target : {"/configz", "/runningpods/", "/containerLogs/default/web-node/app", "/exec/a/b/c",
                             "/logs/", "/flagz", "/statusz", "/debug/flags/v"}) {
    CHECK(Plain(read_only, target).starts_with("404"));
  }
  CHECK_THAT(Plain(read_only, "/metrics"), Contains("\nown 1\n") && Contains("\nprocess_resident_memory_bytes "));
  CHECK(Plain(read_only, "/metrics/resource") == "200 usage");
  CHECK(Plain(read_only, "/stats/summary?only_cpu_and_memory=true") == "200 brief");
  CHECK_THAT(Start().error().message, Contains("healthzPort") && Contains("in use"));
}

TEST_CASE_METHOD(Ports, "only a lone machine exports its pods' states, and serves metrics on the health port") {
  const bool alone = GENERATE(true, false);
  if (!alone) settings.cluster.kubeconfig = "/kubeconfig";
  REQUIRE(Start());
  const std::string metrics = Plain(settings.server.read_only_port, "/metrics");
  CHECK((metrics.find("\nkube_pod_container_status_restarts_total{") != std::string::npos) == alone);
  CHECK(Plain(settings.server.healthz_port, "/metrics").starts_with(alone ? "200" : "404"));
  CHECK(Plain(settings.server.healthz_port, "/stats/summary").starts_with("404"));
  CHECK(Plain(settings.server.read_only_port, "/metrics/cadvisor").size() == 4 + 9 * 20'000);
}

TEST_CASE_METHOD(Ports, "health checks have names, and are counted") {
  REQUIRE(Start());
  const int port = settings.server.healthz_port;
  CHECK(Plain(port, "/healthz?verbose") == "200 [+]ping ok\n[+]log ok\n[+]syncloop ok\nhealthz check passed\n");
  health = Error{"stuck"};
  CHECK_THAT(Plain(port, "/healthz?verbose"), StartsWith("500") && Contains("[-]syncloop failed: stuck\n"));
  CHECK(Plain(port, "/healthz?exclude=syncloop") == "200 ok");
  CHECK(Plain(port, "/healthz/ping") == "200 ok");
  CHECK(Plain(port, "/healthz/syncloop") == "500 internal server error: stuck\n");
  CHECK(Plain(port, "/healthz/other").starts_with("404"));
  CHECK_THAT(Secure("/metrics/slis"),
             Contains(R"(kubernetes_healthcheck{name="syncloop",type="healthz"} 0)") &&
                 Contains(R"(kubernetes_healthchecks_total{name="syncloop",status="success",type="healthz"} 1)") &&
                 Contains(R"(kubernetes_healthchecks_total{name="syncloop",status="error",type="healthz"} 2)"));
}

TEST_CASE_METHOD(Ports, "the agent shows its flags, and its log level can be set") {
  settings.effective_json =
      R"({"maxPods":7,"staticPodURL":"http://<hidden>@host/","authorization":{"mode":"Webhook"}})";
  REQUIRE(Start());
  CHECK_THAT(Secure("/statusz"), StartsWith("200 \nkubelet statusz") && Contains("Binary version: 1."));
  CHECK_THAT(Secure("/flagz"), Contains("\nmax-pods=7\n") && Contains("\nauthorization-mode=Webhook\n") &&
                                   Contains("\nmanifest-url=http://<hidden>@host/\n"));
  const auto put = [&](const char* body) { return Ask(SecureOrigin(admin), {"PUT", "/debug/flags/v", {}, body}); };
  const log::Level before = log::CurrentLevel();
  CHECK(put("4\n").starts_with("200"));
  CHECK(put("loud").starts_with("400"));
  CHECK(log::CurrentLevel() == log::Level::kDebug);
  CHECK(put("2").starts_with("200"));
  CHECK(Secure("/debug/flags/v").starts_with("406"));
  CHECK(Secure("/debug/pprof").starts_with("404"));
  settings.secure_server.debug_flags_handler = false;
  CHECK(put("4").starts_with("405"));
  CHECK(log::CurrentLevel() == log::Level::kInfo);
  log::SetLevel(before);
}

TEST_CASE_METHOD(Ports, "the node's logs are served, and nothing that lies outside them") {
  settings.paths.pod_logs_dir = folder / "elsewhere";
  const std::string big(200'000, 'x');
  folder.Write("log/app/today.log", "one\ntwo\n");
  folder.Write("log/app/<b>\"&.log", "odd");
  folder.Write("log/big", big);
  folder.Write("elsewhere/0.log", "a pod's");
  folder.Write("logger/secret", "secret");
  std::filesystem::create_symlink(folder / "log/app/today.log", folder / "log/inside");
  std::filesystem::create_symlink(folder / "elsewhere", folder / "log/pods");
  std::filesystem::create_symlink(folder / "logger", folder / "log/outside");
  REQUIRE(mkfifo((folder / "log/pipe").c_str(), 0600) == 0);
  const HttpServer node(loop, Loopback(), [&](HttpExchange& exchange) {
    return ServeNodeLogs(loop, settings, folder / "log", exchange);
  });
  const auto get = [&](const std::string& path, HttpHeaders headers = {}) {
    return Ask({.url = {false, "127.0.0.1", node.port()}}, {"GET", "/logs" + path, std::move(headers)});
  };
  CHECK(get("/inside") == "200 one\ntwo\n");
  CHECK(get("/pods/0.log") == "200 a pod's");
  CHECK(get("/big") == "200 " + big);
  CHECK(get("/app/today.log", {{"Range", "bytes=4-6"}}) == "206 two");
  CHECK(get("/app/today.log", {{"Range", "bytes=8-"}}).starts_with("416"));
  CHECK(get("/app") == "301 ");
  CHECK_THAT(get("/"), Contains(R"(<a href="app/">app/</a>)"));
  CHECK_THAT(get("/app/"), Contains(R"(<a href="%3Cb%3E%22%26.log">&#60;b&#62;&#34;&#38;.log</a>)"));
  CHECK(get("/app/%3Cb%3E%22%26.log") == "200 odd");
  for (const char* path : {"/absent", "/pipe", "/outside/", "/outside/secret", "/../logger/secret",
                           "/%2e%2e/logger/secret", "/..%2Flogger%2Fsecret", "/big%00"}) {
    INFO(path);
    CHECK(get(path).starts_with("404"));
  }
  CHECK_THAT(get("/?query=podloop"), StartsWith("405") && Contains("enableSystemLogQuery"));
  settings.secure_server.system_log_query = true;
  CHECK(get("/?query=/app/today.log") == "200 one\ntwo\n");
  CHECK(get("/?query=/../logger/secret").starts_with("404"));
  CHECK(get("/?query=a&boot=x").starts_with("400"));
  settings.secure_server.system_log_handler = false;
  CHECK(get("/inside").starts_with("405"));
}

TEST_CASE_METHOD(Ports, "the pod list holds the wanted pods, however many") {
  const size_t more = GENERATE(0, 300);
  for (size_t i = 0; i < more; ++i) pods.Add("pod" + std::to_string(i));
  pods.Add("leaving").wanted = false;
  REQUIRE(Start());
  const Result<json::value> list = ParseJson(Plain(settings.server.read_only_port, "/pods").substr(4));
  REQUIRE(list);
  CHECK(JsonView(*list)["items"].Items().size() == more + 1);
  for (const JsonView pod : JsonView(*list)["items"].Items()) {
    REQUIRE(static_cast<bool>(pod["status"]["phase"]) == (pod["metadata"]["name"].Text() == "web-node"));
  }
}

TEST_CASE_METHOD(Ports, "the HTTPS port") {
  SECTION("asks who is calling before every route") {
    REQUIRE(Start());
    for (const char* target :
         {"/", "/healthz", "/pods", "//configz", "/exec/default/web-node/app", "/metrics/../pods"}) {
      CHECK(Ask(SecureOrigin({}), {.target = target}) == "401 Unauthorized\n");
    }
    CHECK(Ask(SecureOrigin(Issue(CertificateUse::kClient, {"admin"})), {}) == "401 Unauthorized\n");
    CHECK(Secure("/configz") == "200 {\"kubeletconfig\":{}}");
    CHECK_THAT(Secure("/runningpods/"), Contains("\"items\":[]"));
    CHECK(Secure("/metrics/../pods").starts_with("404"));
  }
  SECTION("is closed when nobody could be let in") {
    settings.secure_server.client_ca_file = "";
    REQUIRE(Start());
    CHECK_THAT(Secure("/healthz"), Contains("refused"));
  }
  SECTION("refuses everyone when there is no cluster to authorize them") {
    settings.secure_server.authorization_webhook = true;
    REQUIRE(Start());
    CHECK(Secure("/healthz").starts_with("500 Authorization error"));
  }
  SECTION("can keep its debugging routes off") {
    settings.secure_server.debugging_handlers = false;
    REQUIRE(Start());
    CHECK(Secure("/containerLogs/default/web-node/app").starts_with("405"));
    CHECK(Secure("/healthz") == "200 ok");
  }
  SECTION("does not start without its files") {
    settings.secure_server.key_file = folder / "absent";
    CHECK_THAT(Start().error().message, Contains("tlsPrivateKeyFile") && Contains("absent"));
  }
}

TEST_CASE_METHOD(Ports, "logs are chosen and cut as asked") {
  WriteLog(0, "2020-01-01T00:00:00Z stderr F old\n");
  WriteLog(1, "2020-01-01T00:00:01Z stdout F one\n2020-01-01T00:00:03Z stdout F two\n");
  REQUIRE(Start());
  const std::string route = "/containerLogs/default/web-node/app?";
  const std::pair<const char*, const char*> rows[] = {
      {"", "200 one\ntwo\n"},
      {"previous=true&follow=true", "200 old\n"},
      {"tailLines=1&timestamps=true", "200 2020-01-01T00:00:03.000000000Z two\n"},
      {"tail=all&limitBytes=5&follow=false", "200 one\nt"},
      {"sinceTime=2020-01-01T00:00:02Z", "200 two\n"},
      {"sinceSeconds=60", "200 "},
      {"sinceSeconds=9223372036854775807", "200 one\ntwo\n"},
      {"tailLines=x", "400 tailLines must be a whole number\n"},
      {"limitBytes=0", "422 limitBytes must be at least 1\n"},
      {"sinceSeconds=1&sinceTime=x", "422 give sinceSeconds or sinceTime, not both\n"},
  };
  for (const auto& [query, want] : rows) CHECK(Secure(route + query) == want);
  CHECK(Secure("/containerLogs/other/web-node/app").starts_with("404"));
  CHECK(Secure("/containerLogs/default/web-node/..%2F..").starts_with("404"));

  HttpClient client(loop, SecureOrigin(admin));
  const Result<HttpStream> following = Await(loop, client.Open({.target = route + "follow=true&tailLines=1"}));
  CHECK(*Await(loop, following->connection->ReadSome()) == "two\n");
  observed.instances[0].state = InstanceState::kExited;
  CHECK(Await(loop, following->connection->ReadAll(99))->empty());

  status.containers[0] = {.name = "app", .state = Waiting{"ErrImagePull"}};
  CHECK(Secure(route) == "400 container \"app\" in pod \"web-node\" is waiting to start: ErrImagePull\n");
  CHECK(Secure(route + "previous=true").starts_with("400 previous terminated container"));
}

Task<> GreetAndEcho(HttpRequest& seen, HttpExchange& exchange) {
  seen = exchange.request();
  if (exchange.path() != "/token") co_return exchange.Respond(404, "token expired");
  std::string heard = exchange.Hijack();
  std::ignore = co_await exchange.stream().Write("HTTP/1.1 101 Switching Protocols\r\nUpgrade: SPDY/3.1\r\n\r\nhello ");
  std::ignore = co_await exchange.stream().Read(heard);
  std::ignore = co_await exchange.stream().Write(heard);
}

Task<Result<std::string>> UrlOf(std::string url) { co_return url; }

TEST_CASE_METHOD(Ports, "an upgrade is joined to the runtime's streaming server") {
  HttpRequest replayed;
  const HttpServer backend(loop, Loopback(), std::bind_front(GreetAndEcho, std::ref(replayed)));
  std::string url = fmt::format("http://127.0.0.1:{}/token", backend.port());
  cri::StreamRequest asked;
  const StreamOpener open = [&](cri::StreamRequest request) {
    asked = std::move(request);
    return UrlOf(url);
  };
  const HttpServer node(loop, Loopback(), [&](HttpExchange& exchange) {
    return ServeStream(loop, pods, open, *StreamKindOf(exchange.segments()[0]), exchange);
  });
  const HttpOrigin origin{.url = {false, "127.0.0.1", node.port()}};
  const HttpHeaders headers{{"Upgrade", "SPDY/3.1"}, {"Authorization", "secret"}, {"V", "4"}, {"V", "3"}};
  const std::string exec = "/exec/default/web-node/app?command=a+b&command=c&output=1&error=1&tty=1&input=true";

  HttpClient client(loop, origin);
  const Result<HttpStream> opened = Await(loop, client.Open({"POST", exec, headers}));
  REQUIRE(opened->response.status == 101);
  CHECK(asked.container == ContainerId("new"));
  CHECK(asked.command == std::vector<std::string>{"a b", "c"});
  CHECK((asked.output && asked.tty && !asked.error && !asked.input));
  RemoveHeader(replayed.headers, "Host");
  CHECK(
      replayed.headers ==
      HttpHeaders{
          {"Upgrade", "SPDY/3.1"}, {"V", "4"}, {"V", "3"}, {"X-Forwarded-For", "127.0.0.1"}, {"Content-Length", "0"}});
  REQUIRE(Await(loop, opened->connection->stream().Write("bye")));
  std::string heard = opened->connection->TakeUnread();
  while (*Await(loop, opened->connection->stream().Read(heard)) > 0) continue;
  CHECK(heard == "hello bye");

  url += "-used";
  CHECK(Ask(origin, {"GET", "/portForward/default/web-node/" + web.pod->uid.value + "?port=1,2", headers}) ==
        "404 token expired");
  CHECK((asked.sandbox == SandboxId("box") && asked.ports == std::vector{1, 2}));
  CHECK(Ask(origin, {"POST", "/portForward/default/web-node/other-uid", headers}) == "404 pod does not exist\n");
  CHECK(Ask(origin, {"POST", "/attach/default/web-node/app", headers}).starts_with("400"));
  CHECK(Ask(origin, {"POST", "/attach/default/web-node/nope?output=1", headers}).starts_with("404"));
  CHECK(Ask(origin, {"POST", exec}).starts_with("500"));
}

TEST_CASE("the serving certificate") {
  SimLoop loop;
  const TempFolder folder;
  Settings settings{.node = {.name = "node"}, .cluster = {.cert_dir = folder / "pki"}};
  std::optional<KeyPair> issued;
  ServingTls tls(loop, settings, [&] { return issued; });
  const auto later = [&] {
    loop.RunFor(1min);
    const Result<TlsContextPtr> context = loop.Await(tls.Current());
    return context ? *context : nullptr;
  };
  SECTION("is made for the first caller, and used again by the next agent") {
    CHECK_FALSE(PathExists(folder / "pki"));
    REQUIRE(later());
    const std::string first = *ReadFile(folder / "pki/kubelet.crt");
    ServingTls next(loop, settings, {});
    CHECK(loop.Await(next.Current()));
    CHECK(*ReadFile(folder / "pki/kubelet.crt") == first);
  }
  SECTION("follows the node's address and is renewed, unless another has made it") {
    std::vector<std::string> hosts{"10.0.0.1"};
    ServingTls following(loop, settings, {}, [&] { return hosts; });
    const auto served = [&] {
      REQUIRE(loop.Await(following.Current()));
      return KeyPair{*ReadFile(folder / "pki/kubelet.crt")};
    };
    CHECK(CoversHosts(served(), {"node", "10.0.0.1"}));
    hosts = {"10.0.0.2"};
    const KeyPair second = served();
    CHECK(CoversHosts(second, {"node", "10.0.0.2"}));
    loop.RunFor(366 * 24h);
    CHECK(served().certificate != second.certificate);

    const KeyPair operators = Issue(CertificateUse::kServer, {"other"});
    folder.Write("pki/kubelet.crt", operators.certificate);
    folder.Write("pki/kubelet.key", operators.key);
    hosts = {"10.0.0.3"};
    CHECK(served().certificate == operators.certificate);
  }
  SECTION("follows the cluster and the client CA, but not into damage") {
    settings.secure_server.bootstrap_serving_certificate = true;
    settings.secure_server.client_ca_file = folder.Write("ca", Issue(CertificateUse::kAuthority, {"a"}).certificate);
    CHECK_FALSE(later());
    issued = Issue(CertificateUse::kServer, {"node"});
    const TlsContextPtr first = later();
    CHECK((first && later() == first));
    issued = Issue(CertificateUse::kServer, {"node"});
    const TlsContextPtr renewed = later();
    CHECK(renewed != first);
    folder.Write("ca", GENERATE("", "-----BEGIN CERT"));
    CHECK(later() == renewed);
    folder.Write("ca", Issue(CertificateUse::kAuthority, {"b"}).certificate);
    CHECK(later() != renewed);
  }
}

}  // namespace
}  // namespace podloop
