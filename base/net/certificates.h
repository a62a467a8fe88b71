#pragma once

#include <string>

#include "base/net/tls.h"

namespace podloop {

struct CertificatePlan {
  enum class Use { kAuthority, kServer, kClient };
  Use use = Use::kServer;
  CertificateSubject subject;
  std::string host{};  // The name or address that a server's certificate covers.
  WallTime not_before;
  Seconds lifetime{};
  bool rsa = false;  // RSA 2048, which takes up to seconds to make, in place of P-256.
};

// A new key, and a certificate for it that is signed by `issuer`, or else by itself. It blocks.
Result<KeyPair> IssueCertificate(const CertificatePlan& plan, const KeyPair* issuer = nullptr);

}  // namespace podloop
