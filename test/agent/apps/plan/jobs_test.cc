#include "test/agent/apps/plan/world.h"

namespace podloop::apps {
namespace {

TEST_CASE("a Job starts pods until it has succeeded or may try no more") {
  using enum JobRun::State;
  struct Row {
    const char* why;
    std::string job;
    const char* want;
    JobRun::State state;
  };
  const Row row = GENERATE(values<Row>({
      {"once", Job("a"), "+a", kSucceeded},
      {"retries", Job("bad", "backoffLimit: 2,"), "+bad | +bad | +bad", kFailed},
      {"completions", Job("a", "completions: 3, parallelism: 2,"), "+a +a | +a", kSucceeded},
      {"indexes", Job("a", "completions: 3, parallelism: 2, completionMode: Indexed,"), "+a.0 +a.1 | +a.2", kSucceeded},
      {"a work queue", Job("a", "parallelism: 2,"), "+a +a", kSucceeded},
      {"its deadline", Job("long", "activeDeadlineSeconds: 30,"), "+long | -long", kFailed},
      {"suspended", Job("a", "suspend: true,"), "", kOpen},
      {"its record outlasts its pod", Job("a", "ttlSecondsAfterFinished: 5,"), "+a", kSucceeded},
      {"podFailurePolicy",
       Job("bad", "podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [7]}}]},"), "+bad",
       kFailed},
  }));
  INFO(row.why);
  World world;
  world.Release(row.job);
  CHECK(world.Run(600s) == row.want);
  CHECK(world.state.runs.front().state == row.state);
}

TEST_CASE("a Job backs off for 10 s and then 20 s, whatever the clock does") {
  World world;
  world.Release(Job("bad"));
  CHECK(world.Run(5s) == "+bad");
  world.scene.wall_now += 5h;
  CHECK(world.Run(6s).empty());
  CHECK(world.Run(1s) == "+bad");
  CHECK(world.Run(20s).empty());
  CHECK(world.Run(1s) == "+bad");
}

TEST_CASE("a Job runs once for each version of its own spec") {
  World world;
  world.Release(Web("a") + Job("one"));
  CHECK(world.Run(9s) == "+a +one");
  world.Release(Web("b") + Job("one"));
  CHECK(world.Run(9s) == "+b | -a");
  world.Release(Web("bad") + Job("two"));
  CHECK(world.Run(700s) == "+bad +two | -bad");
  world.RestartAgent();
  world.Release(Web("b") + Job("two"));
  CHECK(world.Run(9s).empty());
}

TEST_CASE("no release stops a Job at work, and its next version waits for it") {
  World world;
  world.Release(Job("long"));
  world.Run(5s);
  world.Release(Job("two"));
  CHECK(world.Run(900s).empty());
}

TEST_CASE("a pod that does no work does not hold up the Job's next version") {
  const std::string hook = GENERATE("", "pre-install,pre-upgrade", "post-install,pre-upgrade");
  const std::string tag = GENERATE("stuck", "long");
  INFO(hook);
  World world;
  world.Release(Job(tag, "", hook));
  CHECK(world.Run(60s) == "+" + tag);
  world.Release(Job("two", "", hook));
  world.stopped_tag = "long";
  CHECK(world.Run(60s) == "-" + tag + " | +two");
  CHECK(world.state.whole == 2);
}

TEST_CASE("a pod that does no work goes with its Job or CronJob") {
  World world;
  world.Release(Web("a") + GENERATE(Job("stuck"), Cron("stuck", "* * * * *")));
  world.Run(40s);
  world.Release(Web("a"));
  CHECK(world.Run(9s) == "-stuck");
}

TEST_CASE("under Forbid a run gives way once it is stopped, or is stuck and the CronJob has been edited") {
  const std::string tag = GENERATE("stuck", "long");
  World world;
  world.Release(Cron(tag, "* * * * *", "concurrencyPolicy: Forbid,"));
  CHECK(world.Run(160s) == "+" + tag);
  world.Release(Cron("two", "* * * * *", "concurrencyPolicy: Forbid,"));
  const std::string after_edit = world.Run(9s);
  world.stopped_tag = "long";
  const std::string after_stop = world.Run(9s);
  CHECK((tag == "stuck" ? after_edit : after_stop) == "-" + tag + " | +two");
  CHECK((tag == "stuck" ? after_stop : after_edit).empty());
}

TEST_CASE("a hook that follows one release and leads the next gets one more chance, not many") {
  const std::string hook = Job("bad", "backoffLimit: 0,", "post-install,pre-upgrade");
  World world;
  world.Release(Web("a") + hook);
  CHECK(world.Run(60s) == "+a | +bad");
  world.Release(Web("b") + hook);
  CHECK(world.Run(60s) == "+bad");
  CHECK(world.OutcomeOf(2) == AppRevision::Outcome::kFailed);
}

TEST_CASE("a hook finishes before the rest changes") {
  World world;
  world.Release(Web("a") + Job("one", "", "pre-install,pre-upgrade"));
  CHECK(world.Run(9s) == "+one | +a");
  world.Release(Web("b") + Job("bad", "backoffLimit: 0,", "pre-upgrade"));
  CHECK(world.Run(60s) == "+bad");
  CHECK(world.OutcomeOf(2) == AppRevision::Outcome::kFailed);
  world.Release(Web("b") + Job("bad", "backoffLimit: 0,", "pre-upgrade"));
  CHECK(world.Run(60s) == "+bad");
  world.Release(Web("b") + Job("install", "", "pre-install"));
  CHECK(world.Run(9s) == "+b | -a");
  world.Release(Web("c") + Job("after", "", "post-upgrade"));
  CHECK(world.Run(9s) == "+c | -b +after");
}

TEST_CASE("a CronJob keeps to its concurrency policy") {
  const auto [policy, want] = GENERATE(table<const char*, const char*>({
      {"Allow", "+long | +long | +long"},
      {"Forbid", "+long"},
      {"Replace", "+long | -long | +long | -long | +long"},
  }));
  World world;
  world.Release(Cron("long", "* * * * *", fmt::format("concurrencyPolicy: {},", policy)));
  CHECK(world.Run(180s) == want);
}

TEST_CASE("a schedule fires each time once, through reboots, clock steps and edits") {
  struct Row {
    const char* why;
    std::vector<Duration> steps;  // Of the wall clock, with two minutes after each.
    int want;
    const char* fields = "";
  };
  // It is 12:00:30, and the Job is due at 13:00 each day.
  const Row row = GENERATE(values<Row>({
      {"not at its creation", {0s}, 0},
      {"on time", {58min}, 1},
      {"once for all that was missed", {24h * 5}, 1},
      {"not past its starting deadline", {3h}, 0, "startingDeadlineSeconds: 600,"},
      {"not again when the clock is set back", {58min, -2min, -2min}, 1},
      {"not for a clock that is set back", {-24h * 365 * 50}, 0},
      {"nor when that is mended", {-24h * 365 * 50, 24h * 365 * 50}, 0},
      {"still, after the clock was a year ahead", {24h * 365, -24h * 365, 54min}, 2},
      {"not while it is suspended", {58min}, 0, "suspend: true,"},
  }));
  INFO(row.why);
  World world;
  world.Release(Cron("a", "0 13 * * *", row.fields));
  std::string starts = world.Run(2s);
  for (const Duration step : row.steps) {
    world.scene.wall_now += step;
    world.RestartAgent();
    starts += world.Run(120s);
  }
  CHECK(std::ranges::count(starts, '+') == row.want);
  world.Release(Cron("b", "0 11 * * *"));
  CHECK(world.Run(120s).empty());
}

TEST_CASE("a CronJob keeps three runs that have succeeded") {
  World world;
  world.Release(Cron("a", "* * * * *"));
  world.Run(600s);
  CHECK(world.state.runs.size() == 3);
  CHECK(world.state.pods.size() == 3);
}

}  // namespace
}  // namespace podloop::apps
