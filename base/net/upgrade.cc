#include "base/net/upgrade.h"

namespace podloop {

Task<Result<HttpStream>> RelayUpgrade(UvLoop& loop, std::string url, const HttpExchange& exchange) {
  constexpr size_t kMostRefusalBytes = 64 << 10;
  const Result<Url> parsed = ParseUrl(url);
  if (!parsed) co_return Error{"the streaming URL: " + parsed.error().message};
  HttpOrigin origin{.url = *parsed};
  if (parsed->https) {
    // A runtime's certificate is self-signed, and the address came over its own socket.
    const Result<TlsContextPtr> tls = TlsContext::ForClient({.verify = false});
    if (!tls) co_return tls.error();
    origin.tls = *tls;
  }
  HttpRequest request{exchange.request().method, parsed->target, exchange.request().headers};
  RemoveHeader(request.headers, "Host");
  RemoveHeader(request.headers, "Authorization");
  if (std::string peer = PeerAddress(exchange.stream()); !peer.empty()) {
    request.headers.emplace_back("X-Forwarded-For", std::move(peer));
  }

  HttpClient client(loop, std::move(origin));
  Result<HttpStream> opened = co_await client.Open(std::move(request));
  if (opened && opened->response.status != 101) {
    Result<std::string> body = co_await opened->connection->ReadAll(kMostRefusalBytes);
    if (body) opened->response.body = std::move(*body);
  }
  co_return std::move(opened);
}

Task<> JoinUpgraded(Loop& loop, HttpStream& server, HttpExchange& exchange) {
  const Result<std::string> head = FormatHead(server.response);
  if (!head) co_return exchange.Respond(500, head.error().message + "\n");
  Stream& far = server.connection->stream();
  EnableKeepAlive(far.fd());
  const std::string early_input = exchange.Hijack();
  const std::string early_output = *head + server.connection->TakeUnread();
  Status sent = co_await exchange.stream().Write(early_output);
  if (sent) sent = co_await far.Write(early_input);
  if (sent) co_await Splice(loop, exchange.stream(), far);
}

}  // namespace podloop
