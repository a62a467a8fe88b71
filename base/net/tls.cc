#include "base/net/tls.h"

#include <openssl/ssl.h>

#include <algorithm>
#include <cerrno>

#include "base/log.h"
#include "base/net/openssl.h"
#include "base/net/socket.h"
#include "base/text.h"

namespace podloop {
namespace {

using openssl::LastError;

class TlsLayer final : public Stream::Layer {
 public:
  explicit TlsLayer(SSL* session) : session_(session) {}
  ~TlsLayer() override {
    if (!broken_ && SSL_is_init_finished(session()) == 1) SSL_shutdown(session());
    ERR_clear_error();
  }

  SSL* session() const { return session_.get(); }

  // Each call first drops what other users of OpenSSL left in this thread's error queue, which would pass for ours.
  Result<Stream::Step> Shake() {
    ERR_clear_error();
    return Judge(SSL_do_handshake(session()), 0, false);
  }
  Result<Stream::Step> Read(std::span<char> space) override {
    ERR_clear_error();
    size_t count = 0;
    const int result = SSL_read_ex(session(), space.data(), space.size(), &count);
    return Judge(result, count, true);
  }
  Result<Stream::Step> Write(std::string_view bytes) override {
    ERR_clear_error();
    size_t count = 0;
    const int result = SSL_write_ex(session(), bytes.data(), bytes.size(), &count);
    return Judge(result, count, false);
  }

 private:
  Result<Stream::Step> Judge(int result, size_t count, bool may_end) {
    using Step = Stream::Step;
    const int number = errno;
    const int problem = SSL_get_error(session(), result);
    if (problem == SSL_ERROR_NONE) return Step{.bytes = count};
    if (problem == SSL_ERROR_WANT_READ) return Step{.need = Step::Need::kReadable};
    if (problem == SSL_ERROR_WANT_WRITE) return Step{.need = Step::Need::kWritable};
    if (problem == SSL_ERROR_ZERO_RETURN && may_end) return Step{};
    broken_ = true;
    if (problem != SSL_ERROR_SSL) {
      ERR_clear_error();
      return SystemError("tls", problem == SSL_ERROR_SYSCALL && number != 0 ? number : ECONNRESET);
    }
    const int reason = ERR_GET_REASON(ERR_peek_last_error());
    Error error = LastError("tls", Code::kFailed);
    if (reason == SSL_R_WRONG_VERSION_NUMBER) return Error{"tls: the peer does not speak TLS", Code::kUnimplemented};
    if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
      error.message += std::string(": ") + X509_verify_cert_error_string(SSL_get_verify_result(session()));
    }
    return error;
  }

  openssl::Owned<SSL, SSL_free> session_;
  bool broken_ = false;
};

Result<TlsLayer*> AddLayer(Stream& stream, SSL_CTX* context) {
  SSL* const session = SSL_new(context);
  if (session == nullptr) return LastError("tls", Code::kExhausted);
  auto layer = std::make_unique<TlsLayer>(session);
  if (SSL_set_fd(session, stream.fd()) != 1) return LastError("tls", Code::kExhausted);
  TlsLayer* const added = layer.get();
  stream.SetLayer(std::move(layer));
  return added;
}

Task<Status> ShakeHands(Stream& stream, TlsLayer& layer) {
  while (true) {
    const Result<Stream::Step> step = layer.Shake();
    if (!step) co_return step.error();
    if (step->need == Stream::Step::Need::kNothing) co_return Status();
    const Status waited = co_await stream.Await(step->need);
    if (!waited) co_return waited;
  }
}

SSL_CTX* NewContext(const SSL_METHOD* method) {
  SSL_CTX* const context = SSL_CTX_new(method);
  if (context == nullptr) return nullptr;
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // HTTP's own framing shows a body that was cut short.
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  // A resumed session would not carry the client's chain.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  return context;
}

Status UseIdentity(SSL_CTX* context, const KeyPair& identity) {
  const std::vector<openssl::Certificate> chain = openssl::ParseCertificates(identity.certificate);
  if (chain.empty()) return Error{"the certificate is not in PEM form", Code::kInvalid};
  if (SSL_CTX_use_certificate(context, chain[0].get()) != 1) return LastError("the certificate is not usable");
  for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
  const openssl::Key key = openssl::ParseKey(identity.key);
  if (!key) return LastError("the private key is not in unencrypted PEM form");
  if (SSL_CTX_use_PrivateKey(context, key.get()) != 1 || SSL_CTX_check_private_key(context) != 1) {
    return LastError("the private key does not belong to the certificate");
  }
  return {};
}

Status Trust(SSL_CTX* context, std::string_view pem) {
  const std::vector<openssl::Certificate> authorities = openssl::ParseCertificates(pem);
  if (authorities.empty()) return Error{"the CA bundle holds no PEM certificate", Code::kInvalid};
  X509_STORE* const store = SSL_CTX_get_cert_store(context);
  // As in Go, whatever is in the bundle is a root, self-signed or not.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  for (const openssl::Certificate& authority : authorities) {
    X509_STORE_add_cert(store, authority.get());
    SSL_CTX_add_client_CA(context, authority.get());
  }
  return {};
}

