#include "agent/server/servers.h"

#include "base/log.h"
#include "test/agent/server/rig.h"

namespace podloop {
namespace {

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

TEST_CASE_METHOD(Ports, "the pod list holds the wanted pods, however many") {
  const size_t more = GENERATE(0, 300);
  for (size_t i = 0; i < more; ++i) pods.Add("pod" + std::to_string(i));
  pods.Add("leaving").wanted = false;
  REQUIRE(Start());
  const Result<json::value> list = ParseJson(Plain(settings.server.read_only_port, "/pods").substr(4));
  REQUIRE(list);
  CHECK(JsonView(*list)["items"].Items().size() == more + 1);
  for (const JsonView pod : JsonView(*list)["items"].Items()) {
    REQUIRE(pod["status"]);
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

}  // namespace
}  // namespace podloop
