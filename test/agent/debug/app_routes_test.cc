#include "agent/debug/label_selector.h"
#include "base/text.h"
#include "test/agent/debug/served.h"

namespace podloop::debug {
namespace {

// The app shop, whose revision 2 has failed and whose revision 1 runs the pod retail/db-0.
struct ServedApp : Served {
  PodPtr db;
  AppReport& shop = apps.reports["shop"];

  ServedApp() {
    Pod pod = *PodFromYaml(
        "apiVersion: v1\nkind: Pod\nmetadata: {name: db, namespace: retail, labels: {tier: data}}\n"
        "spec: {containers: [{name: app, image: a}]}");
    pod.name = "db-0";
    pod.source = Source::kApp;
    pod.origin = "shop";
    db = idle.pods[pod.uid] = std::make_shared<const Pod>(pod);
    apps.spec = std::make_shared<const AppSpec>(AppSpec{.hash = "abc", .objects = R"(["hunter2"])"});
    shop = {.name = "shop", .state = AppReport::State::kReady, .wanted = 2, .running = 1};
    shop.revisions = {{.number = 1, .outcome = AppRevision::Outcome::kReady},
                      {.number = 2,
                       .outcome = AppRevision::Outcome::kFailed,
                       .cause = "not Ready in time",
                       .evidence = {{"db-0", "app", 7, "login hunter2\n"}}}};
    shop.workloads = {{.kind = WorkloadKind::kStatefulSet, .ns = "retail", .name = "db", .pods = {db->uid}}};
  }
  json::value Json(const std::string& target) { return *ParseJson(Get(root, target).body); }
  std::string Names(const std::string& target, std::string_view member) {
    std::vector<std::string> names;
    const json::value list = Json(target);
    for (const JsonView item : JsonView(list)["items"].Items()) names.push_back(item[member].String());
    return Join(names, " ");
  }
};

TEST_CASE_METHOD(ServedApp, "anyone may see apps, but only root their logs and objects, or act on them") {
  for (const char* target : {"/v1/apps", "/v1/apps/shop"}) {
    CHECK_THAT(Get(tcp, target).body,
               Contains("not Ready in time") && Contains(R"("pods":["db-0"])") && !Contains("hunter2"));
  }
  const std::vector<HttpRequest> closed{{"GET", "/v1/apps/shop/revisions/1"},
                                        {"GET", "/v1/apps/shop/wait?for=gone"},
                                        {"POST", "/v1/apps/shop/release"},
                                        {"POST", "/v1/apps/shop/rollback"},
                                        {"POST", "/v1/apps/shop/stop"},
                                        {"POST", "/v1/apps/shop/start"},
                                        {"GET", "/v1/volumes"},
                                        {"DELETE", "/v1/volumes/retail/data"},
                                        {"POST", "/v1/pods/db-0/stop"},
                                        {"POST", "/v1/pods/db-0/start"}};
  for (const HttpRequest& request : closed) CHECK(Ask(tcp, request).status == 403);
  CHECK(rescans.empty());
  CHECK_THAT(Get(root, "/v1/apps/shop").body, Contains("login hunter2"));
  CHECK(Get(root, "/v1/apps/shop/revisions/1").body == apps.spec->objects);
  CHECK_THAT(Get(root, "/v1/apps/shopp").body, Contains("did you mean shop?"));
}

TEST_CASE_METHOD(ServedApp, "a pod has the revision that its app gives for it, not the one that the app runs") {
  CHECK_THAT(Get(root, "/v1/pods").body, !Contains("appRevision"));
  shop.pod_revisions[db->uid] = 2;
  CHECK_THAT(Get(root, "/v1/pods").body, Contains(R"("appRevision":2)"));
}

TEST_CASE_METHOD(ServedApp, "a node without apps says why it has none") {
  runs_apps = false;
  in_cluster = GENERATE(false, true);
  Reopen();
  for (const char* target : {"/v1/apps", "/v1/apps/shop", "/v1/volumes", "/v1/apps/shop/wait?for=gone"})
    CHECK_THAT(Get(root, target).body, Contains(in_cluster ? "a cluster's node" : "--apps-dir"));
  CHECK_THAT(Get(root, "/v1/names/shop").body, Contains(R"("isApp":false)"));
}

TEST_CASE_METHOD(ServedApp, "only a release or a deletion has the folder read before it is at rest") {
  for (const char* target : {"/v1/apps/shop", "/v1/names/shop", "/v1/apps/shop/wait?for=ready"}) Get(root, target);
  CHECK(rescans == std::vector<std::string>(3, ""));
  Ask(root, {"POST", "/v1/apps/shop/release"});
  CHECK(rescans.back() == "shop");
}

TEST_CASE_METHOD(ServedApp, "a release is refused if the folder has other files, or the app is stopped") {
  CHECK(Ask(root, {"POST", "/v1/apps/shop/release", {}, "abc"}).status == 200);
  CHECK_THAT(Ask(root, {"POST", "/v1/apps/shop/release", {}, "other"}).body, Contains("superseded"));
  Ask(root, {"POST", "/v1/apps/shop/stop"});
  CHECK_THAT(Ask(root, {"POST", "/v1/apps/shop/release", {}, "abc"}).body, Contains("podloopctl start app/shop"));
  CHECK(apps.releases == 2);
}

TEST_CASE_METHOD(ServedApp, "a failed release is reported once the app is whole again") {
  shop.state = AppReport::State::kGoingBack;
  const Result<HttpStream> stream = Await(loop, root.Open({.target = "/v1/apps/shop/wait?for=released&revision=2"}));
  CHECK_THAT(*Await(loop, stream->connection->ReadSome()), Contains(R"("state":"pending")"));
  shop.state = AppReport::State::kReady;
  apps.changes.Send("shop");
  CHECK_THAT(*Await(loop, stream->connection->ReadAll(1 << 20)),
             Contains(R"("state":"hopeless")") && Contains("exited 7"));
}

TEST_CASE_METHOD(ServedApp, "an app is gone only when its pods are") {
  apps.reports.clear();
  CHECK_THAT(Get(root, "/v1/apps/shop/wait?for=gone&once=true").body, Contains("pending") && Contains("retail/db-0"));
  idle.pods.clear();
  CHECK_THAT(Get(root, "/v1/apps/shop/wait?for=gone").body, Contains("reached"));
}

TEST_CASE_METHOD(ServedApp, "a name may be a pod's, an app's or both") {
  CHECK_THAT(Get(root, "/v1/names/shop").body, Contains(R"("isPod":false,"appOfPod":"","isApp":true)"));
  CHECK_THAT(Get(root, "/v1/names/db-0").body, Contains(R"("isPod":true,"appOfPod":"shop","isApp":false)"));
  Add("default", "shop");
  CHECK_THAT(Get(root, "/v1/names/shop").body, Contains(R"("isPod":true,"appOfPod":"","isApp":true)"));
}

TEST_CASE_METHOD(ServedApp, "an app's pod has no suffix and no revisions, and can be stopped") {
  const json::value pod = Json("/v1/pods/db-0");
  CHECK(JsonView(pod)["app"].Text() == "shop");
  CHECK(JsonView(pod)["shortName"].Text() == "db-0");
  CHECK_THAT(Get(root, "/v1/pods/db-0/history").body, Contains("podloopctl history app/shop"));
  CHECK_THAT(Ask(root, {"POST", "/v1/pods/db-0/rollback"}).body, Contains("podloopctl rollback app/shop"));
  Ask(root, {"POST", "/v1/pods/db-0/stop"});
  CHECK(Names("/v1/pods", "status") == "Stopped");
  CHECK_THAT(endpoint->Explain(db->uid), Contains("podloopctl start db-0 -n retail"));
  CHECK(endpoint->Explain(PodUid("unknown")).empty());
  Ask(root, {"POST", "/v1/pods/db-0/start"});
  CHECK(idle.stopped.empty());
}

TEST_CASE_METHOD(ServedApp, "a replica of a stopped app is not started by itself") {
  Ask(root, {"POST", "/v1/pods/db-0/stop"});
  Ask(root, {"POST", "/v1/apps/shop/stop"});
  const std::string route = GENERATE("/v1/pods/db-0/start", "/v1/pods/db-0/restart");
  CHECK_THAT(Ask(root, {"POST", route}).body, Contains("podloopctl start app/shop"));
  CHECK(Names("/v1/pods", "status") == "Stopped");
}

TEST_CASE_METHOD(ServedApp, "pods are chosen by namespace, app and labels") {
  Add("default", "web");
  Add("other", "cache");
  CHECK(Names("/v1/pods?namespace=default", "shortName") == "web");
  CHECK(Names("/v1/pods?namespace=default&apps=true", "shortName") == "web db-0");
  CHECK(Names("/v1/pods?labelSelector=tier%3Ddata", "shortName") == "db-0");
  CHECK(Names("/v1/pods?labelSelector=!tier", "shortName") == "web cache");
  for (const char* target : {"/v1/pods?", "/v1/pods?watch=true&", "/v1/wait?for=ready&"})
    CHECK(Get(root, std::string(target) + "labelSelector=a%20b").status == 400);
  CHECK_THAT(Get(root, "/v1/wait?for=ready&once=true&labelSelector=none").body,
             Contains(R"("state":"absent")") && Contains("No pod has the labels none"));
}

TEST_CASE_METHOD(ServedApp, "a claim in use is not removed") {
  apps.claims = {{.claim = {"retail", "data"}, .app = "shop"}};
  apps.claim_users = {"pod retail/db-0"};
  CHECK(Names("/v1/volumes", "name") == "data");
  CHECK_THAT(Ask(root, {"DELETE", "/v1/volumes/retail/data"}).body, Contains("in use by pod retail/db-0"));
  CHECK(apps.claims.size() == 1);
  apps.claim_users.clear();
  CHECK(Ask(root, {"DELETE", "/v1/volumes/retail/data"}).status == 200);
  CHECK(apps.claims.empty());
}

TEST_CASE_METHOD(ServedApp, "events outlast the agent, and none is told twice") {
  recorder.Send(db.get(), {Event::Kind::kWarning, "OfPod", "one"});
  recorder.Send(db.get(), {Event::Kind::kCall, "OfCall", "two"});
  recorder.Send(nullptr, {.reason = "OfApp", .app = "shop"});
  recorder.Send(nullptr, {.reason = "OfNode"});
  CHECK(Names("/v1/events", "reason") == "OfPod OfCall OfApp OfNode");
  idle.pods.clear();
  Reopen();
  CHECK(Names("/v1/events?since=10m", "reason") == "OfPod OfApp OfNode");
  CHECK(Names("/v1/events?app=shop", "reason") == "OfPod OfApp");
  CHECK(Names("/v1/events?pod=db-0", "reason") == "OfPod");
  CHECK(Names("/v1/events?since=2200-01-01T00:00:00Z", "reason").empty());
  CHECK(Get(root, "/v1/events?since=noon").status == 400);
}

TEST_CASE("a selector has Kubernetes' syntax") {
  const StringMap labels{{"app", "web"}, {"example.com/ring", "3"}, {"blank", ""}, {"in", "notin"}};
  for (const char* text : {"", "app", "!db", "app=web", "app == web", "app!=db", "db!=x", "blank=", "app in (db, web)",
                           "app notin(db),!db", "db notin (x)", "blank in ()", "blank in (a,)", "in in (notin)",
                           "example.com/ring>2, example.com/ring < 4"}) {
    INFO(text);
    CHECK(LabelSelector::Parse(text)->Matches(labels));
  }
  for (const char* text : {"db", "!app", "app=db", "app!=web", "db=", "app in (db)", "app notin (db,web)", "app>1",
                           "example.com/ring>3", "app=web,db"}) {
    INFO(text);
    CHECK_FALSE(LabelSelector::Parse(text)->Matches(labels));
  }
  for (const char* text : {",", "app,", "=web", "app web", "!app=web", "app in db", "app in (db", "app=a b", "app=(a)",
                           "app>x", "-app", "app===web", "app in (a)(b)"}) {
    INFO(text);
    CHECK(LabelSelector::Parse(text).Is(Code::kInvalid));
  }
}

}  // namespace
}  // namespace podloop::debug
