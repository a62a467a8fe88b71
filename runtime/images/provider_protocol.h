#pragma once

// What a credential provider is asked, and what it may answer. Pure functions.

#include "api/settings.h"
#include "runtime/images/credentials.h"

namespace podloop {

struct ProviderRequest {
  std::string repository;
  // For a provider with tokenAttributes, and a pod with a service account.
  std::optional<Coordinates> account;
  StringMap annotations;
  std::string token;
};

struct ProviderResponse {
  enum class Scope { kImage, kRegistry, kGlobal };
  Scope scope = Scope::kImage;
  Duration cache_duration{};
  Keyring logins;
};

// Those that the provider wants. Fails if one that it requires is missing.
Result<StringMap> AnnotationsFor(const CredentialProvider::TokenAttributes& wanted, const StringMap& annotations);
std::string EncodeProviderRequest(const CredentialProvider& provider, const ProviderRequest& request);
// An error never quotes `output`.
Result<ProviderResponse> DecodeProviderResponse(const CredentialProvider& provider, const ProviderRequest& request,
                                                std::string_view output);
// The last line that a provider wrote to its standard error, without the secrets that it was given or has printed.
std::string LastWordsOf(const CredentialProvider& provider, const ProviderRequest& request, std::string_view output,
                        std::string_view errors);
// Equal for two requests if an answer of that scope to one is good for the other.
std::string CacheKey(const CredentialProvider& provider, const ProviderRequest& request, ProviderResponse::Scope scope);

}  // namespace podloop
