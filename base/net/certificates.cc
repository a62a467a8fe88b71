#include "base/net/certificates.h"

#include <openssl/rand.h>

#include <algorithm>

#include "base/net/openssl.h"
#include "base/net/socket.h"

namespace podloop {
namespace {

bool AddNameEntry(X509* certificate, int kind, const std::string& value) {
  // A plain string type skips OpenSSL's limit of 64 characters, which a host name can pass.
  return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), kind, V_ASN1_UTF8STRING,
                                    reinterpret_cast<const unsigned char*>(value.c_str()), -1, -1, 0) == 1;
}

bool AddExtension(X509* certificate, int kind, const std::string& value, X509V3_CTX* context = nullptr) {
  const openssl::Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, context, kind, value.c_str()));
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

// Strict clients, such as Python 3.13, refuse a chain without them.
bool AddKeyIdentifiers(X509* certificate, X509* issuer) {
  X509V3_CTX context;
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  return AddExtension(certificate, NID_subject_key_identifier, "hash", &context) &&
         (issuer == certificate || AddExtension(certificate, NID_authority_key_identifier, "keyid,issuer", &context));
}

std::string AlternativeNames(const CertificatePlan& plan) {
  const auto entry = [](const std::string& host) { return (IsIpAddress(host) ? "IP:" : "DNS:") + host; };
  std::string names = entry(plan.host);
  for (const std::string& host : plan.further_hosts) {
    if (host != plan.host) names.append(",").append(entry(host));
  }
  return names;
}

bool Fill(X509* certificate, const CertificatePlan& plan) {
  uint64_t serial = 0;
  const time_t start = std::chrono::system_clock::to_time_t(plan.not_before);
  bool ok = RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1 &&
            ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) == 1 &&
            X509_set_version(certificate, X509_VERSION_3) == 1 &&
            ASN1_TIME_set(X509_getm_notBefore(certificate), start) != nullptr &&
            ASN1_TIME_set(X509_getm_notAfter(certificate), start + plan.lifetime.count()) != nullptr;
  for (const std::string& group : plan.subject.organizations) {
    ok = ok && AddNameEntry(certificate, NID_organizationName, group);
  }
  ok = ok && AddNameEntry(certificate, NID_commonName, plan.subject.common_name);
  if (plan.use == CertificatePlan::Use::kAuthority) {
    return ok && AddExtension(certificate, NID_basic_constraints, "critical,CA:TRUE") &&
           AddExtension(certificate, NID_key_usage, "critical,digitalSignature,keyEncipherment,keyCertSign");
  }
  ok = ok && AddExtension(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
       AddExtension(certificate, NID_key_usage, "critical,digitalSignature,keyEncipherment");
  if (plan.use == CertificatePlan::Use::kClient)
    return ok && AddExtension(certificate, NID_ext_key_usage, "clientAuth");
  return ok && AddExtension(certificate, NID_ext_key_usage, "serverAuth") &&
         AddExtension(certificate, NID_subject_alt_name, AlternativeNames(plan));
}

}  // namespace

bool CoversHosts(const KeyPair& pair, const std::vector<std::string>& hosts) {
  if (hosts.empty()) return true;
  const std::vector<openssl::Certificate> chain = openssl::ParseCertificates(pair.certificate);
  return !chain.empty() && std::ranges::all_of(hosts, [&](const std::string& host) {
    return (IsIpAddress(host) ? X509_check_ip_asc(chain[0].get(), host.c_str(), 0)
                              : X509_check_host(chain[0].get(), host.c_str(), host.size(), 0, nullptr)) == 1;
  });
}

Result<KeyPair> IssueCertificate(const CertificatePlan& plan, const KeyPair* issuer) {
  const openssl::Key key(plan.rsa ? EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", size_t{2048})
                                  : EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const openssl::Certificate certificate(X509_new());
  if (!key || !certificate || !Fill(certificate.get(), plan) || X509_set_pubkey(certificate.get(), key.get()) != 1) {
    return openssl::LastError("cannot make a certificate");
  }
  std::vector<openssl::Certificate> issuer_chain;
  openssl::Key issuer_key;
  if (issuer != nullptr) {
    issuer_chain = openssl::ParseCertificates(issuer->certificate);
    issuer_key = openssl::ParseKey(issuer->key);
    if (issuer_chain.empty() || !issuer_key) return openssl::LastError("cannot read the issuer");
  }
  X509* const signer = issuer != nullptr ? issuer_chain[0].get() : certificate.get();
  const openssl::Bio certificate_pem(BIO_new(BIO_s_mem()));
  const openssl::Bio key_pem(BIO_new(BIO_s_mem()));
  if (X509_set_issuer_name(certificate.get(), X509_get_subject_name(signer)) != 1 ||
      !AddKeyIdentifiers(certificate.get(), signer) ||
      X509_sign(certificate.get(), issuer != nullptr ? issuer_key.get() : key.get(), EVP_sha256()) <= 0 ||
      PEM_write_bio_X509(certificate_pem.get(), certificate.get()) != 1 ||
      PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) != 1) {
    return openssl::LastError("cannot sign a certificate");
  }
  return KeyPair{openssl::Written(certificate_pem), openssl::Written(key_pem)};
}

}  // namespace podloop
