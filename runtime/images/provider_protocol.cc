#include "runtime/images/provider_protocol.h"

#include <fmt/core.h>

#include "api/redaction.h"
#include "base/net/sha256.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop {
namespace {

Error BadAnswer(std::string_view fault) { return {fmt::format("its answer {}", fault), Code::kInvalid}; }

std::optional<ProviderResponse::Scope> ScopeNamed(std::string_view name) {
  using enum ProviderResponse::Scope;
  if (name == "Image") return kImage;
  if (name == "Registry") return kRegistry;
  return name == "Global" ? std::optional(kGlobal) : std::nullopt;
}

bool IsLoginEntry(JsonView entry) {
  const auto is_text = [](JsonView field) { return !field || field.Value().is_string(); };
  return entry && entry.Value().is_object() && is_text(entry["username"]) && is_text(entry["password"]);
}

}  // namespace

Result<StringMap> AnnotationsFor(const CredentialProvider::TokenAttributes& wanted, const StringMap& annotations) {
  StringMap chosen;
  for (const std::string& key : wanted.required_annotations) {
    const auto found = annotations.find(key);
    if (found == annotations.end()) return Error{"it requires the annotation " + key + " on the pod's service account"};
    chosen.insert(*found);
  }
  for (const std::string& key : wanted.optional_annotations) {
    if (const auto found = annotations.find(key); found != annotations.end()) chosen.insert(*found);
  }
  return chosen;
}

std::string EncodeProviderRequest(const CredentialProvider& provider, const ProviderRequest& request) {
  json::object encoded{
      {"kind", "CredentialProviderRequest"}, {"apiVersion", provider.api_version}, {"image", request.repository}};
  if (!request.token.empty()) encoded["serviceAccountToken"] = request.token;
  if (!request.annotations.empty()) encoded["serviceAccountAnnotations"] = ToJson(request.annotations);
  return json::serialize(encoded) + "\n";
}

Result<ProviderResponse> DecodeProviderResponse(const CredentialProvider& provider, const ProviderRequest& request,
                                                std::string_view output) {
  const auto parsed = ParseJson(output);
  if (!parsed || !parsed->is_object()) return BadAnswer("is not a JSON object");
  const JsonView answer(*parsed);
  if (answer["kind"].Text() != "CredentialProviderResponse") return BadAnswer("needs kind CredentialProviderResponse");
  if (answer["apiVersion"].Text() != provider.api_version) return BadAnswer("needs apiVersion " + provider.api_version);
  const auto scope = ScopeNamed(answer["cacheKeyType"].Text());
  if (!scope) return BadAnswer("needs cacheKeyType Image, Registry or Global");
  const auto duration =
      answer["cacheDuration"] ? ParseDuration(answer["cacheDuration"].Text()) : provider.default_cache_duration;
  if (!duration) return BadAnswer("needs a cacheDuration such as 6h, or none");

  const std::string_view malformed = "needs an auth that maps each pattern to a username and a password";
  if (answer["auth"] && !answer["auth"].Value().is_object()) return BadAnswer(malformed);
  ProviderResponse response{*scope, *duration, {}};
  for (const auto& [pattern, value] : answer["auth"].Members()) {
    const JsonView entry(value);
    if (!IsLoginEntry(entry)) return BadAnswer(malformed);
    // It is bound to one pod, and would be cached for all of the account's.
    if (request.account && !provider.token->cache_by_token && entry["password"].Text() == request.token) {
      return BadAnswer("has the pod's token as a password, which needs cacheType Token");
    }
    response.logins.push_back({.server = std::string(pattern),
                               .username = entry["username"].String(),
                               .password = entry["password"].String(),
                               .account = request.account});
  }
  return response;
}

std::string LastWordsOf(const CredentialProvider& provider, const ProviderRequest& request, std::string_view output,
                        std::string_view errors) {
  errors = Trim(errors);
  Redaction line(std::string(errors.substr(errors.rfind('\n') + 1)));
  // It may be an answer or a trace with a login that is known in no other way.
  if (Lower(line.Text()).find("password\"") != std::string::npos) line.HideAll();
  line.Hide(request.token);
  line.HideCommand(provider.args);
  for (const std::string& variable : provider.env) line.Hide(variable.substr(variable.find('=') + 1));
  if (const Result<json::value> answer = ParseJson(output)) {
    for (const auto& [pattern, entry] : JsonView(*answer)["auth"].Members())
      line.Hide(JsonView(entry)["password"].Text());
  }
  return words::Shorten(line.Text(), 300);
}

std::string CacheKey(const CredentialProvider& provider, const ProviderRequest& request,
                     ProviderResponse::Scope scope) {
  using enum ProviderResponse::Scope;
  const size_t length = scope == kImage ? std::string::npos : scope == kRegistry ? request.repository.find('/') : 0;
  json::array key{provider.name, request.repository.substr(0, length)};
  if (request.account) {
    key.insert(key.end(),
               {request.account->ns, request.account->name, request.account->uid, ToJson(request.annotations),
                provider.token->cache_by_token ? Sha256Hex(request.token) : ""});
  }
  return json::serialize(key);
}

}  // namespace podloop
