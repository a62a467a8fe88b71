#pragma once

#include <sys/resource.h>
#include <sys/socket.h>

#include "base/net/certificates.h"
#include "base/net/http_client.h"
#include "base/net/http_server.h"
#include "test/support/real_loop.h"

namespace podloop {

inline Task<> Answer(std::function<void(HttpExchange&)> answer, HttpExchange& exchange) {
  answer(exchange);
  co_return;
}

// A handler that answers without waiting.
inline HttpServer::Handler AtOnce(std::function<void(HttpExchange&)> answer) {
  return [answer](HttpExchange& exchange) { return Answer(answer, exchange); };
}

// What a misbehaving server does once it has read a request.
struct Script {
  enum class Then { kClose, kStall, kRepeat, kReset };
  std::string bytes;
  Then then = Then::kClose;
  std::string repeated{};
};

inline Task<> Perform(Loop& loop, Script script, HttpExchange& exchange) {
  exchange.Hijack();
  Status sent = co_await exchange.stream().Write(script.bytes);
  while (sent && script.then == Script::Then::kRepeat) sent = co_await exchange.stream().Write(script.repeated);
  if (script.then == Script::Then::kStall) co_await Sleep(loop, 1h);
  if (script.then == Script::Then::kReset) {
    const linger reset{.l_onoff = 1, .l_linger = 0};
    setsockopt(exchange.stream().fd(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  }
}

inline HttpServer::Handler Performing(Loop& loop, Script script) {
  return [&loop, script](HttpExchange& exchange) { return Perform(loop, script, exchange); };
}

inline Listener Loopback() { return std::move(*ListenTcp("127.0.0.1", 0)); }

inline KeyPair Issue(CertificatePlan::Use use, CertificateSubject subject, const KeyPair* issuer = nullptr,
                     Duration age = 1h) {
  const CertificatePlan plan{use, subject, subject.common_name, std::chrono::system_clock::now() - age, 24h};
  return *IssueCertificate(plan, issuer);
}

inline Task<Result<TlsContextPtr>> Give(TlsContextPtr context) { co_return context; }

inline HttpServer::TlsSource Always(TlsContextPtr context) {
  return [context] { return Give(context); };
}

// While it lives, this process can open nothing.
class NoDescriptors {
 public:
  NoDescriptors() {
    getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit none{.rlim_cur = 3, .rlim_max = before_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
  }
  ~NoDescriptors() { setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
};

}  // namespace podloop
