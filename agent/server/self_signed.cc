#include "agent/server/self_signed.h"

#include "base/files.h"
#include "base/log.h"
#include "base/net/certificates.h"
#include "base/net/openssl.h"

namespace podloop {
namespace {

constexpr std::string_view kOwnOrganization = "podloop self-signed";

// The kubelet's form: a throw-away CA signs one certificate for the node, and follows it in the file.
Result<KeyPair> MakeSelfSigned(const std::string& node_name, const std::vector<std::string>& hosts, WallTime now) {
  const time_t stamp = std::chrono::system_clock::to_time_t(now);
  CertificatePlan plan{.use = CertificatePlan::Use::kAuthority,
                       .subject = {fmt::format("{}-ca@{}", node_name, stamp)},
                       .host = node_name,
                       .not_before = now - 1h,
                       .lifetime = 365 * 24h,
                       .rsa = true,
                       .further_hosts = hosts};
  const Result<KeyPair> authority = IssueCertificate(plan);
  if (!authority) return authority.error();
  plan.use = CertificatePlan::Use::kServer;
  plan.subject = {fmt::format("{}@{}", node_name, stamp), {std::string(kOwnOrganization)}};
  Result<KeyPair> pair = IssueCertificate(plan, &*authority);
  if (pair) pair->certificate += authority->certificate;
  return pair;
}

bool IsOwnAndOutdated(const KeyPair& pair, const std::string& node_name, const std::vector<std::string>& hosts,
                      WallTime now) {
  const std::vector<openssl::Certificate> chain = openssl::ParseCertificates(pair.certificate);
  if (chain.empty()) return false;
  X509* const leaf = chain[0].get();
  char organization[64] = "";
  X509_NAME_get_text_by_NID(X509_get_subject_name(leaf), NID_organizationName, organization, sizeof organization);
  if (organization != kOwnOrganization) return false;
  // A power cut may have come between the two files.
  const openssl::Key key = openssl::ParseKey(pair.key);
  const bool matches = key && X509_check_private_key(leaf, key.get()) == 1;
  ERR_clear_error();
  time_t seconds = std::chrono::system_clock::to_time_t(now);
  return !matches || X509_cmp_time(X509_get0_notAfter(leaf), &seconds) <= 0 || !CoversHosts(pair, {node_name}) ||
         !CoversHosts(pair, hosts);
}

}  // namespace

Result<KeyPair> ReadKeyPair(const std::string& certificate_path, const std::string& key_path) {
  Result<std::string> certificate = ReadFile(certificate_path);
  if (!certificate) return certificate.error();
  Result<std::string> key = ReadFile(key_path);
  if (!key) return key.error();
  return KeyPair{std::move(*certificate), std::move(*key)};
}

Result<KeyPair> LoadOrMakeSelfSigned(const std::string& folder, const std::string& node_name,
                                     const std::vector<std::string>& hosts, WallTime now) {
  const std::string certificate_path = folder + "/kubelet.crt";
  const std::string key_path = folder + "/kubelet.key";
  Result<KeyPair> kept = ReadKeyPair(certificate_path, key_path);
  if (kept ? !IsOwnAndOutdated(*kept, node_name, hosts, now) : !kept.Is(Code::kNotFound)) return kept;
  Result<KeyPair> pair = MakeSelfSigned(node_name, hosts, now);
  if (!pair) return pair;
  Status saved = MakeFolders(folder, 0755);
  if (saved) saved = WriteFileDurably(key_path, pair->key, 0600);
  if (saved) saved = WriteFileDurably(certificate_path, pair->certificate, 0644);
  if (!saved) log::Warn("the serving certificate is kept in memory only: {}", saved.error().message);
  return pair;
}

}  // namespace podloop
