#include "base/version.h"

#include <fmt/core.h>

#include <cstdlib>

namespace podloop {
namespace {

constexpr int kOldestMinor = 34;
constexpr int kNewestMinor = 37;
constexpr const char* kReleaseVariable = "PODLOOP_KUBERNETES_RELEASE";

Result<int> ReadChosenMinor() {
  const char* value = std::getenv(kReleaseVariable);
  const std::string_view release = value != nullptr ? value : "";
  if (release.empty()) return kOldestMinor;
  for (int minor = kOldestMinor; minor <= kNewestMinor; ++minor) {
    if (release == fmt::format("1.{}", minor)) return minor;
  }
  return Error{fmt::format("{} is \"{}\"; it must be a release from 1.{} to 1.{}, such as 1.{}", kReleaseVariable,
                           release, kOldestMinor, kNewestMinor, kNewestMinor),
               Code::kInvalid};
}

const Result<int>& ChosenMinor() {
  static const Result<int> kMinor = ReadChosenMinor();
  return kMinor;
}

}  // namespace

int KubernetesMinor() { return ChosenMinor() ? *ChosenMinor() : kOldestMinor; }

std::string KubernetesVersion() { return fmt::format("v1.{}.0+podloop.{}", KubernetesMinor(), kVersion); }

Status CheckKubernetesRelease() { return ChosenMinor() ? Status() : ChosenMinor().error(); }

}  // namespace podloop
