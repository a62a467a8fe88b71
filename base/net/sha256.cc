#include "base/net/sha256.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>

namespace podloop {

// What replaces these calls loads OpenSSL's configuration and providers.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
std::string Sha256Hex(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_CTX state;
  SHA256_Init(&state);
  SHA256_Update(&state, bytes.data(), bytes.size());
  SHA256_Final(digest.data(), &state);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}
#pragma GCC diagnostic pop

}  // namespace podloop
