#include "agent/cluster/node/api_reviewer.h"

#include "base/text.h"

namespace podloop {

Task<ApiServer::Answer> ApiReviewer::Review(const std::string& group, const std::string& kind, json::object spec,
                                            ApiServer::Traffic traffic) {
  return api_.Send("POST", "/apis/" + group + "/v1/" + Lower(kind) + "s",
                   json::object{{"apiVersion", group + "/v1"}, {"kind", kind}, {"spec", std::move(spec)}}, traffic);
}

Task<Result<std::optional<UserInfo>>> ApiReviewer::ReviewToken(std::string token) {
  json::object spec{{"token", ValidUtf8(token)}};
  const ApiServer::Answer answer =
      co_await Review("authentication.k8s.io", "TokenReview", std::move(spec), ApiServer::Traffic::kTokenReviews);
  if (!answer) co_return answer.error();
  const JsonView status = JsonView(*answer)["status"];
  if (!status["authenticated"].Bool()) co_return std::nullopt;
  const JsonView found = status["user"];
  UserInfo user{found["username"].String(), found["uid"].String(), found["groups"].Strings()};
  for (const auto& [key, values] : found["extra"].Members()) user.extra[key] = JsonView(values).Strings();
  co_return user;
}

Task<Result<bool>> ApiReviewer::ReviewAccess(AccessQuestion question) {
  json::object extra;
  for (const auto& [key, values] : question.user.extra) extra[key] = ToJson(values);
  json::object attributes{{"version", "v1"},
                          {"resource", "nodes"},
                          {"name", node_name_},
                          {"subresource", question.subresource},
                          {"verb", question.verb}};
  json::object spec{{"user", question.user.name},
                    {"uid", question.user.uid},
                    {"groups", ToJson(question.user.groups)},
                    {"extra", std::move(extra)},
                    {"resourceAttributes", std::move(attributes)}};
  const ApiServer::Answer answer = co_await Review("authorization.k8s.io", "SubjectAccessReview", std::move(spec),
                                                   ApiServer::Traffic::kAccessReviews);
  if (!answer) co_return answer.error();
  co_return JsonView(*answer)["status"]["allowed"].Bool();
}

}  // namespace podloop
