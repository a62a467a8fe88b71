#pragma once

#include <string>
#include <vector>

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
  std::vector<std::string> further_hosts{};
};

// A new key, and a certificate for it that is signed by `issuer`, or else by itself. It blocks.
Result<KeyPair> IssueCertificate(const CertificatePlan& plan, const KeyPair* issuer = nullptr);

// Whether the first certificate is valid for each of these names and addresses.
bool CoversHosts(const KeyPair& pair, const std::vector<std::string>& hosts);

}  // namespace podloop
