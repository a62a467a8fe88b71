#include "agent/server/gatekeeper.h"

#include <set>

#include "test/support/catch.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

const Error kNoCertificate{"none", Code::kNotFound};

// The token "good" is alice's, and anyone may use the subresources in `allowed`.
struct Gate : Reviewer {
  enum class Cluster { kUp, kFailing, kHanging };

  Task<Result<std::optional<UserInfo>>> ReviewToken(std::string token) override {
    ++token_reviews;
    if (cluster == Cluster::kHanging) co_await Sleep(loop, 24h);
    if (cluster == Cluster::kFailing) co_return Error{"down"};
    co_return token == "good" ? std::optional(UserInfo{"alice", "7", {"staff"}}) : std::nullopt;
  }
  Task<Result<bool>> ReviewAccess(AccessQuestion question) override {
    questions.push_back(question);
    if (cluster == Cluster::kHanging) co_await Sleep(loop, 24h);
    if (cluster == Cluster::kFailing) co_return Error{"down"};
    co_return allowed.contains(question.subresource);
  }

  int Ask(RequestAttributes request) {
    const std::optional<HttpResponse> refusal = loop.Await(gatekeeper.Refusal(std::move(request)));
    return refusal ? refusal->status : 200;
  }
  int WithToken(const std::string& token) { return Ask({kNoCertificate, "Bearer " + token, "GET", "metrics"}); }
  int AsAdmin(std::string method, std::string segment) {
    return Ask({CertificateSubject{"admin", {"system:masters"}}, "", std::move(method), std::move(segment)});
  }

  SimLoop loop;
  SecureServerSettings settings;
  Cluster cluster = Cluster::kUp;
  std::set<std::string> allowed{"metrics"};
  int token_reviews = 0;
  std::vector<AccessQuestion> questions;
  Gatekeeper gatekeeper{loop, settings, this};
};

TEST_CASE_METHOD(Gate, "a caller is known by certificate, by token or not at all") {
  struct Row {
    const char* why;
    Result<CertificateSubject> certificate;
    const char* header;
    bool anonymous;
    const char* user;
  };
  const Error bad{"expired", Code::kDenied};
  const Row row = GENERATE_COPY(values<Row>({
      {"nothing", kNoCertificate, "", false, ""},
      {"nothing, where that is allowed", kNoCertificate, "", true, "system:anonymous"},
      {"a bad token is not anonymous", kNoCertificate, "Bearer bad", true, ""},
      {"nor is a bad certificate", bad, "", true, ""},
      {"nor a nameless one", CertificateSubject{}, "", true, ""},
      {"another scheme", kNoCertificate, "Basic good", false, ""},
      {"a token", kNoCertificate, "bearer good", false, "alice"},
      {"a token beside a bad certificate", bad, "Bearer good", false, "alice"},
      {"a certificate comes first", CertificateSubject{"bob"}, "Bearer good", false, "bob"},
  }));
  INFO(row.why);
  settings.anonymous = row.anonymous;
  CHECK(Ask({row.certificate, row.header, "GET", "metrics"}) == (*row.user == '\0' ? 401 : 200));
  CHECK((questions.empty() ? "" : questions[0].user.name) == row.user);
}

TEST_CASE_METHOD(Gate, "the path and the method say what is asked, and nobody skips the question") {
  allowed.clear();
  struct Row {
    const char *method, *segment, *asked;
  };
  for (const Row& row : {Row{"GET", "stats", "get stats;"}, Row{"GET", "runningpods", "get pods;get proxy;"},
                         Row{"GET", "configz", "get configz;get proxy;"}, Row{"POST", "exec", "create proxy;"},
                         Row{"GET", "containerLogs", "get proxy;"}, Row{"GET", "logs", "get log;"},
                         Row{"GET", "statusz", "get statusz;"}, Row{"GET", "flagz", "get configz;"},
                         Row{"PUT", "debug", "update proxy;"}, Row{"DELETE", "", "delete proxy;"}}) {
    questions.clear();
    loop.RunFor(1min);
    CHECK(AsAdmin(row.method, row.segment) == 403);
    std::string asked;
    for (const AccessQuestion& question : questions) asked += question.verb + " " + question.subresource + ";";
    CHECK(asked == row.asked);
  }
  CHECK(questions[0].user.groups == std::vector<std::string>{"system:masters", "system:authenticated"});
  allowed = {"proxy"};
  CHECK(AsAdmin("GET", "pods") == 200);
  CHECK(AsAdmin("GET", "metrics") == 403);
}

TEST_CASE_METHOD(Gate, "without a verdict nobody gets in, and that is not remembered") {
  cluster = GENERATE(Cluster::kFailing, Cluster::kHanging);
  CHECK(WithToken("good") == 401);
  CHECK(AsAdmin("GET", "metrics") == 500);
  cluster = Cluster::kUp;
  CHECK(WithToken("good") == 200);
  CHECK(AsAdmin("GET", "metrics") == 200);
}

TEST_CASE_METHOD(Gate, "verdicts are kept for their time, whatever else is tried") {
  CHECK(WithToken("good") == 200);
  for (int i = 0; i < 600; ++i) REQUIRE(WithToken(std::to_string(i)) == 401);
  token_reviews = 0;
  allowed.clear();
  CHECK(WithToken("good") == 200);
  CHECK(token_reviews == 0);
  loop.RunFor(settings.token_ttl);
  CHECK(WithToken("good") == 200);
  CHECK(token_reviews == 1);
  loop.RunFor(settings.allowed_ttl);
  CHECK(WithToken("good") == 403);
  allowed = {"metrics"};
  CHECK(WithToken("good") == 403);
  loop.RunFor(settings.denied_ttl);
  CHECK(WithToken("good") == 200);
}

TEST_CASE("a full cache drops what ends first") {
  ExpiringCache<int, int> cache(2);
  for (const int key : {2, 1, 3}) cache.Put(key, key, TimePoint(key * 1s));
  CHECK_FALSE(cache.Find(1, TimePoint()));
  CHECK(cache.Find(2, TimePoint()) == 2);
  CHECK(cache.Find(3, TimePoint()) == 3);
}

}  // namespace
}  // namespace podloop
