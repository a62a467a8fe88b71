#include "agent/cluster/transport/pki.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/files.h"
#include "base/net/openssl.h"
#include "base/net/socket.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kNodeUserPrefix = "system:node:";

// Dates such as 9999-12-31 do not fit a WallTime.
WallTime TimeOf(const ASN1_TIME* time) {
  tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  parts.tm_year = std::clamp(parts.tm_year, 70, 300);
  return std::chrono::system_clock::from_time_t(timegm(&parts));
}

bool AddSubjectEntry(X509_REQ* request, int kind, const std::string& value) {
  return X509_NAME_add_entry_by_NID(X509_REQ_get_subject_name(request), kind, V_ASN1_UTF8STRING,
                                    reinterpret_cast<const unsigned char*>(value.c_str()), -1, -1, 0) == 1;
}

bool AddHosts(X509_REQ* request, std::vector<std::string> hosts) {
  if (hosts.empty()) return true;
  for (std::string& host : hosts) host.insert(0, IsIpAddress(host) ? "IP:" : "DNS:");
  const openssl::Owned<X509_EXTENSION, X509_EXTENSION_free> names(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, Join(hosts, ",").c_str()));
  STACK_OF(X509_EXTENSION)* const list = sk_X509_EXTENSION_new_null();
  const bool added =
      names && sk_X509_EXTENSION_push(list, names.get()) > 0 && X509_REQ_add_extensions(request, list) == 1;
  sk_X509_EXTENSION_free(list);
  return added;
}

std::string UpdatedPath(const CertificateStore& store) { return store.folder + "/" + store.prefix + "-updated.pem"; }

}  // namespace

Result<Validity> ValidityOf(const KeyPair& pair) {
  const std::vector<openssl::Certificate> chain = openssl::ParseCertificates(pair.certificate);
  if (chain.empty()) return Error{"the certificate is not in PEM form", Code::kInvalid};
  const openssl::Key key = openssl::ParseKey(pair.key);
  if (!key || X509_check_private_key(chain[0].get(), key.get()) != 1) {
    return openssl::LastError("the private key is not the certificate's");
  }
  return Validity{TimeOf(X509_get0_notBefore(chain[0].get())), TimeOf(X509_get0_notAfter(chain[0].get()))};
}

bool IsUnexpired(const KeyPair& pair, WallTime now) {
  const Result<Validity> validity = ValidityOf(pair);
  return validity && now < validity->not_after;
}

std::string NodeNameIn(const KeyPair& pair) {
  const std::vector<openssl::Certificate> chain = openssl::ParseCertificates(pair.certificate);
  if (chain.empty()) return "";
  char text[512] = "";
  X509_NAME_get_text_by_NID(X509_get_subject_name(chain[0].get()), NID_commonName, text, sizeof text);
  const std::string_view user = text;
  // It becomes part of paths.
  if (!user.starts_with(kNodeUserPrefix) || user.find_first_of("/ ") != std::string_view::npos) return "";
  return std::string(user.substr(kNodeUserPrefix.size()));
}

Result<SigningRequest> NewSigningRequest(const std::string& node_name, const std::vector<std::string>& hosts) {
  const openssl::Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const openssl::Owned<X509_REQ, X509_REQ_free> request(X509_REQ_new());
  const openssl::Bio request_pem(BIO_new(BIO_s_mem()));
  const openssl::Bio key_pem(BIO_new(BIO_s_mem()));
  const bool made =
      key && request && AddSubjectEntry(request.get(), NID_organizationName, "system:nodes") &&
      AddSubjectEntry(request.get(), NID_commonName, std::string(kNodeUserPrefix) + node_name) &&
      AddHosts(request.get(), hosts) && X509_REQ_set_pubkey(request.get(), key.get()) == 1 &&
      X509_REQ_sign(request.get(), key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509_REQ(request_pem.get(), request.get()) == 1 &&
      PEM_write_bio_PrivateKey_traditional(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  if (!made) return openssl::LastError("cannot make a certificate signing request");
  return SigningRequest{openssl::Written(request_pem), openssl::Written(key_pem)};
}

Result<KeyPair> ReadPemFile(const std::string& path) {
  const Result<std::string> pem = ReadFile(path, 1 << 20);
  if (!pem) return pem.error();
  return KeyPair{*pem, *pem};
}

Status CertificateStore::Save(const KeyPair& pair, WallTime now) const {
  std::string stamp = FormatTime(now);
  stamp.pop_back();
  std::ranges::replace_if(stamp, [](char c) { return c == 'T' || c == ':'; }, '-');
  const std::string dated = folder + "/" + prefix + "-" + stamp + ".pem";
  const std::string pem =
      pair.certificate == pair.key ? pair.key : std::string(Trim(pair.certificate)) + "\n" + pair.key;
  if (Status made = MakeFolders(folder, 0755); !made) return made;
  if (Status written = WriteFileDurably(dated, pem, 0600); !written) return written;
  const std::string updated = UpdatedPath(*this);
  unlink(updated.c_str());
  if (symlink(dated.c_str(), updated.c_str()) != 0 || rename(updated.c_str(), CurrentPath().c_str()) != 0) {
    return SystemError("link " + CurrentPath(), errno);
  }
  return SyncFolder(folder);
}

void CertificateStore::Recover() const {
  if (!PathExists(CurrentPath())) rename(UpdatedPath(*this).c_str(), CurrentPath().c_str());
}

}  // namespace podloop
