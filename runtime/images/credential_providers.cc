#include "runtime/images/credential_providers.h"

#include <algorithm>

#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kLongestCacheDuration = 24h * 365;

Task<Result<ProviderRequest>> RequestOf(const CredentialProvider& provider, References& references, PodPtr pod,
                                        std::string repository) {
  ProviderRequest request{.repository = std::move(repository)};
  if (!provider.token) co_return request;
  if (pod->IsStatic() || pod->spec.service_account.empty()) {
    if (provider.token->require_account) co_return Error{"it requires a service account, and the pod has none"};
    co_return request;
  }
  const Result<ServiceAccount> account = co_await references.Account(pod);
  if (!account) co_return account.error();
  Result<StringMap> annotations = AnnotationsFor(*provider.token, account->annotations);
  if (!annotations) co_return annotations.error();
  const TokenProjection wanted{.audience = provider.token->audience};
  Result<std::string> token = co_await references.Token(pod, wanted);
  if (!token) co_return token.error();
  request.account = {pod->ns, pod->spec.service_account, account->uid};
  request.annotations = std::move(*annotations);
  request.token = std::move(*token);
  co_return request;
}

Command CommandOf(const CredentialProvider& provider, const ProviderRequest& request) {
  Command command{.arguments = {provider.program},
                  .environment = provider.env,
                  .input = EncodeProviderRequest(provider, request),
                  .timeout = CredentialProviders::kTimeLimit,
                  .capture_errors = true};
  command.arguments.insert(command.arguments.end(), provider.args.begin(), provider.args.end());
  return command;
}

}  // namespace

CredentialProviders::CredentialProviders(Loop& loop, std::span<const CredentialProvider> providers, Runner run)
    : loop_(loop), providers_(providers), run_(std::move(run)), expiry_(loop, [this] { DropExpired(); }) {
  for (const CredentialProvider& provider : providers_) failures_[provider.name] = 0;
}

std::vector<const CredentialProvider*> CredentialProviders::For(const ImageName& image) const {
  std::vector<const CredentialProvider*> matching;
  const auto matches = [&](const std::string& pattern) { return MatchesImage(pattern, image); };
  for (const CredentialProvider& provider : providers_) {
    if (std::ranges::any_of(provider.match_images, matches)) matching.push_back(&provider);
  }
  return matching;
}

Task<Result<Keyring>> CredentialProviders::Ask(const CredentialProvider& provider, References& references, PodPtr pod,
                                               ImageName image) {
  const auto named = [&](std::string_view what, const Error& error) {
    return Reworded(error, fmt::format("credential provider \"{}\" {}: {}", provider.name, what, error.message));
  };
  Result<ProviderRequest> request = co_await RequestOf(provider, references, pod, image.Repository());
  if (!request) co_return named("was not run", request.error());
  if (const Keyring* cached = FindCached(provider, *request)) co_return Matching(*cached, image);
  const std::shared_ptr<const Run> run = co_await Share(provider, std::move(*request));
  const Result<Keyring>& logins = *run->logins;
  if (logins) co_return Matching(*logins, image);
  Error error = named("failed", logins.error());
  // What the node's programs say is not for a cluster's tenants.
  if (pod->IsStatic()) error.message += run->last_words;
  co_return error;
}

const Keyring* CredentialProviders::FindCached(const CredentialProvider& provider,
                                               const ProviderRequest& request) const {
  using enum ProviderResponse::Scope;
  for (const ProviderResponse::Scope scope : {kImage, kRegistry, kGlobal}) {
    const auto found = cache_.find(CacheKey(provider, request, scope));
    if (found != cache_.end() && loop_.Now() < found->second.expires_at) return &found->second.logins;
  }
  return nullptr;
}

Task<std::shared_ptr<const CredentialProviders::Run>> CredentialProviders::Share(const CredentialProvider& provider,
                                                                                 ProviderRequest request) {
  const std::string key = CacheKey(provider, request, ProviderResponse::Scope::kImage);
  const auto [entry, is_first] = runs_.try_emplace(key, std::make_shared<Run>(loop_));
  const std::shared_ptr<Run> run = entry->second;
  if (is_first) tasks_.Spawn(RunOnce(provider, std::move(request), key));
  while (!run->logins) co_await run->ended.Wait();
  co_return run;
}

Task<> CredentialProviders::RunOnce(const CredentialProvider& provider, ProviderRequest request, std::string key) {
  Result<CommandExit> exit = co_await run_(CommandOf(provider, request));
  const std::shared_ptr<Run> run = std::move(runs_.extract(key).mapped());
  run->ended.Notify();
  if (exit && !exit->Succeeded()) {
    const std::string said = LastWordsOf(provider, request, exit->output, exit->errors);
    if (!said.empty()) run->last_words = ": " + said;
    exit = Error{Describe(*exit)};
  }
  const auto response = exit ? DecodeProviderResponse(provider, request, exit->output) : exit.error();
  if (!response) {
    ++failures_[provider.name];
    log::Warn("credential provider \"{}\" failed for {}: {}{}", provider.name, request.repository,
              response.error().message, run->last_words);
    run->logins = response.error();
    co_return;
  }
  run->logins = response->logins;
  if (response->cache_duration <= 0s) co_return;
  Keep(CacheKey(provider, request, response->scope),
       {response->logins, loop_.Now() + std::min(response->cache_duration, kLongestCacheDuration)});
}

void CredentialProviders::Keep(std::string key, Cached answer) {
  if (cache_.size() >= kMaxCached) {
    cache_.erase(std::ranges::min_element(cache_, {}, [](const auto& entry) { return entry.second.expires_at; }));
  }
  expiry_.StartNoLaterThan(answer.expires_at);
  cache_.insert_or_assign(std::move(key), std::move(answer));
}

void CredentialProviders::DropExpired() {
  std::erase_if(cache_, [this](const auto& entry) { return entry.second.expires_at <= loop_.Now(); });
  for (const auto& [key, answer] : cache_) expiry_.StartNoLaterThan(answer.expires_at);
}

void CredentialProviders::WriteMetrics(MetricsWriter& writer) const {
  if (failures_.empty()) return;
  writer.Counter("kubelet_credential_provider_plugin_errors_total", "Runs of a credential provider that failed.");
  for (const auto& [name, count] : failures_) writer.Add(count, {{"plugin_name", name}});
}

}  // namespace podloop
