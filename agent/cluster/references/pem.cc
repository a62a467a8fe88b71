#include "agent/cluster/references/pem.h"

#include "base/net/openssl.h"

namespace podloop {

// The contents are not parsed: a certificate that the API server took and OpenSSL would not is still the pod's to
// judge.
std::vector<std::string> CertificateBlocks(std::string_view pem) {
  std::vector<std::string> blocks;
  const openssl::Bio input = openssl::ReadFrom(pem);
  // A block that cannot be read is passed over, as the API server did when it checked the text.
  while (input && BIO_pending(input.get()) > 0) {
    char* name = nullptr;
    char* headers = nullptr;
    unsigned char* bytes = nullptr;
    long size = 0;
    const int unread = BIO_pending(input.get());
    if (PEM_read_bio(input.get(), &name, &headers, &bytes, &size) == 1 && std::string_view(name) == PEM_STRING_X509) {
      const openssl::Bio block(BIO_new(BIO_s_mem()));
      if (PEM_write_bio(block.get(), PEM_STRING_X509, "", bytes, size) > 0) blocks.push_back(openssl::Written(block));
    }
    OPENSSL_free(name);
    OPENSSL_free(headers);
    OPENSSL_free(bytes);
    if (BIO_pending(input.get()) == unread) break;
  }
  ERR_clear_error();
  return blocks;
}

}  // namespace podloop
