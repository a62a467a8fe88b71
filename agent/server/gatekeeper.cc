#include "agent/server/gatekeeper.h"

#include <algorithm>

#include "base/log.h"
#include "base/net/sha256.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kCachedReviews = 512;
constexpr Duration kReviewTime = 10s;

UserInfo Authenticated(UserInfo user) {
  constexpr std::string_view kGroup = "system:authenticated";
  if (std::ranges::find(user.groups, kGroup) == user.groups.end()) user.groups.emplace_back(kGroup);
  return user;
}

std::string VerbOf(std::string_view method) {
  if (method == "GET" || method == "HEAD") return "get";
  if (method == "POST") return "create";
  return method == "PUT" ? "update" : Lower(method);
}

// Any one of them lets the request in.
std::vector<std::string> SubresourcesOf(const std::string& segment) {
  if (segment == "stats" || segment == "metrics" || segment == "checkpoint" || segment == "statusz") return {segment};
  if (segment == "flagz") return {"configz"};
  if (segment == "logs") return {"log"};
  if (segment == "pods" || segment == "runningpods") return {"pods", "proxy"};
  if (segment == "healthz" || segment == "configz") return {segment, "proxy"};
  return {"proxy"};
}

}  // namespace

bool CanAuthenticateAnyone(const SecureServerSettings& settings, const Reviewer* reviewer) {
  return settings.anonymous || !settings.client_ca_file.empty() || (settings.token_webhook && reviewer != nullptr);
}

Gatekeeper::Gatekeeper(Loop& loop, const SecureServerSettings& settings, Reviewer* reviewer)
    : loop_(loop),
      settings_(settings),
      reviewer_(reviewer),
      good_tokens_(kCachedReviews),
      bad_tokens_(kCachedReviews),
      verdicts_(kCachedReviews) {}

Task<std::optional<HttpResponse>> Gatekeeper::Refusal(RequestAttributes request) {
  const std::optional<UserInfo> user = co_await Authenticate(request);
  if (!user) co_return HttpResponse{.status = 401, .body = "Unauthorized"};
  if (!settings_.authorization_webhook) co_return std::nullopt;

  const std::string verb = VerbOf(request.method);
  const std::vector<std::string> subresources = SubresourcesOf(request.first_segment);
  const std::string asked =
      fmt::format("(user={}, verb={}, resource=nodes, subresource(s)=[{}])", user->name, verb, Join(subresources, " "));
  bool undecided = false;
  for (const std::string& subresource : subresources) {
    const Result<bool> allowed = co_await IsAllowed({*user, verb, subresource});
    if (allowed && *allowed) co_return std::nullopt;
    if (!allowed) log::Debug("no verdict on {}: {}", asked, allowed.error().message);
    undecided = undecided || !allowed;
  }
  if (undecided) co_return HttpResponse{.status = 500, .body = "Authorization error " + asked};
  co_return HttpResponse{.status = 403, .body = "Forbidden " + asked};
}

Task<std::optional<UserInfo>> Gatekeeper::Authenticate(const RequestAttributes& request) {
  if (request.certificate && !request.certificate->common_name.empty()) {
    co_return Authenticated({.name = request.certificate->common_name, .groups = request.certificate->organizations});
  }
  const std::vector<std::string_view> words = Words(request.authorization);
  if (words.size() >= 2 && EqualsIgnoringCase(words[0], "Bearer") && settings_.token_webhook && reviewer_ != nullptr) {
    co_return co_await OwnerOf(std::string(words[1]));
  }
  // A bad certificate is not the same as none.
  if (!settings_.anonymous || !request.certificate.Is(Code::kNotFound)) co_return std::nullopt;
  co_return UserInfo{.name = "system:anonymous", .groups = {"system:unauthenticated"}};
}

Task<std::optional<UserInfo>> Gatekeeper::OwnerOf(std::string token) {
  const std::string hash = Sha256Hex(token);
  if (std::optional<UserInfo> known = good_tokens_.Find(hash, loop_.Now())) co_return known;
  if (bad_tokens_.Find(hash, loop_.Now())) co_return std::nullopt;
  const auto review = co_await WithTimeout(loop_, kReviewTime, reviewer_->ReviewToken(std::move(token)));
  if (!review || !*review) {
    log::Debug("no verdict on a token: {}", review ? review->error().message : "timed out");
    co_return std::nullopt;
  }
  const std::optional<UserInfo>& owner = **review;
  if (!owner || owner->name.empty()) {
    bad_tokens_.Put(hash, true, loop_.Now() + settings_.token_ttl);
    co_return std::nullopt;
  }
  UserInfo user = Authenticated(*owner);
  good_tokens_.Put(hash, user, loop_.Now() + settings_.token_ttl);
  co_return user;
}

Task<Result<bool>> Gatekeeper::IsAllowed(AccessQuestion question) {
  if (reviewer_ == nullptr) co_return Error{"there is no cluster to ask"};
  if (const std::optional<bool> known = verdicts_.Find(question, loop_.Now())) co_return *known;
  const auto review = co_await WithTimeout(loop_, kReviewTime, reviewer_->ReviewAccess(question));
  if (!review) co_return Error{"timed out", Code::kTimeout};
  if (!*review) co_return review->error();
  const bool allowed = **review;
  verdicts_.Put(std::move(question), allowed, loop_.Now() + (allowed ? settings_.allowed_ttl : settings_.denied_ttl));
  co_return allowed;
}

}  // namespace podloop
