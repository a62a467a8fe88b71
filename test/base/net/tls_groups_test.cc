#include <openssl/ssl.h>

#include "base/net/openssl.h"
#include "test/support/catch.h"
#include "test/support/net/scripted_server.h"

namespace podloop {
namespace {

Task<bool> ShakesHandsWith(UvLoop& loop, int port, const char* group) {
  const Result<StreamPtr> stream = co_await ConnectTcp(loop, "127.0.0.1", port);
  const openssl::Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  SSL_CTX_set1_groups_list(context.get(), group);
  const openssl::Owned<SSL, SSL_free> session(SSL_new(context.get()));
  SSL_set_fd(session.get(), (*stream)->fd());
  while (true) {
    const int result = SSL_connect(session.get());
    if (SSL_get_error(session.get(), result) != SSL_ERROR_WANT_READ) co_return result == 1;
    std::ignore = co_await (*stream)->Await(Stream::Step::Need::kReadable);
  }
}

TEST_CASE("a server agrees keys only in the groups that it is given") {
  constexpr int kP384 = 24;
  constexpr int kUnassigned = 999;
  UvLoop loop;
  const KeyPair identity = Issue(CertificatePlan::Use::kServer, {"localhost"});
  const auto tls = TlsContext::ForServer({.identity = identity, .curves = {kUnassigned, kP384, kP384}});
  const HttpServer server(loop, Loopback(), AtOnce([](HttpExchange&) {}), {}, Always(*tls));
  CHECK(Await(loop, ShakesHandsWith(loop, server.port(), "P-384")));
  CHECK_FALSE(Await(loop, ShakesHandsWith(loop, server.port(), "X25519")));
  CHECK(TlsContext::ForServer({.identity = identity, .curves = {kUnassigned}}).Is(Code::kInvalid));
}

}  // namespace
}  // namespace podloop
