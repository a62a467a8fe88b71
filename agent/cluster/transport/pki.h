#pragma once

// Certificates, requests for them, and the kubelet's way of keeping them in --cert-dir. All of it blocks.

#include <string>
#include <vector>

#include "base/net/tls.h"

namespace podloop {

struct Validity {
  WallTime not_before;
  WallTime not_after;
};
// Of the first certificate. Fails unless the key is that certificate's.
Result<Validity> ValidityOf(const KeyPair& pair);
// A start in the future does not count against it: a machine without a clock battery boots in the past.
bool IsUnexpired(const KeyPair& pair, WallTime now);
// What follows system:node: in the subject, or else nothing.
std::string NodeNameIn(const KeyPair& pair);

struct SigningRequest {
  std::string request;  // PKCS#10. Both are PEM.
  std::string key;
};
// With a new P-256 key, for O=system:nodes, CN=system:node:<node_name>.
Result<SigningRequest> NewSigningRequest(const std::string& node_name, const std::vector<std::string>& hosts);

// One file that holds both the chain and the key.
Result<KeyPair> ReadPemFile(const std::string& path);

// <folder>/<prefix>-current.pem, a link to the newest of the dated files beside it.
struct CertificateStore {
  std::string folder;
  std::string prefix;

  std::string CurrentPath() const { return folder + "/" + prefix + "-current.pem"; }
  Status Save(const KeyPair& pair, WallTime now) const;
  // Completes a Save that was cut short.
  void Recover() const;
};

}  // namespace podloop
