#include <sys/stat.h>

#include "agent/config/load.h"
#include "test/support/catch.h"
#include "test/support/temp_folder.h"

namespace podloop::config {
namespace {

const std::string kProvidersHead = "apiVersion: kubelet.config.k8s.io/v1\nkind: CredentialProviderConfig\nproviders:\n";
const std::string kVault = R"(- name: vault
  apiVersion: credentialprovider.kubelet.k8s.io/v1
  matchImages: ["*.test:5000/team"]
  defaultCacheDuration: 10m
)";

struct ImageConfigRig {
  ImageConfigRig() {
    for (const char* name : {"bin/vault", "bin/other"}) chmod(folder.Write(name, "#!/bin/sh\n").c_str(), 0755);
    folder.Write("bin/text", "");
  }
  Loaded LoadProviders(const std::string& path) const {
    return Load(
        {{"--image-credential-provider-config", {path}}, {"--image-credential-provider-bin-dir", {folder / "bin"}}});
  }
  Loaded LoadFields(const std::string& body) const {
    const std::string head = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
    return Load({{"--config", {folder.Write("config.yaml", head + body)}}});
  }
  static std::string ProblemsOf(const Loaded& loaded) {
    std::string all;
    for (const Problem& problem : loaded.problems) all += Describe(problem) + "\n";
    return all;
  }
  static std::string Replaced(std::string text, const std::string& from, const std::string& to) {
    return text.replace(text.find(from), from.size(), to);
  }

  TempFolder folder;
};

}  // namespace

TEST_CASE_METHOD(ImageConfigRig, "a folder of credential providers is read in name order") {
  folder.Write("conf/b.yml", kProvidersHead + kVault + R"(  args: [login]
  env: [{name: REGION, value: north}]
  tokenAttributes: {serviceAccountTokenAudience: registry, cacheType: Token, requireServiceAccount: true,
                    requiredServiceAccountAnnotationKeys: [a.test/role], optionalServiceAccountAnnotationKeys: [zone]}
)");
  folder.Write("conf/a.yaml", kProvidersHead + Replaced(kVault, "vault", "other"));
  folder.Write("conf/README", "not a configuration");
  const Loaded loaded = LoadProviders(folder / "conf");
  CHECK(ProblemsOf(loaded).empty());
  const std::vector<CredentialProvider>& providers = loaded.settings.images.credential_providers;
  REQUIRE(providers.size() == 2);
  CHECK(providers[0].name == "other");
  const CredentialProvider& vault = providers[1];
  CHECK(vault.program == folder / "bin/vault");
  CHECK(vault.default_cache_duration == 10min);
  CHECK(vault.match_images == std::vector<std::string>{"*.test:5000/team"});
  CHECK(vault.args == std::vector<std::string>{"login"});
  CHECK(vault.env == std::vector<std::string>{"REGION=north"});
  REQUIRE(vault.token);
  CHECK((vault.token->audience == "registry" && vault.token->cache_by_token && vault.token->require_account));
  CHECK(vault.token->required_annotations == std::vector<std::string>{"a.test/role"});
}

TEST_CASE_METHOD(ImageConfigRig, "a mistake in a credential provider stops start-up, and is named with its line") {
  const std::string token = "  tokenAttributes: {serviceAccountTokenAudience: a, cacheType: Token";
  const auto [providers, problem] = GENERATE_COPY(table<std::string, std::string>({
      {Replaced(kVault, "vault", "absent"), ":4: providers[0].name: cannot run"},
      {Replaced(kVault, "vault", "text"), "providers[0].name: cannot run"},
      {Replaced(kVault, "vault", "../bin/vault"), "with no slash"},
      {kVault + kVault, ":8: providers[1].name: another provider"},
      {Replaced(kVault, "10m", "-1s"), ":7: providers[0].defaultCacheDuration"},
      {Replaced(kVault, "io/v1", "io/v2"), "providers[0].apiVersion: must be"},
      {Replaced(kVault, "5000", "*"), "providers[0].matchImages[0]"},
      {Replaced(kVault, "matchImages", "matchImage"), "unknown field"},
      {kVault + token + "}", "requireServiceAccount: must be true or false"},
      {kVault + token + ", requireServiceAccount: false, requiredServiceAccountAnnotationKeys: [a]}",
       "must be true when"},
      {"  []", "providers: needs at least one entry"},
  }));
  const Loaded loaded = LoadProviders(folder.Write("providers.yaml", kProvidersHead + providers));
  REQUIRE_THAT(ProblemsOf(loaded), Contains(problem));
  CHECK(loaded.problems[0].severity == Severity::kError);
}

TEST_CASE_METHOD(ImageConfigRig, "credential providers need their file and their folder") {
  CHECK_THAT(ProblemsOf(LoadProviders(folder / "absent.yaml")), Contains("absent.yaml"));
  const std::string file = folder.Write("providers.yaml", kProvidersHead + kVault);
  CHECK_THAT(ProblemsOf(Load({{"--image-credential-provider-config", {file}}})), Contains("needs --image-credential"));
}

TEST_CASE_METHOD(ImageConfigRig, "the policy for cached images is read as the kubelet reads it") {
  using enum VerificationPolicy;
  const std::string field = "imagePullCredentialsVerificationPolicy: ";
  const std::string listed = field + "NeverVerifyAllowlistedImages\npreloadedImagesVerificationAllowlist: ";
  const auto [body, policy] = GENERATE_COPY(table<std::string, VerificationPolicy>({
      {"", kNeverVerifyPreloaded},
      {field + "NeverVerify", kNeverVerify},
      {field + "AlwaysVerify", kAlwaysVerify},
      {"featureGates: {KubeletEnsureSecretPulledImages: false}", kNeverVerify},
      {listed + "[r.test/app, 'r.test/team/*']", kNeverVerifyAllowlisted},
  }));
  const Loaded loaded = LoadFields(body);
  CHECK(ProblemsOf(loaded).empty());
  CHECK(loaded.settings.images.verification == policy);
}

TEST_CASE_METHOD(ImageConfigRig, "an entry of the allowlist is a whole repository or ends in /*") {
  const std::string entry = GENERATE("r.test/app:1", "busybox", "*", "r.test/*/app", "r.test/te*");
  const Loaded loaded = LoadFields(
      "imagePullCredentialsVerificationPolicy: NeverVerifyAllowlistedImages\n"
      "preloadedImagesVerificationAllowlist: ['" +
      entry + "']");
  CHECK_THAT(ProblemsOf(loaded), Contains("preloadedImagesVerificationAllowlist[0]"));
}

}  // namespace podloop::config
