#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/cluster/references/certificates_api.h"
#include "agent/cluster/references/lookups.h"

namespace podloop {

// `selector` is spelled as TrustBundleProjection has it: "a=1,b in (2,3),c notin (4),d,!e". An empty one matches all.
bool MatchesSelector(std::string_view selector, const StringMap& labels);

// What a source asks for, as the subject of a sentence.
std::string DescribeBundles(const TrustBundleProjection& source);

// Publishes the certificates of the ClusterTrustBundles that a source selects: as PEM, each once, sorted. The API
// server refuses a bundle without a certificate, so an empty text means that there is no bundle.
class TrustBundleSet final : public WatchHandler {
 public:
  TrustBundleSet(CertificatesApi& api, TrustBundleProjection source, Lookups::Lookup& lookup)
      : api_(api), source_(std::move(source)), lookup_(lookup) {}

  std::string FieldSelector() const;

  void BeginList() override { bundles_.clear(); }
  void Listed(JsonView bundle) override;
  void EndList() override { Publish(); }
  void Changed(JsonView bundle) override;
  void Deleted(JsonView bundle) override;
  void Failed(const Error& error) override;

 private:
  bool Selects(JsonView bundle) const;
  void Publish();

  CertificatesApi& api_;
  TrustBundleProjection source_;
  Lookups::Lookup& lookup_;
  std::map<std::string, std::vector<std::string>> bundles_;  // The certificates of each, by its name.
};

}  // namespace podloop
