#include "agent/config/image_verification.h"

#include <fmt/core.h>

#include "api/image_name.h"
#include "base/text.h"

namespace podloop::config {
namespace {

constexpr std::string_view kPolicyField = "imagePullCredentialsVerificationPolicy";
constexpr std::string_view kAllowlistField = "preloadedImagesVerificationAllowlist";

VerificationPolicy ReadVerificationPolicy(Values& values) {
  using enum VerificationPolicy;
  const json::value gates = values.Get("featureGates");
  if (!values.IsSet(kPolicyField) && !JsonView(gates)[kVerificationGate].Bool(true)) return kNeverVerify;
  const std::string name = values.Choice(
      kPolicyField, {"NeverVerify", "NeverVerifyPreloadedImages", "NeverVerifyAllowlistedImages", "AlwaysVerify"});
  if (name == "NeverVerify") return kNeverVerify;
  if (name == "NeverVerifyAllowlistedImages") return kNeverVerifyAllowlisted;
  return name == "AlwaysVerify" ? kAlwaysVerify : kNeverVerifyPreloaded;
}

bool IsAllowlistEntry(std::string_view entry) {
  if (entry.ends_with("/*")) return entry.size() > 2 && entry.find('*') == entry.size() - 1 && Trim(entry) == entry;
  const Result<ImageName> name = ParseImageName(entry);
  return name && name->Repository() == entry;
}

}  // namespace

void ReadImageVerification(Values& values, ImageSettings& images) {
  images.verification = ReadVerificationPolicy(values);
  const std::vector<std::string> entries = values.List(kAllowlistField);
  if (images.verification != VerificationPolicy::kNeverVerifyAllowlisted) {
    if (entries.empty()) return;
    return values.Warn(kAllowlistField,
                       fmt::format("has no effect unless {} is NeverVerifyAllowlistedImages", kPolicyField));
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    if (IsAllowlistEntry(entries[i])) continue;
    values.Reject(kAllowlistField,
                  fmt::format("must be a whole repository with no tag, such as docker.io/library/busybox, or the "
                              "beginning of one, such as example.com/team/*, got \"{}\"",
                              entries[i]),
                  fmt::format("[{}]", i));
  }
  images.verification_allowlist = entries;
}

}  // namespace podloop::config
