#pragma once

#include "agent/server/expiring_cache.h"
#include "api/reviewer.h"
#include "api/settings.h"
#include "base/net/http.h"
#include "base/net/tls.h"

namespace podloop {

bool CanAuthenticateAnyone(const SecureServerSettings& settings, const Reviewer* reviewer);

// What a request shows and what it asks for.
struct RequestAttributes {
  Result<CertificateSubject> certificate;  // kNotFound if there is none.
  std::string authorization;               // The header.
  std::string method;
  std::string first_segment;  // Of the path.
};

// Decides who a caller is and whether they may. Without a clear yes, the answer is no.
class Gatekeeper {
 public:
  Gatekeeper(Loop& loop, const SecureServerSettings& settings, Reviewer* reviewer);

  // Nothing if the request may go on.
  Task<std::optional<HttpResponse>> Refusal(RequestAttributes request);

 private:
  Task<std::optional<UserInfo>> Authenticate(const RequestAttributes& request);
  Task<std::optional<UserInfo>> OwnerOf(std::string token);
  Task<Result<bool>> IsAllowed(AccessQuestion question);

  Loop& loop_;
  const SecureServerSettings& settings_;
  Reviewer* reviewer_;
  // Apart, so that made-up tokens cannot push out good ones. Both are keyed by the token's hash.
  ExpiringCache<std::string, UserInfo> good_tokens_;
  ExpiringCache<std::string, bool> bad_tokens_;
  ExpiringCache<AccessQuestion, bool> verdicts_;
};

}  // namespace podloop
