#include <fmt/core.h>

#include "agent/ctl/arguments.h"
#include "agent/ctl/validate/app_input.h"
#include "agent/ctl/views/app_views.h"
#include "base/text.h"
#include "test/support/catch.h"
#include "test/support/temp_folder.h"

namespace podloop::ctl {
namespace {

struct Chart {
  std::string image = "web:1";
  std::string token = "old-hunter2";  // In the Secret, in a variable and in a ConfigMap that feeds one.
  std::string page = "one";
  std::string job_image = "migrate:1";
  int replicas = 1;

  AppPtr Render() const {
    const std::string text = fmt::format(R"(
{{apiVersion: v1, kind: Secret, metadata: {{name: keys}}, stringData: {{token: {1}}}}}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}, data: {{TOKEN: {1}}}}}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: pages}}, data: {{index: "top\n{2}\n"}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  replicas: {4}
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      volumes: [{{name: pages, configMap: {{name: pages}}}}]
      containers:
      - name: app
        image: '{0}'
        env: [{{name: TOKEN, value: {1}}}, {{name: ONLY_{5}, value: {1}}}]
        envFrom: [{{configMapRef: {{name: settings}}}}]
        volumeMounts: [{{name: pages, mountPath: /www}}]
---
apiVersion: batch/v1
kind: Job
metadata: {{name: migrate}}
spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: app, image: '{3}'}}]}}}}}}
)",
                                         image, token, page, job_image, replicas, token.substr(0, 3));
    const AppReading reading = CheckApp("shop", {{"chart.yaml", "---" + text}});
    INFO((reading.problems.empty() ? "" : Describe(reading.problems.front())));
    REQUIRE(reading.app);
    return reading.app;
  }
};

std::string DiffFromFirst(const Chart& chart) {
  const AppPtr before = Chart().Render();
  const AppPtr after = chart.Render();
  return ShowChanges({}, json::value(EncodeChanges(CompareObjects(before.get(), *after)))) +
         Join(EffectsOf(before.get(), *after), "\n");
}

TEST_CASE("a diff names each field, and what a release would do") {
  CHECK(DiffFromFirst({}).empty());
  CHECK_THAT(DiffFromFirst({.image = "web:2"}),
             Contains(R"(~ spec.template.spec.containers[app].image: "web:1" -> "web:2")") &&
                 Contains("/web would roll.") && !Contains("Job"));
  CHECK_THAT(DiffFromFirst({.page = "two"}),
             Contains("-   one\n") && Contains("+   two\n") && Contains("would roll, for ConfigMap"));
  CHECK_THAT(DiffFromFirst({.replicas = 3}), Contains("would go from 1 to 3 pods") && !Contains("roll"));
  CHECK_THAT(DiffFromFirst({.job_image = "migrate:2"}), Contains("/migrate would run.") && !Contains("roll"));
}

TEST_CASE("a diff shows no Secret and no env value") {
  const std::string diff = DiffFromFirst({.token = "new-hunter2"});
  CHECK_THAT(diff, Contains("env[TOKEN].value: differs (not shown)") && Contains("data.TOKEN: differs (not shown)") &&
                       Contains("+ spec.template.spec.containers[app].env[ONLY_new].value") && Contains("~ Secret "));
  CHECK_THAT(diff, !Contains("hunter2") && !Contains(EncodeBase64("new-hunter2")));
}

TEST_CASE("an app's sources keep the user's paths for messages, and get names that the agent reads") {
  const TempFolder folder;
  folder.Write("tree/deep/a.yaml", "a");
  const Result<AppInput> input =
      ReadAppInput({folder / "tree", folder.Write("a.yaml", "b"), folder.Write(".out", "c")});
  REQUIRE(input);
  CHECK(input->stored_paths == std::vector<std::string>{"1/deep/a.yaml", "2/a.yaml", "3/app.yaml"});
  CHECK(input->files.front().path == folder / "tree/deep/a.yaml");
  CHECK(ReadAppInput({folder / "tree"})->stored_paths == std::vector<std::string>{"deep/a.yaml"});
}

TEST_CASE("a source with nothing in it is refused") {
  const TempFolder folder;
  folder.Write("bare/README.md", "Hello.");
  for (const std::string& source : {folder.Write("empty.yaml", "\n"), folder / "bare", folder / "absent"})
    CHECK_THAT(ReadAppInput({folder.Write("full.yaml", "a"), source}).error().message, Contains(source));
  for (const char* text : {"# nothing\n---\n", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}"}) {
    const AppReading reading = CheckApp("shop", {{"a.yaml", text}});
    CHECK_FALSE(reading.app);
    CHECK(reading.problems.front().severity == Severity::kError);
  }
}

