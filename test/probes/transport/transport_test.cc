#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <fstream>
#include <thread>

#include "base/files.h"
#include "base/rpc/server.h"
#include "probes/transport/health.h"
#include "probes/transport/real_prober.h"
#include "test/support/catch.h"
#include "test/support/net/scripted_server.h"
#include "test/support/sim_loop.h"
#include "test/support/skip.h"

namespace podloop {
namespace {

using enum ProbeOutcome::Kind;

ProbeRequest RequestFor(Handler handler, Seconds timeout, Container container = {}) {
  container.readiness = Probe{.handler = std::move(handler)};
  const auto pod = std::make_shared<Pod>(Pod{.spec = {.containers = {container}}});
  const Container& app = pod->spec.containers[0];
  return {pod, &app, &app.readiness->handler, ContainerId("id"), "127.0.0.1", timeout};
}

// Every container has this one Secret.
Task<std::string> WithoutSecret(Redaction text) {
  text.Hide("s3cret");
  co_return text.Text();
}

struct Rig {
  ProbeOutcome Probe(Handler handler, Seconds timeout = 30s) {
    return Await(loop, prober.RunProbe(RequestFor(std::move(handler), timeout)));
  }
  Status Hook(Handler handler) { return Await(loop, prober.RunHook(RequestFor(std::move(handler), 0s))); }