void UseCiphers(SSL_CTX* context, const std::vector<std::string>& suites) {
  std::vector<std::string> names;
  for (std::string suite : suites) {
    if (suite.find("_WITH_") == std::string::npos) continue;  // Those of TLS 1.3 are always on.
    if (suite.ends_with("_POLY1305")) suite += "_SHA256";     // Go's older spelling.
    names.emplace_back(OPENSSL_cipher_name(suite.c_str()));
  }
  if (names.empty() || SSL_CTX_set_cipher_list(context, Join(names, ":").c_str()) == 1) return;
  // Go still has suites that OpenSSL has dropped. Nothing that the list leaves out may take their place.
  log::Warn("{}; only TLS 1.3 is offered", LastError("none of the cipher suites is available").message);
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
}

// Which groups there are depends on OpenSSL's version: the post-quantum ones came with 3.5.
Status UseCurves(SSL_CTX* context, const std::vector<int>& curves) {
  using Group = std::pair<int, const char*>;
  static constexpr Group kGroups[] = {{23, "P-256"},
                                      {24, "P-384"},
                                      {25, "P-521"},
                                      {29, "X25519"},
                                      {4587, "SecP256r1MLKEM768"},
                                      {4588, "X25519MLKEM768"},
                                      {4589, "SecP384r1MLKEM1024"}};
  if (curves.empty()) return {};
  std::vector<std::string> names;
  for (const int curve : curves) {
    const auto* group = std::ranges::find(kGroups, curve, &Group::first);
    if (group == std::end(kGroups) || SSL_CTX_set1_groups_list(context, group->second) != 1) {
      log::Warn("the TLS key exchange group {} is not available, and is left out", curve);
    } else if (std::ranges::count(names, group->second) == 0) {
      names.emplace_back(group->second);
    }
  }
  ERR_clear_error();
  if (!names.empty() && SSL_CTX_set1_groups_list(context, Join(names, ":").c_str()) == 1) return {};
  return Error{"none of the TLS key exchange groups is available", Code::kInvalid};
}

std::vector<std::string> NameEntries(const X509_NAME* name, int kind) {
  std::vector<std::string> values;
  for (int at = -1; (at = X509_NAME_get_index_by_NID(name, kind, at)) >= 0;) {
    unsigned char* text = nullptr;
    const int size = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, at)));
    if (size >= 0) values.emplace_back(reinterpret_cast<const char*>(text), size);
    OPENSSL_free(text);
  }
  return values;
}

}  // namespace

