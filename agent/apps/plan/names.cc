#include "agent/apps/plan/names.h"

#include <fmt/format.h>

#include "base/net/sha256.h"
#include "base/text.h"

namespace podloop::apps {
namespace {

// It has no vowels, so that no name spells a word. Each stands for one hex digit.
constexpr std::string_view kDigestLetters = "bcdfgkmnpq456789";
constexpr size_t kSuffixLength = 5;

}  // namespace

std::string NameDigest(std::string_view text, size_t length) {
  std::string digest = Sha256Hex(text).substr(0, length);
  for (char& digit : digest) digit = kDigestLetters[digit <= '9' ? digit - '0' : digit - 'a' + 10];
  return digest;
}

std::string GeneratedName(std::string_view prefix, std::string_view seed) {
  return fmt::format("{:.58}{}", prefix, NameDigest(seed, kSuffixLength));
}

std::string ReplicaName(const Workload& workload, std::string_view version, int serial) {
  const std::string seed = fmt::format("{} {} {}", workload.Title(), version, serial);
  switch (workload.kind) {
    case WorkloadKind::kStatefulSet: return fmt::format("{}-{}", workload.name, serial);
    case WorkloadKind::kDeployment: return GeneratedName(fmt::format("{}-{}-", workload.name, version), seed);
    case WorkloadKind::kDaemonSet: return GeneratedName(workload.name + "-", seed);
    default: return workload.name;
  }
}

bool IsReplicaName(const Workload& workload, std::string_view name) {
  if (workload.job) return false;
  if (workload.kind == WorkloadKind::kPod) return name == workload.name;
  if (workload.kind == WorkloadKind::kStatefulSet) {
    return name.starts_with(workload.name + "-") && ParseNumber<unsigned>(name.substr(workload.name.size() + 1));
  }
  const std::string sample = ReplicaName(workload, NameDigest("", kVersionLength), 0);
  const size_t stem = std::min(workload.name.size(), sample.size() - kSuffixLength);
  const auto fits = [](char given, char model) {
    return model == '-' ? given == '-' : kDigestLetters.find(given) != std::string_view::npos;
  };
  return name.starts_with(sample.substr(0, stem)) && std::ranges::equal(name.substr(stem), sample.substr(stem), fits);
}

}  // namespace podloop::apps
