#include "base/net/proxy_rules.h"
#include "test/support/catch.h"
#include "test/support/net/one_answer.h"
#include "test/support/net/scripted_server.h"

namespace podloop {
namespace {

std::string WayTo(const ProxyRules& rules, const char* url) {
  const Result<std::optional<Url>> proxy = rules(*ParseUrl(url));
  return !proxy ? proxy.error().message : *proxy ? (*proxy)->Authority() : "direct";
}

TEST_CASE("NO_PROXY is read as Go reads it") {
  struct Row {
    const char* exceptions;
    const char* url;
    bool direct;
  };
  const Row rows[] = {
      {"", "https://a.test", false},
      {"", "https://localhost:6443", true},
      {"", "https://127.9.9.9", true},
      {"", "https://[::1]", true},
      {"b.test, *", "https://a.test", true},
      {"a.test", "https://a.test", true},
      {" A.test ,", "https://x.a.TEST", true},
      {"a.test", "https://ba.test", false},
      {".a.test", "https://a.test", false},
      {".a.test", "https://x.a.test", true},
      {"*.a.test", "https://a.test", false},
      {"*.a.test", "https://x.a.test", true},
      {"a.test:443", "https://a.test", true},
      {"a.test:443", "https://a.test:6443", false},
      {"192.0.2.1", "https://192.0.2.1:6443", true},
      {"192.0.2.1:80", "https://192.0.2.1", false},
      {"2.1", "https://192.0.2.1", false},
      {"192.0.2.0/25", "https://192.0.2.127", true},
      {"192.0.2.0/25", "https://192.0.2.128", false},
      {"192.0.2.0/24", "https://[::ffff:192.0.2.1]", true},
      {"0.0.0.0/0", "https://a.test", false},
      {"::/0", "https://192.0.2.1", false},
      {"2001:db8::/32", "https://[2001:db8::1]", true},
      {"2001:DB8:0::1", "https://[2001:db8::1]", true},
      {"[2001:db8::1]:443", "https://[2001:db8::1]", true},
      {"192.0.2.0/33,/,:,:443,[]:443", "https://192.0.2.1", false},
  };
  for (const Row& row : rows) {
    INFO(row.exceptions << " " << row.url);
    CHECK(WayTo({.https = "p.test:3128", .exceptions = row.exceptions}, row.url) ==
          (row.direct ? "direct" : "p.test:3128"));
  }
}

TEST_CASE("each scheme has its own proxy, and an unusable one is refused without its password") {
  CHECK(WayTo({.http = "http://p.test"}, "https://a.test") == "direct");
  CHECK(WayTo({.https = "http://p.test"}, "http://a.test") == "direct");
  CHECK(WayTo({.http = "http://ann:hunter2@p.test/"}, "http://a.test") == "p.test");
  for (const char* proxy :
       {"socks5://ann:hunter2@p.test", "https://ann:hunter2@p.test", "http://ann:hunter2/@p.test"}) {
    CHECK_THAT(WayTo({.https = proxy}, "https://a.test"), StartsWith("HTTPS_PROXY must be") && !Contains("hunter2"));
  }
}

// Answers one CONNECT, and leads to `port` whatever it names.
Task<> TunnelOnce(UvLoop& loop, Stream& listener, int port, std::string& heard) {
  std::ignore = co_await listener.Await(Stream::Step::Need::kReadable);
  Stream caller(loop, UniqueFd(accept4(listener.fd(), nullptr, nullptr, SOCK_NONBLOCK)));
  while (!heard.ends_with("\r\n\r\n")) std::ignore = co_await caller.Read(heard);
  const Result<StreamPtr> onward = co_await ConnectTcp(loop, "127.0.0.1", port);
  std::ignore = co_await caller.Write("HTTP/1.1 200 OK\r\n\r\n");
  co_await Splice(loop, caller, **onward);
}

void TellProxyLogin(HttpExchange& exchange) {
  exchange.Respond(200, std::string(FindHeader(exchange.request().headers, "Proxy-Authorization").value_or("none")));
}

TEST_CASE("a proxy is asked for a tunnel to an https URL, and only it sees its credentials") {
  UvLoop loop;
  const KeyPair authority = Issue(CertificatePlan::Use::kAuthority, {"ca"});
  const HttpServer server(
      loop, Loopback(), AtOnce(TellProxyLogin), {},
      Always(*TlsContext::ForServer({Issue(CertificatePlan::Use::kServer, {"localhost"}, &authority)})));
  Listener listener = Loopback();
  Stream proxy(loop, std::move(listener.fd));
  std::string heard;
  TaskGroup tasks;
  tasks.Spawn(TunnelOnce(loop, proxy, server.port(), heard));
  HttpClient client(loop, {.url = {.https = true, .host = "localhost", .port = server.port()},
                           .tls = *TlsContext::ForClient({.ca = authority.certificate}),
                           .proxy = Url{.host = "127.0.0.1", .port = listener.port, .credentials = "a:b"}});
  CHECK(Await(loop, client.Fetch({}))->body == "none");
  CHECK_THAT(heard, StartsWith("CONNECT localhost:" + std::to_string(server.port()) + " HTTP/1.1\r\n"));
  CHECK_THAT(heard, Contains("Proxy-Authorization: Basic YTpi\r\n"));
}

Result<HttpResponse> GetThrough(UvLoop& loop, const OneAnswer& proxy, Url url) {
  Url via = proxy.url();
  via.credentials = "ann:hunter2";
  const auto choose = [&](const Url& asked) { return asked.host == "localhost" ? std::optional(via) : std::nullopt; };
  return Await(loop, HttpGet(loop, std::move(url), {}, 99, choose));
}

TEST_CASE("a proxy forwards for an http URL, and a redirect chooses its way anew") {
  UvLoop loop;
  const HttpServer server(loop, Loopback(), AtOnce(TellProxyLogin));
  const std::string port = std::to_string(server.port());
  OneAnswer proxy(loop, "HTTP/1.1 302 Go\r\nContent-Length: 0\r\nLocation: http://127.0.0.1:" + port + "/\r\n\r\n");
  CHECK(GetThrough(loop, proxy, {false, "localhost", server.port(), "/a?b"})->body == "none");
  CHECK_THAT(proxy.heard(), StartsWith("GET http://localhost:" + port + "/a?b HTTP/1.1\r\n"));
  CHECK_THAT(proxy.heard(), Contains("Proxy-Authorization: Basic YW5uOmh1bnRlcjI=\r\n"));
}

TEST_CASE("a proxy's refusal is named without its password") {
  UvLoop loop;
  OneAnswer proxy(loop, "HTTP/1.1 407 ann:hunter2\r\n\r\n");
  const auto response = GetThrough(loop, proxy, {true, "localhost", proxy.url().port});
  CHECK_THAT(response.error().message, Contains("answered 407") && !Contains("hunter2"));
}

}  // namespace
}  // namespace podloop