Result<TlsContextPtr> TlsContext::ForClient(const TlsClientOptions& options) {
  SSL_CTX* const context = NewContext(TLS_client_method());
  if (context == nullptr) return LastError("cannot set up TLS", Code::kExhausted);
  auto owner = std::make_shared<const TlsContext>(context);
  if (options.verify) {
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    if (options.ca.empty()) {
      SSL_CTX_set_default_verify_paths(context);
    } else if (const Status trusted = Trust(context, options.ca); !trusted) {
      return trusted.error();
    }
  } else {
    SSL_CTX_set_security_level(context, 0);                      // Any certificate will do, a weak one too.
    SSL_CTX_set_options(context, SSL_OP_LEGACY_SERVER_CONNECT);  // As in Go. Nothing is renegotiated in any case.
  }
  if (options.identity != KeyPair()) {
    if (const Status used = UseIdentity(context, options.identity); !used) return used.error();
  }
  return owner;
}

Result<TlsContextPtr> TlsContext::ForServer(const TlsServerOptions& options) {
  SSL_CTX* const context = NewContext(TLS_server_method());
  if (context == nullptr) return LastError("cannot set up TLS", Code::kExhausted);
  auto owner = std::make_shared<const TlsContext>(context);
  if (options.tls13_only) SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  UseCiphers(context, options.cipher_suites);
  if (const Status used = UseCurves(context, options.curves); !used) return used.error();
  if (const Status used = UseIdentity(context, options.identity); !used) return used.error();
  if (!options.client_ca.empty()) {
    if (const Status trusted = Trust(context, options.client_ca); !trusted) return trusted.error();
    // The handshake proves that the client holds the key. VerifyClient judges the chain, for each request.
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_cert_verify_callback(context, [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
  }
  return owner;
}

TlsContext::~TlsContext() { SSL_CTX_free(context_); }

Task<Status> TlsContext::Connect(Stream& stream, std::string server_name) const {
  const Result<TlsLayer*> layer = AddLayer(stream, context_);
  if (!layer) co_return layer.error();
  SSL* const session = (*layer)->session();
  SSL_set_connect_state(session);
  SSL_set_hostflags(session, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const bool named = IsIpAddress(server_name)
                         ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), server_name.c_str()) == 1
                         : !server_name.empty() && SSL_set1_host(session, server_name.c_str()) == 1 &&
                               SSL_set_tlsext_host_name(session, server_name.c_str()) == 1;
  if (!named) co_return LastError("tls: unusable server name");
  co_return co_await ShakeHands(stream, **layer);
}

Task<Status> TlsContext::Accept(Stream& stream) const {
  const Result<TlsLayer*> layer = AddLayer(stream, context_);
  if (!layer) co_return layer.error();
  SSL_set_accept_state((*layer)->session());
  co_return co_await ShakeHands(stream, **layer);
}

Result<CertificateSubject> TlsContext::VerifyClient(const Stream& stream) const {
  const auto* const layer = dynamic_cast<const TlsLayer*>(stream.layer());
  X509* const leaf = layer != nullptr ? SSL_get0_peer_certificate(layer->session()) : nullptr;
  if (leaf == nullptr) return Error{"no client certificate", Code::kNotFound};
  const openssl::Owned<X509_STORE_CTX, X509_STORE_CTX_free> check(X509_STORE_CTX_new());
  const bool valid = check &&
                     X509_STORE_CTX_init(check.get(), SSL_CTX_get_cert_store(context_), leaf,
                                         SSL_get_peer_cert_chain(layer->session())) == 1 &&
                     X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_CLIENT) == 1 &&
                     X509_verify_cert(check.get()) == 1;
  ERR_clear_error();
  if (!valid) {
    const int why = check ? X509_STORE_CTX_get_error(check.get()) : X509_V_ERR_OUT_OF_MEM;
    return Error{std::string("client certificate: ") + X509_verify_cert_error_string(why), Code::kDenied};
  }
  const X509_NAME* const subject = X509_get_subject_name(leaf);
  const std::vector<std::string> names = NameEntries(subject, NID_commonName);
  return CertificateSubject{names.empty() ? "" : names.back(), NameEntries(subject, NID_organizationName)};
}

}  // namespace podloop
