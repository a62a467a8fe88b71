#pragma once

// OpenSSL costs some MiB once it is set up, which happens when the first context is made: make one only when needed.

#include <memory>
#include <string>
#include <vector>

#include "base/net/stream.h"

struct ssl_ctx_st;

namespace podloop {

// Both in PEM; the leaf comes first.
struct KeyPair {
  std::string certificate;
  std::string key;
  bool operator==(const KeyPair&) const = default;
};

struct TlsClientOptions {
  bool verify = true;
  std::string ca;    // PEM. Empty: the system's.
  KeyPair identity;  // Empty: none.
};

struct TlsServerOptions {
  KeyPair identity;
  std::string client_ca;  // PEM. With it, clients are asked for a certificate, and let in with any or none.
  bool tls13_only = false;
  std::vector<std::string> cipher_suites;  // IANA names, for TLS 1.2.
  std::vector<int> curves{};               // IANA numbers of the key exchange groups. Empty: OpenSSL's.
  bool operator==(const TlsServerOptions&) const = default;
};

struct CertificateSubject {
  std::string common_name;
  std::vector<std::string> organizations;
};

class TlsContext;
using TlsContextPtr = std::shared_ptr<const TlsContext>;

// A stream may outlive the context that secured it.
class TlsContext {
 public:
  static Result<TlsContextPtr> ForClient(const TlsClientOptions& options);
  static Result<TlsContextPtr> ForServer(const TlsServerOptions& options);

  explicit TlsContext(ssl_ctx_st* context) : context_(context) {}
  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;
  ~TlsContext();

  // `server_name`, a name or an address, is what the certificate must cover. kUnimplemented if the peer does not
  // speak TLS.
  Task<Status> Connect(Stream& stream, std::string server_name) const;
  Task<Status> Accept(Stream& stream) const;
  // Checks the client's certificate, as of now, against this context's client CA. kNotFound if it sent none.
  Result<CertificateSubject> VerifyClient(const Stream& stream) const;

 private:
  ssl_ctx_st* context_;
};

}  // namespace podloop