TEST_CASE("a name may say what it is the name of") {
  using enum TypedName::Of;
  const Grammar why{
      .name = "why", .takes = Takes::kOnePod, .for_app = +[](Client&, const Options&) { return Result<int>(0); }};
  struct Row {
    std::vector<std::string> words;
    TypedName::Of of;
    std::string meant;
    std::string as_pod;
  };
  const std::vector<Row> rows{{{"web"}, kAnything, " n/web", "n/web"},
                              {{"app"}, kAnything, " n/app", "n/app"},
                              {{"job"}, kAnything, " n/job", "n/job"},
                              {{"pod/web"}, kPod, " n/web", "n/web"},
                              {{"pod", "web"}, kPod, " n/web", "n/web"},
                              {{"shop/web"}, kPod, " shop/web", "shop/web"},
                              {{"pod", "app/web"}, kPod, " app/web", "app/web"},
                              {{"app/web"}, kApp, " n/web", "app/web"},
                              {{"app", "web"}, kApp, " n/web", "app/web"},
                              {{"deploy/web"}, kWorkload, "Deployment n/web", "deploy/web"},
                              {{"jobs.batch/web"}, kWorkload, "Job n/web", "jobs.batch/web"},
                              {{"CronJob", "shop/web"}, kWorkload, "CronJob shop/web", "CronJob/shop/web"}};
  for (const Row& row : rows) {
    INFO(Join(row.words, " "));
    Options options{.words = row.words};
    CHECK(Settle(why, {}, options).empty());
    const TypedName name = ParseName(options.pod, "n");
    CHECK(name.of == row.of);
    CHECK(name.kind + " " + name.ns + "/" + name.name == row.meant);
    CHECK(name.as_pod.ns + "/" + name.as_pod.name == row.as_pod);
  }
}

TEST_CASE("a workload is found only if its name fits no other, and its ready pod is chosen") {
  const json::value apps = *ParseJson(R"({"items": [{"name": "shop", "workloads": [
      {"kind": "Deployment", "namespace": "a", "name": "web", "pods": ["web-1", "web-2"]},
      {"kind": "Job", "namespace": "b", "name": "web"}]}]})");
  CHECK_THAT(FindNamedWorkload(apps, ParseName("web", "")).error().message, Contains("deployment/a/web, job/b/web"));
  CHECK(FindNamedWorkload(apps, ParseName("web", "b"))->value().Title() == "Job b/web");
  CHECK_FALSE(FindNamedWorkload(apps, ParseName("sts/web", ""))->has_value());
  const json::value pods = *ParseJson(R"({"items": [
      {"namespace": "a", "name": "web-1", "ready": true, "phase": "Running", "createdAt": "1"},
      {"namespace": "a", "name": "web-2", "phase": "Running", "createdAt": "2"},
      {"namespace": "a", "name": "other", "ready": true, "phase": "Running", "createdAt": "3"}]})");
  CHECK(BestPodOf(FindNamedWorkload(apps, ParseName("deploy/web", ""))->value(), pods) == "web-1");
}

TEST_CASE("a pod that is being removed is left out of many logs, unless all are") {
  const json::value old = json::object{{"shortName", "old"}, {"status", "Terminating"}};
  const json::value fresh = json::object{{"shortName", "new"}, {"status", "Running"}};
  const std::vector<PodAddress> pods = StayingPods({JsonView(old), JsonView(fresh)});
  REQUIRE(pods.size() == 1);
  CHECK(pods[0].name == "new");
  CHECK(StayingPods({JsonView(old)}).size() == 1);
}

TEST_CASE("wrong usage says what is missing") {
  const auto fault = [](const Grammar& verb, Options options) { return Settle(verb, {}, options); };
  CHECK_THAT(fault({"apply", Takes::kOneApp}, {.files = {"-"}}), Contains("the name of an app"));
  CHECK_THAT(fault({"apply", Takes::kOneApp}, {.words = {"shop"}}), Contains("needs -f"));
  CHECK_THAT(fault({"why", Takes::kOnePod}, {.words = {"pod/"}}), Contains("needs the name"));
  CHECK_THAT(fault({"delete", Takes::kOneApp}, {.words = {"pvc", "data"}}), Contains("volumes delete"));
  CHECK_THAT(fault({"delete", Takes::kOneApp}, {.words = {"pod", "web"}}), Contains("takes an app"));
  CHECK_THAT(fault({"wait", Takes::kOnePod}, {.words = {"web"}, .selector = "a"}), Contains("not both"));
  CHECK(fault({"wait", Takes::kOnePod}, {.words = {"pod"}, .selector = "a"}).empty());
}

TEST_CASE("the end of a release says how Services are reached, and which Jobs go on") {
  const json::value app = *ParseJson(R"({"name": "shop",
      "services": [{"namespace": "shop", "name": "web", "address": "10.96.0.2",
                    "ports": [{"port": 80, "protocol": "TCP", "nodeAddresses": ["192.0.2.1:30080"]}]}],
      "workloads": [{"kind": "Job", "namespace": "shop", "name": "seed", "standing": "running", "jobs": [{"state": "running"}]},
                    {"kind": "Job", "namespace": "shop", "name": "done", "jobs": [{"state": "succeeded"}]}]})");
  CHECK_THAT(ShowReleased({}, app),
             Contains("web.shop:80 from pods; 10.96.0.2:80 from this machine; 192.0.2.1:30080 from outside") &&
                 Contains("Job shop/seed is still running") && !Contains("shop/done"));
}

}  // namespace
}  // namespace podloop::ctl
