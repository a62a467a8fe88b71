#include "test/runtime/images/login_rig.h"

namespace podloop {
namespace {

using Users = std::vector<std::string>;

constexpr std::string_view kV1 = "credentialprovider.kubelet.k8s.io/v1";

json::object Response(std::string_view scope, std::string_view user = "robot",
                      std::string_view password = LoginRig::kPassword) {
  return {{"apiVersion", kV1},
          {"kind", "CredentialProviderResponse"},
          {"cacheKeyType", scope},
          {"auth", json::object{{"*.test", json::object{{"username", user}, {"password", password}}}}}};
}

struct ProviderRig : LoginRig {
  void Add(const std::string& name, const json::object& response, std::string pattern = "*.test",
           std::optional<CredentialProvider::TokenAttributes> token = {}) {
    agent.reset();
    settings.credential_providers.push_back({.name = name,
                                             .program = name,
                                             .match_images = {std::move(pattern)},
                                             .default_cache_duration = 10min,
                                             .api_version = std::string(kV1),
                                             .args = {"login"},
                                             .env = {"KEY=provider-key"},
                                             .token = std::move(token)});
    exits[name] = {.output = json::serialize(response)};
    Boot();
  }
  json::value LastRequest() const { return *ParseJson(commands.back().input); }
};

}  // namespace

TEST_CASE("matchImages goes by the host's labels, the port and the start of the path") {
  const auto [pattern, image, matches] = GENERATE(table<std::string, std::string, bool>({
      {"r.test", "r.test/a/b:1", true},
      {"*.test", "r.test/a", true},
      {"*.test", "a.r.test/a", false},
      {"*.dkr.*.test", "12.dkr.north.test/a", true},
      {"app*.test", "apple.test/a", true},
      {"r.test", "r.test:5000/a", false},
      {"r.test:5000/team", "r.test:5000/team/a", true},
      {"r.test:5000/team", "r.test:5000/other/a", false},
      {"docker.io", "busybox", true},
      {"r.test", "busybox", false},
  }));
  INFO(pattern << " " << image);
  CHECK(MatchesImage(pattern, *ParseImageName(image)) == matches);
}

TEST_CASE_METHOD(ProviderRig, "a provider is asked about the repository, and only for the images that it matches") {
  Add("vault", Response("Image"), "r.test/team");
  CHECK(Gets({"r.test/open:1"}));
  CHECK(commands.empty());
  CHECK(Gets({"r.test/team/app:1"}));
  CHECK(tried == Users{"nobody", "robot"});
  REQUIRE(commands.size() == 1);
  CHECK(commands[0].arguments == Users{"vault", "login"});
  CHECK(commands[0].environment == Users{"KEY=provider-key"});
  CHECK(commands[0].timeout == 1min);
  CHECK(LastRequest() ==
        json::object{{"apiVersion", kV1}, {"kind", "CredentialProviderRequest"}, {"image", "r.test/team/app"}});
  // The login was the node's, so the image is every pod's.
  offline = true;
  CHECK(Gets({.ns = "other"}));
}

TEST_CASE_METHOD(ProviderRig, "an answer is kept for its scope and its duration") {
  const auto [scope, duration, runs] = GENERATE(table<std::string, std::string, size_t>({
      {"Image", "", 3},
      {"Registry", "", 2},
      {"Global", "", 1},
      {"Global", "0s", 4},
      {"Global", "5m", 1},
  }));
  INFO(scope << " " << duration);
  json::object response = Response(scope);
  if (!duration.empty()) response["cacheDuration"] = duration;
  Add("vault", response);
  for (const char* image : {"r.test/team/a:1", "r.test/team/a:2", "r.test/team/b:1", "s.test/team/a:1"}) {
    CHECK(Gets({image}));
  }
  CHECK(commands.size() == runs);
  loop.RunFor(6min);
  CHECK(Gets({"r.test/team/a:3"}));
  CHECK(commands.size() == runs + (duration.empty() ? 0 : 1));
  loop.RunFor(11min);
  commands.clear();
  CHECK(Gets({"r.test/team/a:4"}));
  CHECK(commands.size() == 1);
}

TEST_CASE_METHOD(ProviderRig, "equal requests share one run, which outlasts the pod that began it") {
  Add("vault", Response("Image"));
  TaskGroup first;
  first.Spawn(Pull(PodOf({}), std::make_shared<std::string>()));
  const auto second = Begin({"r.test/team/app:2"});
  loop.RunFor(500ms);
  first.Cancel();
  loop.RunFor(1s);
  CHECK(*second == "ok");
  CHECK(commands.size() == 1);
}

TEST_CASE_METHOD(ProviderRig, "the pod's logins come first, and then the providers' in their order") {
  Add("stale", Response("Image", "first", "expired-password"));
  Add("vault", Response("Image", "second"));
  PutSecret("good", "ann");
  PutSecret("bad", "bob", "wrong-password");
  CHECK(Gets({.secrets = {"good"}}));
  CHECK(commands.empty());
  CHECK(Gets({.image = "r.test/team/b:1", .secrets = {"bad"}}));
  CHECK(tried == Users{"ann", "bob", "first", "second"});
}

TEST_CASE_METHOD(ProviderRig, "a bad answer gives no login, is named and is not kept") {
  const auto [field, value, fault] = GENERATE(table<std::string, json::value, std::string>({
      {"kind", "Other", "needs kind"},
      {"apiVersion", "credentialprovider.kubelet.k8s.io/v1beta1", "needs apiVersion"},
      {"cacheKeyType", "Pod", "needs cacheKeyType"},
      {"cacheDuration", "soon", "needs a cacheDuration"},
      {"auth", "open-sesame", "needs an auth"},
  }));
  json::object response = Response("Global");
  response[field] = value;
  Add("vault", response);
  const std::string outcome = Ensure({});
  CHECK_THAT(outcome, Contains("ErrImagePull: 401") && Contains("provider \"vault\" failed: its answer " + fault));
  CHECK_THAT(outcome, !Contains("open-sesame"));
  CHECK(Gets({"r.test/open:1"}));
  MetricsWriter metrics;
  agent->providers.WriteMetrics(metrics);
  CHECK_THAT(metrics.Take(), Contains("errors_total{plugin_name=\"vault\"} 2"));
}

TEST_CASE_METHOD(ProviderRig, "a failed provider is quoted without its secrets, and not to a cluster's tenants") {
  Add("vault", Response("Image"));
  exits["vault"].status = 3;
  exits["vault"].errors = "+ tracing\naccess denied with provider-key and open-sesame\n";
  CHECK_THAT(Ensure({.source = Source::kFile}),
             EndsWith("\"vault\" failed: it exited with status 3: access denied with <hidden> and <hidden>"));
  CHECK_THAT(Ensure({}), EndsWith("\"vault\" failed: it exited with status 3"));
  exits["vault"].errors = R"(+ echo {"username": "robot", "password": "known-to-nobody"})";
  CHECK_THAT(Ensure({.source = Source::kFile}), EndsWith("status 3: <withheld>"));
}

TEST_CASE_METHOD(ProviderRig, "a password that the registry echoes is hidden") {
  Add("vault", Response("Image", "robot", "expired-password"));
  CHECK(Ensure({}) == "ErrImagePull: 401 Unauthorized for <hidden>");
}

TEST_CASE_METHOD(ProviderRig, "a provider that hangs holds up only the pods that need it") {
  Add("stuck", Response("Image"), "r.test");
  Add("vault", Response("Image"), "*.test/team/shared");
  hanging = {"stuck"};
  const auto needy = Begin({});
  const auto unrelated = Begin({"s.test/open:1"});
  const auto is_public = Begin({"r.test/open:1"});
  const auto served_by_another = Begin({"r.test/team/shared:1"});
  loop.RunFor(1s);
  CHECK(*unrelated == "ok");
  loop.RunFor(14s);
  CHECK(*is_public == "ok");
  CHECK(*served_by_another == "ok");
  const auto waits = agent->puller.ProviderWaits();
  REQUIRE(waits.size() == 1);
  CHECK_THAT(waits[0].second, Contains("r.test/team/app:1") && Contains("provider \"stuck\""));
  loop.RunFor(1min);
  CHECK_THAT(*needy, Contains("provider \"stuck\" failed: it did not end in 1m"));
  CHECK(agent->puller.ProviderWaits().empty());

  // An agent that stops in the middle of a run leaves nothing behind that could resume.
  const auto cut_off = Begin({});
  loop.RunFor(5s);
  Boot();
  loop.RunFor(2min);
  CHECK(cut_off->empty());
}

TEST_CASE_METHOD(ProviderRig, "a provider gets the pod's token, and its answer serves that account alone") {
  const bool by_token = GENERATE(false, true);
  Add("vault", Response("Registry"), "*.test", {{"registry", by_token, true, {"role"}, {"region", "absent"}}});
  CHECK_THAT(Ensure({.account = "builder"}), Contains("was not run: it requires the annotation role"));
  CHECK_THAT(Ensure({.source = Source::kFile}), Contains("was not run: it requires a service account"));
  CHECK(commands.empty());

  account.annotations = {{"role", "reader"}, {"region", "north"}, {"other", "private"}};
  CHECK(Gets({.account = "builder"}));
  const json::value request = LastRequest();
  CHECK(JsonView(request)["serviceAccountToken"].Text() == "token-for-registry-of-pod-3");
  CHECK(JsonView(request)["serviceAccountAnnotations"].Map() == StringMap{{"region", "north"}, {"role", "reader"}});
  CHECK(Gets({.image = "r.test/team/b:1", .account = "builder"}));
  CHECK(commands.size() == (by_token ? 2 : 1));
  commands.clear();
  CHECK(Gets({.image = "r.test/team/c:1", .account = "other"}));
  account.annotations["role"] = "writer";
  CHECK(Gets({.image = "r.test/team/d:1", .account = "builder"}));
  CHECK(commands.size() == 2);

  offline = true;
  Boot();
  CHECK(Gets({.account = "builder"}));
  CHECK(!Gets({.account = "other"}));
  CHECK(!Gets({.ns = "b", .account = "builder"}));
  account.uid = "made-again";
  CHECK(!Gets({.account = "builder"}));
}

TEST_CASE_METHOD(ProviderRig, "the token may come back as the password only if the cache goes by token") {
  const bool by_token = GENERATE(false, true);
  Add("vault", Response("Image", "robot", "token-for-registry-of-pod-1"), "*.test", {{"registry", by_token}});
  const std::string outcome = Ensure({.account = "builder"});
  CHECK(tried == Users{by_token ? "robot" : "nobody"});
  CHECK_THAT(outcome, Contains(by_token ? "401" : "needs cacheType Token") && !Contains("token-for"));
}

TEST_CASE_METHOD(ProviderRig, "a provider that requires no account is run without a token for a pod from a file") {
  Add("vault", Response("Image"), "*.test", {{"registry"}});
  CHECK(Gets({.source = Source::kFile}));
  CHECK(!LastRequest().as_object().contains("serviceAccountToken"));
}

}  // namespace podloop
