#include <sys/stat.h>

#include <set>

#include "base/net/http_parser.h"
#include "test/support/catch.h"
#include "test/support/net/scripted_server.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

using Use = CertificatePlan::Use;

HttpOrigin Local(const HttpServer& server) { return {.url = {.host = "127.0.0.1", .port = server.port()}}; }

void Echo(HttpExchange& exchange) {
  exchange.Respond(200, exchange.path() + "|" + std::string(exchange.query().Get("q")) + "|" + exchange.request().body);
}

Result<HttpResponse> FetchOnce(UvLoop& loop, HttpOrigin origin, HttpRequest request = {}, size_t limit = 1 << 20) {
  HttpClient client(loop, std::move(origin));
  return Await(loop, client.Fetch(std::move(request), limit));
}

StreamPtr Call(UvLoop& loop, const HttpServer& server, std::string_view bytes) {
  StreamPtr stream = std::move(*Await(loop, ConnectTcp(loop, "127.0.0.1", server.port())));
  std::ignore = Await(loop, stream->Write(bytes));
  return stream;
}

std::string ReadToEnd(UvLoop& loop, Stream& stream) {
  std::string bytes;
  while (true) {
    const Result<size_t> count = Await(loop, stream.Read(bytes));
    if (!count || *count == 0) return bytes;
  }
}

std::string Repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

struct Flood {
  Task<> Run(HttpExchange& exchange) {
    const std::shared_ptr<void> on_exit(nullptr, [this](void*) { ended = true; });
    Status sent = co_await exchange.BeginStream(200, kPlainText);
    const std::string piece(1 << 16, 'x');
    for (; sent && pieces < most; ++pieces) sent = co_await exchange.Write(piece);
    if (sent && hang) co_await Sleep(loop, 1h);
  }
  HttpServer::Handler Handler() {
    return [this](HttpExchange& exchange) { return Run(exchange); };
  }
  Loop& loop;
  int most = 0;
  bool hang = false;
  int pieces = 0;
  bool ended = false;
};

TEST_CASE("requests to one server share a connection, until it is dropped") {
  UvLoop loop;
  std::set<uint16_t> callers;
  const HttpServer server(loop, Loopback(), AtOnce([&](HttpExchange& exchange) {
                            std::array<uint16_t, 8> address{};
                            socklen_t size = sizeof address;
                            getpeername(exchange.stream().fd(), reinterpret_cast<sockaddr*>(address.data()), &size);
                            callers.insert(address[1]);
                            Echo(exchange);
                          }));
  HttpClient client(loop, {.url = {.host = "localhost", .port = server.port()}});
  CHECK(Await(loop, client.Fetch({.target = "/a%20b?q=1%262"}))->body == "/a b|1&2|");
  CHECK(Await(loop, client.Fetch({.method = "HEAD"}))->body.empty());
  CHECK(Await(loop, client.Fetch({.method = "POST", .body = "data"}))->body == "/||data");
  CHECK(callers.size() == 1);
  client.DropConnections();
  CHECK(Await(loop, client.Fetch({}))->status == 200);
  CHECK(callers.size() == 2);
}

TEST_CASE("text cannot add lines to a request") {
  CHECK(FormatHead(HttpRequest{.headers = {{"A", "b\r\nC: d"}}}).Is(Code::kInvalid));
  CHECK(FormatHead(HttpRequest{.headers = {{"A: b\nC", "d"}}}).Is(Code::kInvalid));
  CHECK(FormatHead(HttpRequest{.target = "/ HTTP/1.1\r\n"}).Is(Code::kInvalid));
}

