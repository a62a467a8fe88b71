#include "api/apps/app_pod.h"
#include "api/schema/pod_codec.h"
#include "base/files.h"
#include "test/api/apps/app_texts.h"

namespace podloop {
namespace {

// The sample app, with each `from` replaced.
AppPtr Shop(std::string_view from = "", std::string_view to = "") {
  std::string text = *ReadFile("test/api/apps/shop.yaml");
  REQUIRE(text.find(from) != std::string::npos);
  for (size_t at = 0; !from.empty() && (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return ValidApp(text);
}

const Workload& Named(const AppPtr& app, std::string_view name) {
  const auto found = std::ranges::find(app->workloads, name, &Workload::name);
  REQUIRE(found != app->workloads.end());
  return *found;
}

PodPtr PodOf(const Workload& workload, std::string name, std::string job = "") {
  return MakeAppPod(workload, {PodUid("uid"), std::move(name), "v1", 2, std::move(job), WallTime(1'000'000'500ms)},
                    "node");
}

TEST_CASE("an app's hashes and pods never change, read from its files or from an earlier release's store") {
  const Result<AppPtr> stored = LoadApp("shop", *ReadFile("test/samples/app-objects"));
  REQUIRE(stored);
  for (const AppPtr& app : {Shop(), *stored}) {
    std::string seen = app->hash + "\n";
    for (const Workload& workload : app->workloads) {
      seen += fmt::format("{} {} {:016x}\n", workload.Title(), workload.hash,
                          Fingerprint(EncodePod(*PodOf(workload, "p"))));
    }
    CHECK(seen ==
          "572f464d3ebe33596419142de8293d5b\n"
          "CronJob shop/nightly b116c2592cfdeaf01e4a1e0cc5401371 8bd1c0036551c053\n"
          "DaemonSet shop/logs 1a84851e7634c4b906a438d6c3c2ff58 2d2118c1a1028c3b\n"
          "Deployment shop/web 0410c54850fc7f3731de90e0442bfd05 6f2f97ab70e33bf7\n"
          "Job shop/migrate d0189790b6eaf45cc9d0b44df70e2507 9ae6be459b9b6568\n"
          "Pod shop/once 2fae378fcb486b6347bfc386fc6a16f9 18dac256a28ea956\n"
          "StatefulSet shop/db b27ae6d5c9169fb193e93d302d3ac0e5 fa918cb5aa1cc96d\n");
  }
}

TEST_CASE("a stored app comes back the same, and a damaged one is refused") {
  const AppPtr app = Shop();
  const Result<AppPtr> loaded = LoadApp("shop", app->objects);
  REQUIRE(loaded);
  CHECK((*loaded)->hash == app->hash);
  CHECK((*loaded)->objects == app->objects);
  CHECK((*loaded)->claims == app->claims);
  CHECK(*(*loaded)->services.at(0) == *app->services.at(0));
  CHECK(*(*loaded)->data.at(1) == *app->data.at(1));
  for (const char* text : {"", "{}", "[1]", "[{}]"}) CHECK(LoadApp("shop", text).Is(Code::kInvalid));
}

TEST_CASE("an edit changes the hashes of what it has an effect on") {
  struct Row {
    const char* from;
    const char* to;
    std::string changed;
  };
  const Row rows[] = {
      {"# An app", "# The app", ""},
      {"stringData: {.dockerconfigjson: \"{}\"}", "data: {.dockerconfigjson: e30=}", ""},
      {"replicas: 3", "replicas: 3\n  progressDeadlineSeconds: 600", ""},
      {"name: conf, namespace: shop", "name: conf, namespace: shop, labels: {a: b}, uid: c", ""},
      {"# An app", "{apiVersion: networking.k8s.io/v1, kind: Ingress}\n#", ""},
      {"\"{}\"", "\"{ }\"", "app"},
      {"replicas: 3", "replicas: 4", "app"},
      {"shop-1.0.0", "shop-1.0.1", "app"},
      {"ttlSecondsAfterFinished: 60", "suspend: true", "app"},
      {"30 2 * * *", "30 3 * * *", "app"},
      {"storage: 2Gi", "storage: 3Gi", "app"},
      {"imagePullSecrets: [{name: registry}]", "", "app web"},
      {"value: 1000", "value: 1", "app web"},
      {"ttyUSB0", "ttyUSB1", "app web"},
      {"serviceName: dbs", "serviceName: db", "app db"},
      {"completions: 3", "completions: 4", "app migrate"},
      {"migrate:1", "migrate:2", "app migrate"},
      {"once:1", "once:2", "app once"},
  };
  const AppPtr before = Shop();
  for (const Row& row : rows) {
    INFO(row.from);
    const AppPtr after = Shop(row.from, row.to);
    std::string changed = after->hash == before->hash ? "" : "app";
    for (const Workload& one : after->workloads)
      changed += one.hash == Named(before, one.name).hash ? "" : " " + one.name;
    CHECK(changed == row.changed);
  }
  CHECK(ValidApp(ServiceText() + JobText())->hash == ValidApp(JobText() + ServiceText())->hash);
}

TEST_CASE("a strategy becomes numbers of pods") {
  struct Row {
    std::string text;
    int surge;
    int unavailable;
    bool recreate = false;
    int partition = 0;
  };
  const auto rolling = [](int replicas, std::string_view limits) {
    return WorkloadText("Deployment",
                        fmt::format("replicas: {}, strategy: {{rollingUpdate: {{{}}}}}", replicas, limits));
  };
  const std::string claim = "volumes: [{name: v, persistentVolumeClaim: {claimName: a}}]";
  const Row rows[] = {
      {rolling(1, ""), 1, 0},
      {rolling(10, ""), 3, 2},
      {rolling(0, ""), 0, 1},
      {rolling(3, "maxSurge: 0, maxUnavailable: 10%"), 0, 1},
      {rolling(3, "maxSurge: 2147483647, maxUnavailable: 9"), kMaxAppReplicas, 3},
      {WorkloadText("Deployment", "strategy: {type: Recreate}"), 0, 1, true},
      {WorkloadText("Deployment", "", "hostNetwork: true", "ports: [{containerPort: 80}]"), 0, 1, true},
      {WorkloadText("Deployment", "", claim) + ClaimText("", "ReadWriteOncePod"), 0, 1, true},
      {WorkloadText("Deployment", "", claim) + ClaimText(), 1, 0},
      {WorkloadText("DaemonSet"), 0, 1, true},
      {WorkloadText("DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}"), 1, 0},
      {WorkloadText("StatefulSet", "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}"), 0, 1, false, 2},
      {WorkloadText("StatefulSet", "replicas: 3, updateStrategy: {type: OnDelete}"), 0, 1, false, 3},
      {ObjectText("v1", "Pod", "spec: {containers: [{name: c, image: c}]}"), 0, 1, true},
  };
  for (const Row& row : rows) {
    INFO(row.text);
    const Replication got = ValidApp(row.text)->workloads.at(0).replication;
    CHECK(std::tie(got.max_surge, got.max_unavailable, got.recreate, got.partition) ==
          std::tie(row.surge, row.unavailable, row.recreate, row.partition));
  }
}

TEST_CASE("revert-after is the deadline of a kind that has no field for one") {
  const auto deadline = [](const char* kind, const char* spec, const char* metadata) {
    return ValidApp(WorkloadText(kind, spec, "", "", metadata))->workloads.at(0).replication.progress_deadline;
  };
  constexpr const char* kAnnotated = "name: a, annotations: {podloop.io/revert-after: 1m}";
  CHECK(deadline("StatefulSet", "", kAnnotated) == 1min);
  CHECK(deadline("DaemonSet", "minReadySeconds: 900", "name: a") == 1500s);
  CHECK(deadline("Deployment", "progressDeadlineSeconds: 20", kAnnotated) == 20s);
}

TEST_CASE("Jobs, schedules, Services and claims get their rules and defaults") {
  const AppPtr app = Shop();
  const Workload& migrate = Named(app, "migrate");
  CHECK((migrate.hook.pre_install && migrate.hook.pre_upgrade && !migrate.hook.post_install));
  CHECK(migrate.hook.weight == -5);
  const JobRules& job = migrate.job.value();
  CHECK((job.parallelism == 1 && job.completions == 3 && job.indexed && job.backoff_limit == 6));
  CHECK(job.keep_after_end == 60s);
  REQUIRE(job.failure_rules.size() == 2);
  CHECK((job.failure_rules[0].action == JobRules::FailureRule::Action::kFailJob && !job.failure_rules[0].among));
  CHECK(job.failure_rules[0].exit_codes == std::vector{1, 2});
  CHECK((job.failure_rules[1].action == JobRules::FailureRule::Action::kIgnore && job.failure_rules[1].on_disruption));
  CHECK_FALSE(ValidApp(JobText("parallelism: 2"))->workloads.at(0).job->completions);
  CHECK(Named(app, "once").job.value().backoff_limit == 0);
  const CronRules& cron = Named(app, "nightly").cron.value();
  CHECK(cron.schedule.text() == "30 2 * * * (Europe/Berlin)");
  CHECK((cron.concurrency == CronRules::Concurrency::kForbid && cron.keep_succeeded == 3 && cron.keep_failed == 1));

  const Service web{.ns = "shop",
                    .name = "web",
                    .type = Service::Type::kLoadBalancer,
                    .selector = {{"app", "web"}},
                    .ports = {{"http", Protocol::kTcp, 80, "http", 30080}, {"dns", Protocol::kUdp, 53, 53}},
                    .source_ranges = {"10.0.0.0/8"},
                    .client_affinity = 3h};
  CHECK(*app->services.at(0) == web);
  CHECK(app->claims == std::vector<ClaimSpec>{{"shop", "uploads", 1 << 30}});
}

TEST_CASE("an app's pods have what their controller and admission give them") {
  const AppPtr app = Shop();
  const PodPtr web = PodOf(Named(app, "web"), "web-v1-x");
  CHECK(web->labels == StringMap{{"app", "web"}, {"pod-template-hash", "v1"}});
  CHECK((web->IsFromApp() && web->origin == "shop" && web->manifest_name == "web-v1-x" && web->unsupported.empty()));
  CHECK(WorkloadOf(*web) == "Deployment/web");
  CHECK(web->spec.node_name == "node");
  CHECK(web->spec.priority == 1000);
  CHECK(web->spec.image_pull_secrets == std::vector<std::string>{"registry"});
  CHECK(web->options.devices == std::vector<std::string>{"/dev/ttyUSB0"});
  CHECK(std::holds_alternative<EmptyDirVolume>(web->spec.volumes.at(1).source));

  const PodPtr db = PodOf(Named(app, "db"), "db-2");
  CHECK((db->spec.hostname == "db-2" && db->spec.subdomain == "dbs"));
  CHECK(db->labels.at("apps.kubernetes.io/pod-index") == "2");
  REQUIRE(db->spec.volumes.size() == 1);
  CHECK(std::get<ClaimVolume>(db->spec.volumes[0].source).claim_name == "data-db-2");

  const PodPtr migrate = PodOf(Named(app, "migrate"), "migrate-2-x", "migrate");
  CHECK(migrate->spec.hostname == "migrate-2");
  CHECK(migrate->spec.containers[0].env.at(0).name == "JOB_COMPLETION_INDEX");
  CHECK(migrate->labels.at("batch.kubernetes.io/job-completion-index") == "2");
  const PodPtr nightly = PodOf(Named(app, "nightly"), "nightly-7-x", "nightly-7");
  CHECK(nightly->labels.at("job-name") == "nightly-7");
  CHECK_THAT(nightly->metadata_json, Contains(R"("kind":"Job","name":"nightly-7")"));

  for (const PodPtr& pod : {web, db, migrate, nightly}) {
    const Result<PodPtr> loaded = LoadPod(StorePod(*pod));
    REQUIRE(loaded);
    CHECK(EncodePod(**loaded) == EncodePod(*pod));
    CHECK(((*loaded)->IsFromApp() && (*loaded)->origin == "shop" && (*loaded)->unsupported.empty()));
    CHECK((*loaded)->created_at == pod->created_at);
  }
}

}  // namespace
}  // namespace podloop
