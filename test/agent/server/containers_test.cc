#include "agent/server/container_streams.h"
#include "test/agent/server/rig.h"

namespace podloop {
namespace {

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

}  // namespace
}  // namespace podloop
