#include "runtime/spec/projection.h"
#include "test/support/pods/fixtures.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

// Has certificates from every signer but "slow".
class Signers final : public References {
 public:
  Task<Result<std::string>> TrustBundle(PodPtr /*pod*/, TrustBundleProjection source) override {
    co_return source.name;
  }
  Task<Result<PodCredential>> Certificate(PodPtr /*pod*/, std::string source_name,
                                          CertificateProjection source) override {
    asked.push_back(source_name);
    if (source.signer == "slow") co_return Error{"not yet for " + source_name, Code::kUnavailable};
    co_return PodCredential{"key of " + source_name + "\n", "chain of " + source_name + "\n"};
  }
  Task<Result<DataPtr>> Data(PodPtr /*pod*/, DataKind /*kind*/, std::string /*name*/) override { co_return Error{}; }
  Task<Result<BoundVolume>> Claim(PodPtr /*pod*/, ClaimVolume /*claim*/) override { co_return Error{}; }
  Task<Result<StringMap>> ServiceVariables(PodPtr /*pod*/) override { co_return Error{}; }

  Strings asked;
};

}  // namespace

TEST_CASE("certificates and trust bundles become files with a token's mode and owner") {
  const auto [security, mode, user] = GENERATE(table<std::string, int, int>(
      {{"", 0444, -1}, {"securityContext: {runAsUser: 7}", 0600, 7}, {"securityContext: {fsGroup: 9}", 0600, -1}}));
  const std::optional<int64_t> owner = user < 0 ? std::nullopt : std::optional<int64_t>(user);
  const PodPtr pod = PodWith("", security);
  const FilesVolume volume{.sources = {TrustBundleProjection{.path = "ca.pem", .name = "roots"},
                                       CertificateProjection{.bundle_path = "both.pem"},
                                       CertificateProjection{.key_path = "tls/key", .chain_path = "tls/chain"},
                                       TrustBundleProjection{.path = "none.pem", .optional = true}},
                           .default_mode = 0444};
  SimLoop loop;
  Signers signers;
  const Result<Resolved> resolved = loop.Await(ResolveSources(pod, signers, "v", volume));
  REQUIRE(resolved);
  CHECK(*Project(*pod, volume, *resolved, SmallNode()) ==
        ProjectedFiles{{"ca.pem", {"roots", mode, owner}},
                       {"both.pem", {"key of v/1\nchain of v/1\n", mode, owner}},
                       {"tls/key", {"key of v/2\n", mode, owner}},
                       {"tls/chain", {"chain of v/2\n", mode, owner}},
                       {"none.pem", {"", mode, owner}}});
}

TEST_CASE("a volume waits for all its certificates, and asks for them all at once") {
  const FilesVolume volume{.sources = {CertificateProjection{.signer = "slow", .bundle_path = "a"},
                                       CertificateProjection{.signer = "slow", .bundle_path = "b"},
                                       CertificateProjection{.bundle_path = "c"}}};
  SimLoop loop;
  Signers signers;
  const Result<Resolved> resolved = loop.Await(ResolveSources(PodWith(""), signers, "v", volume));
  REQUIRE(resolved.Is(Code::kUnavailable));
  CHECK(resolved.error().message == "not yet for v/0");
  CHECK(signers.asked == Strings{"v/0", "v/1", "v/2"});
}

TEST_CASE("a key's path cannot leave its volume") {
  const FilesVolume volume{.sources = {CertificateProjection{.key_path = "../key", .chain_path = "chain"}}};
  const Resolved resolved{.credentials = {{0, {"key", "chain"}}}};
  CHECK(Project(*PodWith(""), volume, resolved, SmallNode()).Is(Code::kInvalid));
}

}  // namespace podloop
