// Jobs and hooks, from the folder to the containers.

#include "test/agent/apps/rig.h"

namespace podloop {

TEST_CASE_METHOD(AppsRig, "a hook that succeeds while its failure is being stored does not run again") {
  Release({{Web(1)}});
  Part hook = Work("pre-upgrade");
  hook.deadline_seconds = 10;
  adjust_behaviour = [](const AppProcess& process, FakeBehaviour& behaviour) {
    if (process.command == "work") behaviour.exit_after = 20s;
  };
  Steps();
  Release({{Web(2), hook}}, 5s);
  disk->full = true;
  loop.RunFor(1min);
  disk->full = false;
  loop.RunFor(1min);
  CHECK(Report().revisions.back().outcome == Outcome::kFailed);
  Release({{Web(3), hook}});
  CHECK(Steps() == "+job:1 +web:3 -web:1");
}

TEST_CASE_METHOD(AppsRig, "a hook that follows a release is reported with its failure, and with its next chance") {
  Part hook = Work("post-install,post-upgrade");
  hook.command = "crash";
  hook.backoff_limit = 0;
  hook.restarts = GENERATE(false, true);
  Release({{Web(1), hook}}, 1min);
  WorkloadReport job = Report().workloads.at(1);
  CHECK(job.follows_release);
  CHECK_THAT(job.jobs.at(0).cause, Contains("container app of pod job-") && EndsWith("exited with 1"));

  Write("shop", {{Web(2), hook}});
  REQUIRE(loop.RunUntil([&] { return Report().revisions.back().outcome == Outcome::kReady; }));
  job = Report().workloads.at(1);
  CHECK(job.follows_release);
  CHECK(std::ranges::count(job.jobs, JobReport::State::kFailed, &JobReport::state) == 0);

  loop.RunFor(1min);
  REQUIRE(loop.Await(live->apps.Rollback("shop")));
  loop.RunFor(1min);
  CHECK(!Report().workloads.at(1).follows_release);
}

TEST_CASE_METHOD(AppsRig, "a Job that has succeeded while the agent was away has met its deadline") {
  Part job = Work();
  job.deadline_seconds = 10;
  Release({{job}}, 500ms);
  REQUIRE(Running() == "job:1");
  Halt();
  loop.RunFor(1min);
  Restart();
  CHECK(Report().workloads.at(0).jobs.at(0).state == JobReport::State::kSucceeded);
}

TEST_CASE_METHOD(AppsRig, "a mended Job does not wait for one that backs off or has no room") {
  Part job = Work();
  job.command = "crash";
  job.restarts = true;
  job.backoff_limit = 100;
  job.pod_fields = GENERATE("", "initContainers: [{name: i, image: i, resources: {requests: {cpu: 9999}}}],");
  Release({{job}}, 1min);
  job = Work();
  job.mark = 2;
  Release({{job}});
  CHECK(Report().workloads.at(0).jobs.at(0).state == JobReport::State::kSucceeded);
}

TEST_CASE_METHOD(AppsRig, "a Job is not failed for its restarts in the middle of an attempt") {
  Part job = Work();
  job.restarts = true;
  job.backoff_limit = 0;
  adjust_behaviour = [](const AppProcess&, FakeBehaviour& behaviour) { behaviour.exit_after = 1min; };
  Release({{job}});
  CutPower(/*wipe=*/true);
  Restart(2min);
  CHECK_THAT(Steps(), !Contains("-job"));
}

}  // namespace podloop
