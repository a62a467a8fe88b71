#include "agent/cluster/references/pod_key.h"

#include <fmt/core.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>

#include "base/net/openssl.h"

namespace podloop {
namespace {

struct PodKeyType {
  std::string_view name;
  size_t rsa_bits = 0;
  const char* curve = nullptr;
};
constexpr auto kPodKeyTypes = std::to_array<PodKeyType>({
    {.name = "RSA3072", .rsa_bits = 3072},
    {.name = "RSA4096", .rsa_bits = 4096},
    {.name = "ECDSAP256", .curve = "P-256"},
    {.name = "ECDSAP384", .curve = "P-384"},
    {.name = "ECDSAP521", .curve = "P-521"},
    {.name = "ED25519"},
});

openssl::Key GeneratePodKey(const PodKeyType& type) {
  if (type.rsa_bits > 0) return openssl::Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", type.rsa_bits));
  if (type.curve != nullptr) return openssl::Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", type.curve));
  return openssl::Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"));
}

// Ed25519 signs the message itself. The API server checks the proof of any other key with SHA-256.
const EVP_MD* DigestFor(EVP_PKEY* key) { return EVP_PKEY_is_a(key, "ED25519") == 1 ? nullptr : EVP_sha256(); }

bool SignProof(EVP_PKEY* key, std::string_view message, std::string& signature) {
  const openssl::Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  EVP_PKEY_CTX* options = nullptr;
  if (!context || EVP_DigestSignInit(context.get(), &options, DigestFor(key), nullptr, key) != 1) return false;
  if (EVP_PKEY_is_a(key, "RSA") == 1 && (EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) <= 0 ||
                                         EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) <= 0)) {
    return false;
  }
  auto size = static_cast<size_t>(EVP_PKEY_get_size(key));
  signature.resize(size);
  const bool done = EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                                   reinterpret_cast<const unsigned char*>(message.data()), message.size()) == 1;
  signature.resize(size);
  return done;
}

bool WriteStubRequest(EVP_PKEY* key, BIO* out) {
  const openssl::Owned<X509_REQ, X509_REQ_free> request(X509_REQ_new());
  return request && X509_REQ_set_pubkey(request.get(), key) == 1 &&
         X509_REQ_sign(request.get(), key, DigestFor(key)) > 0 && i2d_X509_REQ_bio(out, request.get()) == 1;
}

}  // namespace

Result<PodKey> NewPodKey(std::string_view type, std::string_view pod_uid) {
  const auto* const known = std::ranges::find(kPodKeyTypes, type, &PodKeyType::name);
  if (known == kPodKeyTypes.end()) {
    return Error{
        fmt::format("keyType \"{}\" is none of RSA3072, RSA4096, ECDSAP256, ECDSAP384, ECDSAP521 and ED25519", type),
        Code::kInvalid};
  }
  const openssl::Key key = GeneratePodKey(*known);
  const openssl::Bio secret(BIO_new(BIO_s_mem()));
  const openssl::Bio public_key(BIO_new(BIO_s_mem()));
  const openssl::Bio stub(BIO_new(BIO_s_mem()));
  std::string proof;
  const bool made =
      key && secret && public_key && stub &&
      PEM_write_bio_PKCS8PrivateKey(secret.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1 &&
      i2d_PUBKEY_bio(public_key.get(), key.get()) == 1 && SignProof(key.get(), pod_uid, proof) &&
      WriteStubRequest(key.get(), stub.get());
  if (!made) return openssl::LastError(fmt::format("cannot make a key of type {}", type), Code::kFailed);
  return PodKey{openssl::Written(secret), {openssl::Written(public_key), std::move(proof), openssl::Written(stub)}};
}

}  // namespace podloop
