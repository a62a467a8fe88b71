// Releases, from the folder to the containers.

#include "test/agent/apps/rig.h"

namespace podloop {

TEST_CASE_METHOD(AppsRig, "nothing changes until every image and host path is there") {
  Release({{Web(1), Db()}});
  Steps();
  Part db = Db();
  const bool image = GENERATE(true, false);
  missing_images = {"late:1"};
  (image ? db.image : db.pod_fields) = image ? "late:1" : "hostname: blocked,";
  if (!image) db.kind = WorkloadKind::kDeployment;
  Release({{Web(2), db}}, 20min);
  CHECK(Steps().empty());
  CHECK(Report().state == State::kWaiting);
  CHECK_THAT(Report().detail, Contains(image ? "image late:1" : "no such path"));
  CHECK(!Report().refused);
  if (!image) return;
  runtime.AddImage("late:1");
  loop.RunFor(1min);
  CHECK(Running() == "db:1 web:2");
  CHECK(Report().state == State::kReady);
}

TEST_CASE_METHOD(AppsRig, "what waiting will not mend is refused") {
  const auto [fields, cause] = GENERATE(table<std::string, std::string>({
      {"nodeSelector: {disk: fast},", "affinity"},
      {"initContainers: [{name: i, image: i, volumeMounts: [{name: v, mountPath: /v}]}], "
       "volumes: [{name: v, persistentVolumeClaim: {claimName: absent}}],",
       "there is no PersistentVolumeClaim default/absent"},
  }));
  Release({{{.pod_fields = fields}}});
  CHECK(Report().refused);
  CHECK_THAT(Report().detail, Contains(cause));
  CHECK(Steps().empty());
}

TEST_CASE_METHOD(AppsRig, "replicas that would not fit in the old ones' place are refused, and nothing stops") {
  // The node has 4 CPUs.
  const auto [cpu, replicas, fits] =
      GENERATE(table<int, int, bool>({{4, 1, true}, {2, 2, true}, {5, 1, false}, {3, 2, false}}));
  const auto web = [](int mark, int cpus, int count) {
    return Part{.mark = mark,
                .pod_fields = fmt::format("resources: {{requests: {{cpu: {}}}}},", cpus),
                .replicas = count,
                .recreate = true};
  };
  Release({{web(1, 1, 3)}});
  REQUIRE(Report().state == State::kReady);
  Steps();
  Release({{web(2, cpu, replicas)}}, 2min);
  CHECK(Report().state == (fits ? State::kReady : State::kWaiting));
  CHECK(Report().running == (fits ? 2 : 1));
  CHECK(Report().refused == !fits);
  if (fits) return;
  CHECK_THAT(Report().detail, Contains("Deployment default/web") && Contains("enough resource: cpu"));
  CHECK(Steps().empty());
}

TEST_CASE_METHOD(AppsRig, "an app that has never been Ready is not refused for lack of room") {
  const auto big = [](int mark) { return Part{.mark = mark, .pod_fields = "resources: {requests: {cpu: 5}},"}; };
  Release({{big(1)}});
  Release({{big(2)}});
  CHECK(Report().running == 2);
}

TEST_CASE_METHOD(AppsRig, "a lack of room is laid on the workload that changes") {
  Part db = Db();
  db.pod_fields = "resources: {requests: {cpu: 3}},";
  Release({{Web(1), db}});
  Release({{Web(2), db}});
  CHECK(Report().running == 2);
  Part api{.name = "api", .pod_fields = "resources: {requests: {cpu: 2}},"};
  Release({{api, Web(2), db}});
  CHECK(Report().refused);
  CHECK_THAT(Report().detail, Contains("Deployment default/api"));
}

TEST_CASE_METHOD(AppsRig, "an app gets another's names only once that one has let go of them") {
  Release({{Web(1)}});
  Release({{Web(2)}}, 1min, "blog");
  CHECK(Report("blog").refused);
  CHECK_THAT(Report("blog").detail, Contains("belongs to app shop"));
  Steps();
  Delete("shop");
  loop.RunFor(1min);
  CHECK(Steps() == "-web:1 +web:2");
  CHECK(Report("blog").state == State::kReady);
}

TEST_CASE_METHOD(AppsRig, "an edit is reported before it is on disk") {
  Release({{Web(1)}});
  Write("shop", {{Web(2)}});
  CHECK(Report().state == State::kChecking);
  CHECK(Report().wanted == 2);
  CHECK(Report().revisions.back().outcome == Outcome::kOpen);
}

TEST_CASE_METHOD(AppsRig, "a bad release goes back with its evidence, and a power cut does not bring it again") {
  const Part web{.reads_config = true};
  Release({{web}, "good"});
  Release({{web}, "bad"}, 30s);
  CutPower();
  Restart(3min);
  CHECK(Running() == "web:1:good");
  const AppRevision failed = Report().revisions.at(1);
  CHECK(failed.outcome == Outcome::kFailed);
  CHECK_THAT(failed.cause, Contains("Deployment default/web was not Ready within 1m"));
  REQUIRE(failed.evidence.size() == 1);
  CHECK(failed.evidence[0].exit_code == 1);
  CHECK(failed.evidence[0].log == "last words\n");
  Steps();
  CutPower();
  Restart(3min);
  CHECK(Steps() == "+web:1:good");

  MetricsWriter writer;
  live->apps.WriteMetrics(writer);
  CHECK_THAT(writer.Take(), Contains("podloop_app_revision{app=\"shop\"} 1\n") &&
                                Contains("podloop_app_release_failed{app=\"shop\"} 1\n") &&
                                Contains("podloop_app_ready{app=\"shop\"} 1\n"));
}

TEST_CASE_METHOD(AppsRig, "going back runs the image that ran, though its tag has moved") {
  Release({{{.recreate = true}}});
  const std::string ran = Alive().at(0)->image_id;
  runtime.AddImage("app:1");
  const bool by_operator = GENERATE(false, true);
  Release({{{.command = by_operator ? "serve" : "deaf", .mark = 2, .recreate = true}}});
  REQUIRE(Alive().at(0)->image_id != ran);
  CHECK_THAT(live->apps.ImagesToSpare(), VectorContains(ran));
  if (by_operator) CHECK(*loop.Await(live->apps.Rollback("shop")) == 3);
  loop.RunFor(2min);
  CHECK(Running() == "web:1");
  CHECK(Alive().at(0)->image_id == ran);
}

TEST_CASE_METHOD(AppsRig, "a rollback holds until the folder changes or is applied again") {
  Release({{Web(1)}});
  CHECK(loop.Await(live->apps.Rollback("shop")).Is(Code::kInvalid));
  Release({{Web(2)}});
  REQUIRE(loop.Await(live->apps.Rollback("shop")));
  Restart(1min);
  CHECK(Running() == "web:1");
  CHECK(*loop.Await(live->apps.Release("shop")) == 4);
  loop.RunFor(1min);
  CHECK(Running() == "web:2");
}

TEST_CASE_METHOD(AppsRig, "a stopped app stays so across a power cut, and takes its release when it is started") {
  Release({{Web(1)}});
  REQUIRE(loop.Await(live->apps.SetStopped("shop", true)));
  CutPower();
  Restart();
  Release({{Web(2)}});
  CHECK(Running().empty());
  REQUIRE(loop.Await(live->apps.SetStopped("shop", false)));
  loop.RunFor(1min);
  CHECK(Running() == "web:2");
}

TEST_CASE_METHOD(AppsRig, "a stopped app keeps its pods' volumes, whatever happens until it is started") {
  Release({{Web(1), Db()}});
  Steps();
  host.on_delete = [](const PodUid& uid, bool) { FAIL_CHECK("the volumes of " << uid.value << " are deleted"); };
  const std::string event = GENERATE("nothing", "agent restart", "power cut", "torn records of pods", "full disk");
  INFO(event);
  REQUIRE(loop.Await(live->apps.SetStopped("shop", true)));
  if (event == "power cut") CutPower();
  if (event == "torn records of pods") {
    loop.RunFor(1min);
    Halt();
    Tear("pods/");
  }
  disk->full = event == "full disk";
  event == "nothing" ? loop.RunFor(1min) : Restart(1min);
  CHECK(Running().empty());
  CHECK_THAT(Steps(), !Contains("+"));
  disk->full = false;
  loop.RunFor(1min);

  REQUIRE(loop.Await(live->apps.SetStopped("shop", false)));
  if (GENERATE(false, true)) Restart(0s);
  loop.RunFor(1min);
  CHECK(Running() == "db:1 web:1");
  CHECK(Report().state == State::kReady);
}

TEST_CASE_METHOD(AppsRig, "replicas stay stopped when their app's record is lost, until the app is started") {
  Part db = Db();
  db.replicas = 3;
  Release({{Web(1), db}});
  REQUIRE(loop.Await(live->apps.SetStopped("shop", true)));
  loop.RunFor(1min);
  Halt();
  Tear("apps/");
  Restart(GENERATE(0s, 3600s));
  CHECK(Running().empty());
  REQUIRE(loop.Await(live->apps.SetStopped("shop", false)));
  loop.RunFor(1min);
  CHECK(Running() == "db:1 db:1 db:1 web:1");
  CHECK(Report().state == State::kReady);
}

TEST_CASE_METHOD(AppsRig, "an app that returns while it is deleted begins afresh, with its claims") {
  const Chart chart{{Db(), Work()}};
  Release(chart);
  CHECK(live->apps.UsersOfClaim("default", "data-db-0") == std::vector<std::string>{"pod db-0", "app shop"});
  CHECK(loop.Await(live->apps.RemoveClaim("default", "data-db-0")).Is(Code::kInvalid));
  Steps();
  Delete("shop");
  Release(chart);
  CHECK_THAT(Steps(), StartsWith("-db:1 +") && Contains("+db:1") && Contains("+job:1"));
  CHECK(Report().revisions.size() == 1);

  Delete("shop");
  loop.RunFor(1min);
  CHECK(live->apps.Names().empty());
  CHECK(loop.Await(live->apps.Claims())->size() == 1);
  CHECK(loop.Await(live->apps.RemoveClaim("default", "data-db-0")));
  CHECK(claims.claims.empty());
}

TEST_CASE_METHOD(AppsRig, "a release on top of a crashing one keeps the pods that serve") {
  const auto web = [](int mark, const char* command) {
    return Part{.command = command, .mark = mark, .probed = false, .replicas = 2, .surge = 1};
  };
  Release({{web(1, "serve")}});
  Release({{web(2, "crash")}}, 500ms);
  Release({{web(3, "crash")}}, 30s);
  CHECK_THAT(Steps(), !Contains("-web:1"));
}

TEST_CASE_METHOD(AppsRig, "the time that the disk is full does not count against a release") {
  Release({{{.replicas = 2}}});
  Write("shop", {{{.mark = 2, .replicas = 2}}});
  REQUIRE(loop.RunUntil([&] { return Report().state == State::kRolling; }));
  disk->full = true;
  loop.RunFor(10min);
  CHECK_THAT(Report().detail, Contains("cannot be stored"));
  disk->full = false;
  loop.RunFor(2min);
  CHECK(Running() == "web:2 web:2");
}

TEST_CASE_METHOD(AppsRig, "a claim stays in use while the revision that drops it is not on disk") {
  Part hook = Work("pre-install");
  hook.command = "serve";
  Release({{Db(), hook}});
  REQUIRE(Report().state == State::kHooks);
  disk->full = true;
  Release({{Web(1)}});
  CHECK(loop.Await(live->apps.RemoveClaim("default", "data-db-0")).Is(Code::kInvalid));
}

TEST_CASE_METHOD(AppsRig, "a release is Ready only once the kernel sends nothing to the old pod") {
  Release({{Web(1)}});
  const std::string old_address = runtime.sandboxes().at(Alive().at(0)->sandbox).ip;
  Write("shop", {{Web(2)}});
  REQUIRE(loop.RunUntil([&] { return Report().state == State::kReady; }));
  CHECK(kernel.Backends().size() == 1);
  CHECK(!kernel.Backends().contains(old_address));
}

TEST_CASE_METHOD(AppsRig, "an old pod gets no traffic for a new targetPort, even as it leaves") {
  Release({{Web(1)}});
  const std::string old_address = runtime.sandboxes().at(Alive().at(0)->sandbox).ip;
  Write("shop", {{{.mark = 2, .target_port = 81}}});
  std::set<std::string> endpoints;
  loop.RunUntil(
      [&] {
        for (const ServiceReport& service : Report().services) {
          endpoints.insert(service.ports.at(0).endpoints.begin(), service.ports.at(0).endpoints.end());
        }
        return false;
      },
      30s);
  CHECK(endpoints.size() == 2);
  CHECK(endpoints.contains(old_address + ":80"));
}

TEST_CASE_METHOD(AppsRig, "a release whose rules cannot be set keeps the old pods, and goes back at its deadline") {
  Release({{{.replicas = 2}}});
  const std::set<std::string> backends = kernel.Backends();
  Steps();
  kernel.nft_fails = true;
  Release({{{.mark = 2, .replicas = 2, .target_port = 81}}}, 2min);
  CHECK(Report().revisions.at(1).outcome == Outcome::kFailed);
  CHECK_THAT(Report().revisions.at(1).cause, Contains("did not work within 1m") && EndsWith("no such kernel module"));
  CHECK(Report().state == State::kDegraded);
  CHECK(Steps() == "+web:2 -web:2");
  kernel.nft_fails = false;
  loop.RunFor(1min);
  CHECK(Report().state == State::kReady);
  CHECK(kernel.Backends() == backends);
}

}  // namespace podloop
