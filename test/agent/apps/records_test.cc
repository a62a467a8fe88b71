// The apps' checkpoints: those of this format, and damaged ones.

#include "agent/apps/plan/state_codec.h"
#include "test/agent/apps/rig.h"
#include "test/support/samples.h"

namespace podloop {
namespace {

Chart SampleChart() {
  Part report{.kind = WorkloadKind::kCronJob, .name = "report", .command = "work", .period_minutes = 30};
  return {{{.reads_config = true, .reads_secret = true, .replicas = 2}, Db(), Work(), report}};
}

const std::set<std::string> kSamplePods{
    "db-0 f1affc2810b5a1c088796b331b1c83bf", "job-46fm5 333a262d63418bf5c13343924aa2bde1",
    "web-57d6p8c57g-44knc 6109e0243a64ae0ee8af082866547b12", "web-57d6p8c57g-pqdp9 fb0ce258d93b84753c1960029df6f050"};

}  // namespace

TEST_CASE_METHOD(AppsRig, "stored apps give the same pods, and neither a failed release nor a Job runs again") {
  for (const char* folder : {"apps", "app-revisions"}) LoadSamples(*disk, folder);
  Chart chart = SampleChart();
  chart.config = "bad";
  Halt();
  Write("shop", chart);
  claims.claims["default/data-db-0"];
  Restart(5min);
  CHECK(Running() == "db:1 web:1:c:s web:1:c:s");
  CHECK_THAT(Steps(), !Contains("job") && !Contains("bad"));
  CHECK(Report().revisions.at(1).evidence.at(0).log == "last words\n");
  for (const auto& [id, process] : processes) CHECK(kSamplePods.contains(process.pod + " " + process.uid.value));
}

TEST_CASE("the stored sample of a Job in doubt opens whole") {
  const json::value sample = *ParseJson(*ReadFile("test/samples/app-state-in-doubt"));
  const apps::AppState state = apps::LoadState(JsonView(sample));
  REQUIRE(state.runs.size() == 1);
  CHECK(state.runs.front().in_doubt);
  CHECK((apps::StoreState(state) == sample));
}

TEST_CASE_METHOD(AppsRig, "the same folder and salt give the pods of the sample") {
  Release(SampleChart());
  std::set<std::string> pods;
  for (const auto& [id, process] : processes) pods.insert(process.pod + " " + process.uid.value);
  CHECK(pods == kSamplePods);
}

TEST_CASE_METHOD(AppsRig, "an app whose records are damaged adopts the pods that run") {
  Release(SampleChart());
  Steps();
  Tear(GENERATE("apps/", "app-revisions/"));
  Restart(2min);
  CHECK(Steps().empty());
  CHECK(Report().state == State::kReady);
  CHECK(Report().workloads.at(2).jobs.at(0).state == JobReport::State::kSucceeded);

  Delete("shop");
  loop.RunFor(1min);
  for (const auto& [path, bytes] : disk->files) CHECK_THAT(path, !StartsWith("app"));
}

TEST_CASE_METHOD(AppsRig, "after a lost record, a Recreate still does not run two versions") {
  Release({{{.recreate = true}}});
  Steps();
  Halt();
  Tear("apps/");
  Write("shop", {{{.mark = 2, .recreate = true}}});
  Restart(2min);
  CHECK(Steps() == "-web:1 +web:2");
}

TEST_CASE_METHOD(AppsRig, "after a lost record, old pods go with their own app's release, whatever others do") {
  Release({{Web(1)}});
  Release({.parts = {Web(9, "deaf")}, .ns = "blog"}, 2min, "blog");
  Steps();
  Halt();
  Tear("apps/shop");
  Write("shop", {{Web(2)}});
  Restart(2min);
  CHECK(Steps() == "+web:2 -web:1");
}

TEST_CASE_METHOD(AppsRig, "no claim is removed while a pod runs that no record explains") {
  Release({{Db()}});
  Halt();
  Tear("apps/");
  Write("shop", {{{.replicas = -1}}});
  Restart();
  REQUIRE(Running() == "db:1");
  CHECK(loop.Await(live->apps.RemoveClaim("default", "data-db-0")).Is(Code::kUnavailable));
}

TEST_CASE_METHOD(AppsRig, "a Job that has succeeded does not run again when the loop has forgotten its pod") {
  Release({{Work()}});
  CutPower(/*wipe=*/true);
  Tear("pods/");
  Restart(2min);
  CHECK(Steps() == "+job:1");
}

TEST_CASE_METHOD(AppsRig, "after a lost record, a Job whose pod has gone does not run again until it is changed") {
  Release({{Web(1), Work()}});
  CutPower(/*wipe=*/true);
  Tear("apps/");
  Tear("pods/");
  Steps();
  // An agent that dies before it has stored anything must not lift the doubt.
  Boot();
  loop.RunFor(1s);
  Restart(2min);
  CHECK(Steps() == "+web:1");
  CHECK(Report().state == State::kReady);
  CHECK_THAT(Report().workloads.at(1).jobs.at(0).cause, Contains("it may have run already"));
  Part changed = Work();
  changed.mark = 2;
  Release({{Web(1), changed}});
  CHECK(Steps() == "+job:2");
}

TEST_CASE_METHOD(AppsRig, "a power cut before an app's first step puts no Job in doubt") {
  Release({{Work()}}, 0s);
  const auto is_revision = [](const auto& file) { return file.first.starts_with("app-revisions/"); };
  REQUIRE(loop.RunUntil([&] { return std::ranges::any_of(disk->files, is_revision); }));
  CutPower();
  std::erase_if(disk->files, [](const auto& file) { return file.first.starts_with("apps/"); });
  Restart(2min);
  CHECK(Steps() == "+job:1");
}

TEST_CASE_METHOD(AppsRig, "the loss of a revision that only waits keeps the way back") {
  Release({{Web(1)}});
  missing_images = {"late:1"};
  Release({{{.command = "deaf", .mark = 2, .image = "late:1", .surge = 0, .unavailable = 1}}});
  Tear("app-revisions/shop_2");
  runtime.AddImage("late:1");
  Restart(3min);
  CHECK(Running() == "web:1");
}

}  // namespace podloop