  UvLoop loop;
  RealProber prober{loop, {.redact = [](auto, auto, Redaction text) { return WithoutSecret(std::move(text)); }}};
};

// Sockets in any state with one end at `port`, the listener included.
int SocketsAt(int port) {
  std::ifstream table("/proc/net/tcp");
  int count = 0;
  for (std::string line; std::getline(table, line);)
    count += line.find(fmt::format(":{:04X} ", port)) != std::string::npos;
  return count;
}

TEST_CASE_METHOD(Rig, "an HTTP probe is judged as the kubelet does, whatever the target sends") {
  using enum Script::Then;
  struct Row {
    Script script;
    ProbeOutcome::Kind want;
    const char* message;
    Seconds timeout = 30s;
    ProbeFault fault{};
  };
  const Row rows[] = {
      {{"HTTP/1.1 204 No Content\r\n\r\n", kStall}, kSuccess, ""},
      {{"HTTP/1.1 200 OK\r\n\r\n", kRepeat, std::string(65536, 'x')}, kSuccess, ""},
      {{"HTTP/1.1 503 Busy\r\n\r\n\nwarming up\nmore"},
       kFailure,
       "HTTP probe failed with statuscode: 503|warming up$",
       30s,
       {ProbeFault::Kind::kHttpStatus, 503}},
      {{"HTTP/1.1 302 Found\r\nLocation: http://localhost:1/\r\n\r\naway"}, kWarning, "redirects, Response body: away"},
      {{"HTTP/1.1 302 Found\r\nLocation: /again\r\n\r\n"}, kFailure, "stopped after 10 redirects"},
      {{"HTTP/1.1 200 OK\r\n", kRepeat, "A: " + std::string(999, 'b') + "\r\n"}, kFailure, "bytes of headers"},
      {{"", kReset}, kFailure, "reset by peer"},
      {{""}, kFailure, "EOF"},
      {{"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nab"}, kError, "unexpected EOF"},
      {{"HTTP/1.1 200 OK\r\n\r\nok", kReset}, kSuccess, ""},
      {{"HTTP/1.1 503 Busy\r\nContent-Length: 9\r\n\r\nab"},
       kFailure,
       "503|ab$",
       30s,
       {ProbeFault::Kind::kHttpStatus, 503}},
      {{"HTTP/1.1 500\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"},
       kFailure,
       "500",
       30s,
       {ProbeFault::Kind::kHttpStatus, 500}},
      {{"HTTP/1.1 404 No\r\n\r\nab", kStall}, kFailure, "404|ab$", 1s, {ProbeFault::Kind::kHttpStatus, 404}},
      {{"HTTP/1.1 302 Found\r\nLocation: /again\r\n\r\n", kStall}, kFailure, "stopped after 10 redirects"},
      {{"HTTP/1.1 2", kStall}, kFailure, "while awaiting headers", 1s, {ProbeFault::Kind::kTimedOut}},
      {{"HTTP/1.1 200 OK\r\n\r\nab", kStall}, kError, "body: context deadline exceeded", 1s},
  };
  for (const Row& row : rows) {
    INFO(row.script.bytes);
    const HttpServer target(loop, Loopback(), Performing(loop, row.script));
    const ProbeOutcome outcome = Probe(HttpGetAction{.port = target.port()}, row.timeout);
    CHECK(outcome.kind == row.want);
    CHECK_THAT(outcome.message + "|" + outcome.detail + "$", Contains(row.message));
    CHECK(outcome.fault == row.fault);
    CHECK((outcome.blame == ProbeBlame::kBody) == (row.want == kError));
  }
}

TEST_CASE_METHOD(Rig, "an HTTP probe or hook shows no query, header value or Secret") {
  const std::pair<const char*, const char*> rows[] = {
      {"", "/health\": EOF"},
      {"HTTP/1.1 302 Found\r\nLocation: /next?session=hush\r\n\r\n", "/next\": stopped after"},
      {"HTTP/1.1 302 Found\r\nLocation: //other.test/\r\n\r\n<a href=\"//other.test/?s=hush\">",
       "other.test/?<hidden>"},
      {"HTTP/1.1 401 No\r\n\r\nbad token hush1, key hush2 or password s3cret", "bad token <hidden>, key <hidden> or"},
  };
  for (const auto& [answer, says] : rows) {
    INFO(answer);
    const HttpServer target(loop, Loopback(), Performing(loop, {answer}));
    const HttpGetAction action{
        .path = "http://me:hush3@app/health?token=hush1", .port = target.port(), .headers = {{"Key", "Bearer hush2"}}};
    const ProbeOutcome outcome = Probe(action);
    CHECK_THAT(outcome.message + outcome.detail, Contains(says) && !Contains("hush") && !Contains("s3cret"));
    if (const Status hook = Hook(action); !hook) CHECK_THAT(hook.error().message, !Contains("hush"));
  }
}

TEST_CASE_METHOD(Rig, "the request is the kubelet's") {
  std::vector<HttpRequest> seen;
  const HttpServer target(loop, Loopback(), AtOnce([&](HttpExchange& exchange) {
                            seen.push_back(exchange.request());
                            exchange.AddHeader("Location", "../there");
                            exchange.Respond(exchange.path() == "/a/moved" ? 307 : 500, "");
                          }));
  SECTION("with its defaults, at a named port") {
    const Container app{.ports = {{.name = "web", .container_port = target.port()}}};
    Await(loop, prober.RunProbe(RequestFor(HttpGetAction{.path = "up date?x=1", .port = "web"}, 30s, app)));
    CHECK(seen.at(0).target == "/up%20date?x=1");
    CHECK(seen[0].headers == HttpHeaders{{"Host", JoinHostPort("127.0.0.1", target.port())},
                                         {"User-Agent", "kube-probe/1.34"},
                                         {"Accept", "*/*"},
                                         {"Connection", "close"}});
  }
  SECTION("with the manifest's headers, across a redirect") {
    const HttpHeaders given{{"host", "app.test"}, {"accept", ""}, {"user-agent", "me"}, {"X", "1"}, {"X", "2"}};
    CHECK(Probe(HttpGetAction{.path = "/a/moved", .port = target.port(), .headers = given}).kind == kFailure);
    CHECK(seen.at(1).target == "/there");
    CHECK(seen[1].headers ==
          HttpHeaders{{"host", "app.test"}, {"user-agent", "me"}, {"X", "1"}, {"X", "2"}, {"Connection", "close"}});
  }
  SECTION("with a path that is a whole URL, and one Host") {
    Probe(HttpGetAction{.path = "https://a:b@other.test:1/alive?q={1}",
                        .port = target.port(),
                        .headers = {{"Host", "one"}, {"host", "two"}}});
    CHECK(seen.at(0).target == "/alive?q={1}");
    CHECK(FindHeader(seen[0].headers, "Authorization") == "Basic YTpi");
    CHECK(std::ranges::count(seen[0].headers, "two", &HttpHeaders::value_type::second) == 0);
  }
  SECTION("for a hook, which any status satisfies") {
    CHECK(Hook(HttpGetAction{.port = target.port()}));
    CHECK(FindHeader(seen.at(0).headers, "User-Agent") == "kube-lifecycle/1.34");
  }
}

TEST_CASE_METHOD(Rig, "a routine probe is not charged for the time that its answer lies unread", "[.tcp_info]") {
  tcp_info info{};
  socklen_t size = sizeof info;
  const UniqueFd unconnected(socket(AF_INET, SOCK_STREAM, 0));
  REQUIRE(getsockopt(unconnected.get(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0);
  if (size <= sizeof(int)) Skip("TCP_INFO is cut short, as by qemu-user");
  const HttpServer target(loop, Loopback(), AtOnce([](HttpExchange& exchange) { exchange.Respond(503, ""); }));
  ProbeRequest request = RequestFor(HttpGetAction{.port = target.port()}, 30s);
  CHECK(Await(loop, prober.RunProbe(request)).unread == 0s);
  request.routine = true;
  ProbeOutcome outcome;
  for (int tries = 0; tries < 100 && outcome.unread == 0s; ++tries) outcome = Await(loop, prober.RunProbe(request));
  CHECK(outcome.kind == kFailure);
  CHECK(outcome.unread > 0s);
}

TEST_CASE_METHOD(Rig, "HTTPS takes any certificate") {
  const TlsContextPtr tls = *TlsContext::ForServer({Issue(CertificatePlan::Use::kServer, {"unrelated"}, nullptr, 99h)});
  const HttpServer target(loop, Loopback(), Performing(loop, {"HTTP/1.0 200 OK\r\n\r\nok"}), {}, Always(tls));
  CHECK(Probe(HttpGetAction{.port = target.port(), .https = true}).kind == kSuccess);
}

TEST_CASE_METHOD(Rig, "only a hook falls back from HTTPS to HTTP, and without its Authorization") {
  std::optional<HttpRequest> seen;
  const auto note = [&](HttpExchange& exchange) { seen = exchange.request(); };
  const HttpServer target(loop, Loopback(), AtOnce(note), {.header_bytes = 150});
  const HttpGetAction action{.port = target.port(), .https = true, .headers = {{"Authorization", "x"}}};
  CHECK_THAT(Probe(action).message, Contains("server gave HTTP response to HTTPS client"));
  CHECK(Hook(action));
  CHECK_FALSE(FindHeader(seen.value().headers, "Authorization"));
}

TEST_CASE_METHOD(Rig, "a dead listener is a failure, and the agent's own trouble is not") {
  Listener listener = Loopback();
  const Handler handlers[] = {TcpSocketAction{.port = listener.port}, HttpGetAction{.port = listener.port},
                              GrpcAction{.port = listener.port}};
  const int port = std::exchange(listener, {}).port;
  for (const Handler& handler : handlers) {
    const ProbeOutcome refused = Probe(handler);
    CHECK(refused.kind == kFailure);
    CHECK(refused.fault.kind == ProbeFault::Kind::kRefused);
    CHECK_THAT(refused.message, Contains("connect") && Contains(JoinHostPort("127.0.0.1", port)));
    // UBSan needs a descriptor to check Catch2's types.
    std::optional<NoDescriptors> none(std::in_place);
    const ProbeOutcome starved = Probe(handler);
    none.reset();
    CHECK((starved.kind == kError && starved.blame == ProbeBlame::kNode));
  }
}

TEST_CASE_METHOD(Rig, "what cannot be asked is an error") {
  for (const ProbeOutcome& outcome :
       {Probe(TcpSocketAction{.port = "absent"}), Probe(HttpGetAction{.port = "absent"})}) {
    CHECK((outcome.kind == kError && outcome.blame == ProbeBlame::kProbe));
  }
  const Listener listener = Loopback();
  ProbeRequest request = RequestFor(TcpSocketAction{.port = listener.port}, 30s);
  request.pod_ip = "";
  CHECK(Await(loop, prober.RunProbe(request)).kind == kError);
  std::const_pointer_cast<Pod>(request.pod)->spec.host_network = true;
  CHECK(Await(loop, prober.RunProbe(request)).kind == kSuccess);
  CHECK_FALSE(Hook(TcpSocketAction{.port = listener.port}));
}

TEST_CASE_METHOD(Rig, "a timeout that passes while the agent is held up is not a failure") {
  const Listener silent = Loopback();
  Timer stall(loop, [] { std::this_thread::sleep_for(2200ms); });
  stall.Start(0s);
  CHECK(Probe(HttpGetAction{.port = silent.port}, 1s).kind == kError);
}

TEST_CASE_METHOD(Rig, "probes leave no socket behind, not even in TIME_WAIT") {
  const Script::Then then = GENERATE(Script::Then::kClose, Script::Then::kRepeat);
  const HttpServer target(loop, Loopback(), Performing(loop, {"HTTP/1.0 200 OK\r\n\r\n", then, std::string(999, 'x')}));
  const int before = SocketsAt(target.port());
  for (int i = 0; i < 20; ++i) {
    CHECK(Probe(HttpGetAction{.port = target.port()}).kind == kSuccess);
    CHECK(Probe(TcpSocketAction{.port = target.port()}).kind == kSuccess);
  }
  CHECK(RunUntil(loop, [&] { return SocketsAt(target.port()) <= before; }, 10s));
}

TEST_CASE_METHOD(Rig, "the target of a TCP probe reads a clean end") {
  const Listener listener = Loopback();
  CHECK(Probe(TcpSocketAction{.port = listener.port}).kind == kSuccess);
  const UniqueFd accepted(accept(listener.fd.get(), nullptr, nullptr));
  char byte = 0;
  CHECK(recv(accepted.get(), &byte, 1, 0) == 0);
}

Task<rpc::Answer<health::Reply>> AnswerHealth(Loop& loop, const health::Request& request) {
  const std::string& service = request.service();
  if (service == "old") co_return Error{"no such method", Code::kUnimplemented};
  if (service == "slow") co_await Sleep(loop, 1h);
  if (service == "absent") co_return Error{"unknown service s3cret", Code::kNotFound};
  if (service == "full") co_return Error{"no room", Code::kExhausted};
  health::Reply reply;
  if (service == "down") reply.set_status(health::Reply::NOT_SERVING);
  if (service == std::string(200, 'x')) reply.set_status(health::Reply::SERVING);
  co_return reply;
}

TEST_CASE_METHOD(Rig, "a gRPC probe passes only on SERVING") {
  rpc::Service methods;
  methods.Add(health::kCheck, std::bind_front(AnswerHealth, std::ref(loop)));
  Listener listener = Loopback();
  const int port = listener.port;
  const rpc::Server target(loop, std::move(listener), std::move(methods));
  CHECK(Probe(GrpcAction{port, std::string(200, 'x')}).kind == kSuccess);
  const std::pair<std::string, const char*> rows[] = {
      {"down", "service unhealthy (responded with \"NOT_SERVING\")"},
      {"", "service unhealthy (responded with \"UNKNOWN\")"},
      {"old", "does not implement the grpc health protocol"},
      {"absent", "health rpc probe failed: rpc error: code = NotFound desc = unknown service <hidden>"},
      {"full", "health rpc probe failed: rpc error: code = ResourceExhausted"},
      {"slow", "timeout: health rpc did not complete within 1s"},
  };
  for (const auto& [service, message] : rows) {
    const ProbeOutcome outcome = Probe(GrpcAction{port, service}, service == "slow" ? 1s : 30s);
    CHECK(outcome.kind == kFailure);
    CHECK_THAT(outcome.message, Contains(message));
    CHECK(outcome.fault.kind == (service == "slow" ? ProbeFault::Kind::kTimedOut : ProbeFault::Kind::kOther));
  }
}

struct ScriptedExec {
  enum class Frozen { kNothing, kShim, kRuntime };

  Task<Result<CommandResult>> Run(std::vector<std::string> command) {
    ran = std::move(command);
    if (!result) co_await Sleep(loop, 24h);
    co_return *result;
  }
  Task<bool> AnswersUnless(Frozen part) {
    if (frozen == part) co_await Sleep(loop, 24h);
    co_return true;
  }
  Task<Result<StringMap>> Variables() {
    ++asked_for_variables;
    co_return variables;
  }
  ProbeOutcome Probe(const ProbeRequest& request) { return loop.Await(ProbeByExec(loop, runner, request)); }

  std::optional<Result<CommandResult>> result;
  Frozen frozen = Frozen::kNothing;
  Result<StringMap> variables = StringMap{{"A", "a-got"}, {"B", "b-got"}, {"C", "c"}};
  int asked_for_variables = 0;
  SimLoop loop{};
  std::vector<std::string> ran{};
  ExecRunner runner{[this](auto, auto, auto command, auto) { return Run(command); },
                    [this](auto, auto) { return AnswersUnless(Frozen::kShim); },
                    [this] { return AnswersUnless(Frozen::kRuntime); }, [this](auto, auto) { return Variables(); },
                    [](auto, auto, Redaction text) { return WithoutSecret(std::move(text)); }};
};

TEST_CASE("an exec probe is judged by its exit code, or by whether the runtime is alive") {
  using enum ScriptedExec::Frozen;
  struct Row {
    std::optional<Result<CommandResult>> result;
    ScriptedExec::Frozen frozen;
    ProbeOutcome::Kind want;
    const char* message;
    Duration took = 0s;
    ProbeBlame blame = ProbeBlame::kNode;
  };
  const char* const timed_out = "command timed out after 3s";
  const Row rows[] = {
      {CommandResult{0, "fine"}, kNothing, kSuccess, ""},
      {CommandResult{2, "bad: hush, s3cret, x-c"}, kNothing, kFailure, "bad: <hidden>, <hidden>, <hidden>"},
      {Error{"deadline", Code::kTimeout}, kNothing, kFailure, timed_out},
      {Error{"no runtime", Code::kUnavailable}, kNothing, kError, "no runtime"},
      {Error{"not initialized yet"}, kRuntime, kError, "not initialized yet", 1s},
      {Error{"\"check\": not found"}, kNothing, kError, "\"check\": not found", 0s, ProbeBlame::kProbe},
      {std::nullopt, kNothing, kFailure, timed_out, 5s},
      {std::nullopt, kShim, kUnanswered, timed_out, 5s},
      {std::nullopt, kRuntime, kError, timed_out, 5s},
  };
  const Container app{.env = {{"C", FieldRef{"metadata.name"}}}};
  for (const Row& row : rows) {
    ScriptedExec exec{row.result, row.frozen};
    const TimePoint began = exec.loop.Now();
    const ProbeOutcome outcome = exec.Probe(RequestFor(ExecAction{{"check", "-phush", "x-$(C)"}}, 3s, app));
    CHECK(outcome.kind == row.want);
    CHECK(outcome.blame == row.blame);
    CHECK_THAT(outcome.message, StartsWith(row.message));
    CHECK((outcome.fault.kind == ProbeFault::Kind::kTimedOut) == (row.message == timed_out));
    CHECK(exec.loop.Now() - began == row.took);
  }
}

TEST_CASE("an exec probe's variables are those that the container got, learnt once") {
  struct Row {
    const char* why;
    Container app;
    const char* want;
    int asked;
  };
  const Row row = GENERATE(values<Row>({
      {"literals need no runtime", {.env = {{"A", "old"}, {"A", "new"}}}, "new $(B) $(date)", 0},
      {"valueFrom", {.env = {{"A", "a"}, {"B", KeyRef()}}}, "a b-got $(date)", 1},
      {"a literal that refers to another", {.env = {{"A", "$(C)"}}}, "a-got $(B) $(date)", 1},
      {"envFrom", {.env_from = {EnvFrom()}}, "a-got b-got $(date)", 1},
  }));
  INFO(row.why);
  ScriptedExec exec{CommandResult()};
  std::vector<std::string> kept;
  ProbeRequest request = RequestFor(ExecAction{{"$(A) $(B) $(date)"}}, 3s, row.app);
  request.expanded_command = &kept;
  for (int run = 0; run < 3; ++run) CHECK(exec.Probe(request).kind == kSuccess);
  CHECK(exec.ran.at(0) == row.want);
  CHECK(exec.asked_for_variables == row.asked);
}

TEST_CASE("an exec probe is not run with variables that the runtime may yet tell") {
  ScriptedExec exec{.result = CommandResult(), .variables = Error{"down", Code::kUnavailable}};
  const ProbeRequest request = RequestFor(ExecAction{{"$(A)"}}, 3s, {.env_from = {EnvFrom()}});
  const ProbeOutcome outcome = exec.Probe(request);
  CHECK((outcome.kind == kError && outcome.blame == ProbeBlame::kNode && exec.ran.empty()));
  exec.variables = Error{"never", Code::kUnimplemented};
  CHECK(exec.Probe(request).kind == kSuccess);
}

TEST_CASE("an exec hook expands nothing, and fails with its exit code but not its command") {
  ScriptedExec exec{CommandResult{3, "oops: hush s3cret"}};
  const ProbeRequest request = RequestFor(ExecAction{{"$(A)", "hush"}}, 0s, {.env = {{"A", "a"}}});
  const auto hook = [&] { return exec.loop.Await(HookByExec(exec.loop, exec.runner, request)).error(); };
  CHECK(hook().message == "command exited with 3: oops: <hidden> <hidden>");
  CHECK(exec.ran[0] == "$(A)");
  exec.result = Error{"cannot run hush", Code::kUnavailable};
  CHECK(hook() == Error{"cannot run <hidden>", Code::kUnavailable});
}

}  // namespace
}  // namespace podloop