TEST_CASE("the client reads every framing and refuses what is broken or too large") {
  using enum Script::Then;
  struct Row {
    const char* why;
    Script script;
    std::optional<std::string> body;
  };
  const std::string chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
  const Row rows[] = {
      {"chunks", {chunked + "2\r\nab\r\n1;x=y\r\nc\r\n0\r\nT: v\r\n\r\n", kStall}, "abc"},
      {"until the close", {"HTTP/1.0 200 OK\r\n\r\nabc"}, "abc"},
      {"bare line feeds, no reason", {"HTTP/1.1 200\nContent-Length: 1\n\na", kStall}, "a"},
      {"an interim response", {"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n", kStall}, ""},
      {"many interim responses", {Repeated("HTTP/1.1 102 Wait\r\n\r\n", 50) + "HTTP/1.1 200 OK\r\n\r\na"}, "a"},
      {"any version, spaces before the status", {"HTTP/2.0   200 \x01\xff\r\n\r\na"}, "a"},
      {"odd names", {"HTTP/1.1 200 OK\r\nX Y : 1\r\nEmpty:\r\nU: \xff\r\n\r\na"}, "a"},
      {"a folded header", {"HTTP/1.1 200 OK\r\nContent-Length:\r\n\t1\r\n \r\n\r\nab", kStall}, "a"},
      {"a repeated length", {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\ncontent-length:01 \r\n\r\nab", kStall}, "a"},
      {"chunks outrank a length",
       {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\nTransfer-Encoding: Chunked\r\n\r\n1  \r\na\r\n0\r\n\r\n", kStall},
       "a"},
      {"HTTP/1.0 has no chunks", {"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nab"}, "ab"},
      {"a length where no body can be", {"HTTP/1.1 204 No\r\nContent-Length: 5\r\n\r\n", kStall}, ""},
      {"a huge header",
       {"HTTP/1.1 200 OK\r\nA: " + std::string(1 << 20, 'b') + "\r\nContent-Length: 1\r\n\r\nab", kStall},
       "a"},
      {"many headers",
       {"HTTP/1.1 200 OK\r\n" + Repeated("A: b\r\n", 99'999) + "Content-Length: 1\r\n\r\nab", kStall},
       "a"},
      {"two lengths", {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"}, {}},
      {"another encoding", {"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\nab"}, {}},
      {"a body in the place of a header", {"HTTP/1.1 200 OK\r\nok\r\n\r\n"}, {}},
      {"a status of two digits", {"HTTP/1.1 20 OK\r\n\r\n"}, {}},
      {"a chunk that runs over", {chunked + "1\r\nab\r\n0\r\n\r\n"}, {}},
      {"endless trailers", {chunked + "0\r\n", kRepeat, "A: b\r\n"}, {}},
      {"cut short", {"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nabc"}, {}},
      {"no last chunk", {chunked + "2\r\nab\r\n"}, {}},
      {"not HTTP", {"SSH-2.0\r\n\r\n"}, {}},
      {"nothing", {""}, {}},
      {"a reset", {"", kReset}, {}},
      {"endless headers", {"HTTP/1.1 200 OK\r\n", kRepeat, "A: " + std::string(999, 'b') + "\r\n"}, {}},
      {"endless body", {"HTTP/1.1 200 OK\r\n\r\n", kRepeat, std::string(9999, 'x')}, {}},
      {"endless chunk line", {chunked + "1;", kRepeat, std::string(999, 'x')}, {}},
      {"endless interim responses", {"", kRepeat, Repeated("HTTP/1.1 100 Continue\r\n\r\n", 999)}, {}},
  };
  UvLoop loop;
  for (const Row& row : rows) {
    INFO(row.why);
    const HttpServer server(loop, Loopback(), Performing(loop, row.script));
    const Result<HttpResponse> response = FetchOnce(loop, Local(server));
    CHECK((response ? std::optional(response->body) : std::nullopt) == row.body);
  }
}

TEST_CASE("a response may arrive a byte at a time, and leaves the next one unread") {
  const auto parser = MakeResponseParser(/*without_body=*/false);
  std::string unread;
  for (const char c :
       std::string_view("HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\nA: b\r\n c\r\nTransfer-Encoding: chunked\r\n\r\n"
                        "A\r\n0123456789\r\n0\r\nT: v\r\n\r\nnext")) {
    REQUIRE(parser->Feed(unread += c));
  }
  CHECK(FindHeader(parser->head.headers, "a") == "b c");
  CHECK(parser->body == "0123456789");
  CHECK((parser->IsDone() && parser->KeepsAlive() && unread == "next"));
}

TEST_CASE("the server refuses what is malformed, too large or too slow") {
  const std::pair<std::string, const char*> rows[] = {
      {"GET / HTTP/1.0\r\n\r\n", "200"},
      {"nonsense\r\n\r\n", "400"},
      {"GET /%zz HTTP/1.1\r\n\r\n", "400"},
      {"GET / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "400"},
      {"GET / HTTP/1.1\r\nA: " + std::string(40'000, 'b'), "431"},
      {"PUT / HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n" + std::string(70'000, 'b'), "413"},
  };
  UvLoop loop;
  const HttpServer server(loop, Loopback(), AtOnce(Echo));
  for (const auto& [request, status] : rows)
    CHECK(ReadToEnd(loop, *Call(loop, server, request)).substr(9, 3) == status);

  const HttpServer hasty(loop, Loopback(), AtOnce(Echo), {.request_time = 50ms});
  CHECK(ReadToEnd(loop, *Call(loop, hasty, "GET / HT")).substr(9, 3) == "408");
  CHECK(ReadToEnd(loop, *Call(loop, hasty, "")).empty());
}

TEST_CASE("idle and slow clients give way to new ones") {
  UvLoop loop;
  const HttpServer server(loop, Loopback(), AtOnce(Echo), {.connections = 4, .request_time = 1h});
  std::vector<StreamPtr> idlers(20);
  for (StreamPtr& idler : idlers) idler = Call(loop, server, "GET /");
  CHECK(FetchOnce(loop, Local(server))->status == 200);
  CHECK(idlers.front()->IsPeerGone());
  CHECK_FALSE(idlers.back()->IsPeerGone());
}

TEST_CASE("the server carries on after running out of descriptors") {
  UvLoop loop;
  const HttpServer server(loop, Loopback(), AtOnce(Echo));
  const StreamPtr caller = Call(loop, server, "GET / HTTP/1.0\r\n\r\n");
  {
    const NoDescriptors none;
    CHECK(Await(loop, ConnectTcp(loop, "127.0.0.1", server.port())).Is(Code::kExhausted));
    Await(loop, Sleep(loop, 20ms));
  }
  CHECK(ReadToEnd(loop, *caller).starts_with("HTTP/1.1 200"));
}

TEST_CASE("a streamed answer") {
  UvLoop loop;
  Flood flood{loop};
  SECTION("arrives whole") {
    flood.most = 100;
    const HttpServer server(loop, Loopback(), flood.Handler());
    CHECK(FetchOnce(loop, Local(server), {}, 100 << 16)->body.size() == 100 << 16);
  }
  SECTION("waits for a client that does not read, and then gives up") {
    flood.most = 100'000;
    const HttpServer server(loop, Loopback(), flood.Handler(), {.write_time = 50ms});
    const StreamPtr caller = Call(loop, server, "GET / HTTP/1.1\r\n\r\n");
    REQUIRE(RunUntil(loop, [&] { return flood.ended; }));
    CHECK(flood.pieces < 1000);
  }
  SECTION("is cancelled when its client or its server goes") {
    flood.hang = true;
    std::optional<HttpServer> server(std::in_place, loop, Loopback(), flood.Handler());
    HttpClient client(loop, Local(*server));
    Result<HttpStream> opened = Await(loop, client.Open({}));
    CHECK_FALSE(flood.ended);
    if (GENERATE(true, false)) {
      opened->connection.reset();
    } else {
      server.reset();
      CHECK_FALSE(Await(loop, opened->connection->ReadSome()));
    }
    CHECK(RunUntil(loop, [&] { return flood.ended; }));
  }
}

TEST_CASE("a unix socket is private, and only a dead one is replaced") {
  UvLoop loop;
  const TempFolder folder;
  const std::string path = folder / "run/agent.sock";
  CHECK(FetchOnce(loop, {.unix_socket = path}).Is(Code::kNotFound));
  REQUIRE(ListenUnix(path));
  CHECK(FetchOnce(loop, {.unix_socket = path}).Is(Code::kUnavailable));
  const HttpServer server(loop, std::move(*ListenUnix(path)), AtOnce(Echo));
  CHECK(ListenUnix(path).Is(Code::kAlreadyExists));
  CHECK(ListenUnix(folder.Write("file", "kept")).Is(Code::kAlreadyExists));
  CHECK(FetchOnce(loop, {.unix_socket = path})->status == 200);
  struct stat found{};
  stat(path.c_str(), &found);
  CHECK((found.st_mode & 0777) == 0600);
}

TEST_CASE("TLS checks both sides") {
  UvLoop loop;
  const KeyPair ca = Issue(Use::kAuthority, {"ca"});
  const KeyPair stranger = Issue(Use::kAuthority, {"ca"});
  const TlsContextPtr tls = *TlsContext::ForServer({Issue(Use::kServer, {"127.0.0.1"}, &ca), ca.certificate});
  const auto name_caller = [&](HttpExchange& exchange) {
    const Result<CertificateSubject> who = tls->VerifyClient(exchange.stream());
    exchange.Respond(200, who                       ? who->common_name + "/" + who->organizations.at(0)
                          : who.Is(Code::kNotFound) ? "nobody"
                                                    : "bad");
  };
  const HttpServer server(loop, Loopback(), AtOnce(name_caller), {}, Always(tls));
  const auto ask = [&](const TlsClientOptions& options, std::string server_name = "") {
    const Url url{.https = true, .host = "127.0.0.1", .port = server.port()};
    const auto response =
        FetchOnce(loop, {.url = url, .tls = *TlsContext::ForClient(options), .server_name = server_name});
    return response ? response->body : response.error().message;
  };
  CHECK(ask({.ca = ca.certificate}) == "nobody");
  CHECK(ask({.verify = false}, "other.test") == "nobody");
  CHECK_THAT(ask({.ca = ca.certificate}, "other.test"), Contains("mismatch"));
  CHECK_THAT(ask({.ca = stranger.certificate}), Contains("verify failed"));
  CHECK(ask({false, "", Issue(Use::kClient, {"me", {"us"}}, &ca)}) == "me/us");
  CHECK(ask({false, "", Issue(Use::kClient, {"me", {"us"}}, &stranger)}) == "bad");
  CHECK(ask({false, "", Issue(Use::kClient, {"me", {"us"}}, &ca, 48h)}) == "bad");
  CHECK(ask({false, "", Issue(Use::kServer, {"me", {"us"}}, &ca)}) == "bad");
  CHECK(TlsContext::ForServer({{ca.certificate, stranger.key}}).Is(Code::kInvalid));
  CHECK(TlsContext::ForServer({.identity = ca, .cipher_suites = {"TLS_RSA_WITH_RC4_128_SHA"}}));
  CHECK(TlsContext::ForClient({.ca = "text"}).Is(Code::kInvalid));
}

TEST_CASE("a redirect to another host drops the headers") {
  UvLoop loop;
  const HttpServer last(loop, Loopback(), AtOnce([](HttpExchange& exchange) {
                          exchange.Respond(
                              200, std::string(FindHeader(exchange.request().headers, "Token").value_or("none")));
                        }));
  const HttpServer first(loop, Loopback(), AtOnce([&](HttpExchange& exchange) {
                           exchange.AddHeader("Location", "//" + JoinHostPort(exchange.segments()[0], last.port()));
                           exchange.Respond(302, "");
                         }));
  for (const auto& [path, want] : {std::pair("/127.0.0.1", "secret"), std::pair("/localhost", "none")}) {
    CHECK(Await(loop, HttpGet(loop, {false, "127.0.0.1", first.port(), path}, {{"Token", "secret"}}, 99))->body ==
          want);
  }
}

}  // namespace
}  // namespace podloop
