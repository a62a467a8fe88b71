#include "agent/cluster/references/trust_bundles.h"

#include <fmt/core.h>

#include <set>

#include "agent/cluster/references/pem.h"
#include "base/text.h"

namespace podloop {
namespace {

// Labels hold none of the characters that this looks for.
bool MatchesSelectorTerm(std::string_view term, const StringMap& labels) {
  if (term.starts_with('!')) return !labels.contains(term.substr(1));
  const size_t key_end = term.find_first_of("= ");
  const auto label = labels.find(term.substr(0, key_end));
  const bool present = label != labels.end();
  if (key_end == std::string_view::npos) return present;
  const std::string_view test = term.substr(key_end);
  if (test.starts_with('=')) return present && label->second == test.substr(1);
  const size_t open = test.find('(');
  if (open == std::string_view::npos || !test.ends_with(')')) return false;
  const std::string values = fmt::format(",{},", test.substr(open + 1, test.size() - open - 2));
  const bool listed = present && values.find("," + label->second + ",") != std::string::npos;
  const std::string_view op = Trim(test.substr(0, open));
  return op == "in" ? listed : op == "notin" && !listed;
}

}  // namespace

bool MatchesSelector(std::string_view selector, const StringMap& labels) {
  while (!selector.empty()) {
    size_t end = selector.find_first_of(",(");
    if (end != std::string_view::npos && selector[end] == '(') end = selector.find(',', selector.find(')', end));
    if (!MatchesSelectorTerm(selector.substr(0, end), labels)) return false;
    selector.remove_prefix(end == std::string_view::npos ? selector.size() : end + 1);
  }
  return true;
}

std::string DescribeBundles(const TrustBundleProjection& source) {
  if (!source.name.empty()) return fmt::format("ClusterTrustBundle \"{}\"", source.name);
  const std::string all = fmt::format("ClusterTrustBundles of signer \"{}\"", source.signer);
  return source.selector.value_or("").empty() ? all : fmt::format("{} with labels \"{}\"", all, *source.selector);
}

std::string TrustBundleSet::FieldSelector() const {
  return source_.name.empty() ? "spec.signerName=" + source_.signer : "metadata.name=" + source_.name;
}

bool TrustBundleSet::Selects(JsonView bundle) const {
  if (!source_.name.empty()) return bundle["metadata"]["name"].Text() == source_.name;
  return bundle["spec"]["signerName"].Text() == source_.signer && source_.selector &&
         MatchesSelector(*source_.selector, bundle["metadata"]["labels"].Map());
}

void TrustBundleSet::Listed(JsonView bundle) {
  const std::string name = bundle["metadata"]["name"].String();
  if (Selects(bundle)) {
    bundles_[name] = CertificateBlocks(bundle["spec"]["trustBundle"].Text());
  } else {
    bundles_.erase(name);
  }
}

void TrustBundleSet::Changed(JsonView bundle) {
  Listed(bundle);
  Publish();
}

void TrustBundleSet::Deleted(JsonView bundle) {
  bundles_.erase(bundle["metadata"]["name"].String());
  Publish();
}

void TrustBundleSet::Failed(const Error& error) {
  api_.NoteFailure(CertificatesApi::kBundles, error);
  lookup_.Fail(error);
}

void TrustBundleSet::Publish() {
  std::set<std::string_view> distinct;
  for (const auto& [name, certificates] : bundles_) distinct.insert(certificates.begin(), certificates.end());
  std::string pem;
  for (const std::string_view certificate : distinct) pem += certificate;
  lookup_.Publish(std::move(pem));
}

}  // namespace podloop
