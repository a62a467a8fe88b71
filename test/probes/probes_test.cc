#include <set>

#include "probes/probe_manager.h"
#include "test/support/catch.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

using Kind = ProbeOutcome::Kind;
using enum Health;

TEST_CASE("results in a row decide the verdict") {
  // P passed, F failed, f failed in an early try, - an error. The verdicts are + and !, or . for none yet.
  struct Row {
    const char* why;
    int successes, failures;
    std::string results, verdicts;
  };
  const Row rows[] = {
      {"one success is enough by default", 1, 3, "FP", ".+"},
      {"a success starts the count again", 1, 3, "PFFPFFF", "++++++!"},
      {"successes must be in a row", 3, 1, "PPFPPP", "..!!!+"},
      {"early failures never count", 1, 1, "fffF", "...!"},
      {"but they break a run of successes", 2, 3, "PfPP", "...+"},
      {"an error changes nothing", 2, 2, "P-PF-F", "..+++!"},
  };
  for (const Row& row : rows) {
    INFO(row.why);
    const Probe probe{.success_threshold = row.successes, .failure_threshold = row.failures};
    Tally tally;
    std::string verdicts;
    for (const char result : row.results) {
      const ProbeFinding finding = result == 'P'   ? ProbeFinding::kPassed
                                   : result == '-' ? ProbeFinding::kNothing
                                                   : ProbeFinding::kFailed;
      tally = Advance(tally, finding, result == 'f', probe);
      verdicts += tally.verdict == kPassing ? '+' : tally.verdict == kFailing ? '!' : '.';
    }
    CHECK(verdicts == row.verdicts);
  }
}

TEST_CASE("regular runs keep their slot, and failures stay a period apart") {
  struct Row {
    Duration began;
    ProbeFinding finding;
    Duration next;
  };
  for (const Row& row : {Row{100s, ProbeFinding::kPassed, 110s}, Row{110'040ms, ProbeFinding::kPassed, 120s},
                         Row{110'040ms, ProbeFinding::kNothing, 120s}, Row{110'040ms, ProbeFinding::kFailed, 120'040ms},
                         Row{119s, ProbeFinding::kPassed, 130s}, Row{500s, ProbeFinding::kPassed, 510s}}) {
    CHECK(NextRegularRun(TimePoint(100s), 10s, TimePoint(row.began), row.finding) == TimePoint(row.next));
  }
}

TEST_CASE("early tries slow down until they reach the period") {
  const Probe tcp{.handler = TcpSocketAction()};
  CHECK(EarlyPause(tcp, 0s) == 3ms);
  CHECK(EarlyPause(tcp, 1s) == 250ms);
  CHECK_FALSE(EarlyPause(tcp, 40s));
  CHECK(EarlyPause({.handler = ExecAction()}, 1s) == 500ms);
  CHECK_FALSE(EarlyPause({.handler = TcpSocketAction(), .success_threshold = 2}, 0s));
}

// A manager whose probes get `answer` after `latency`.
struct Bench : Prober {
  Task<ProbeOutcome> RunProbe(ProbeRequest request) override {
    const Container& app = *request.container;
    const ProbeKind kind = app.liveness && request.handler == &app.liveness->handler     ? ProbeKind::kLiveness
                           : app.readiness && request.handler == &app.readiness->handler ? ProbeKind::kReadiness
                                                                                         : ProbeKind::kStartup;
    runs[kind].push_back(Elapsed());
    last_was_routine = request.routine;
    most_in_flight = std::max(most_in_flight, ++in_flight);
    const std::shared_ptr<void> on_exit(nullptr, [this](void*) { --in_flight; });
    co_await Sleep(loop, latency);
    co_return ProbeOutcome{.kind = answer, .message = "because", .blame = blame()};
  }
  Task<Status> RunHook(ProbeRequest) override { co_return Error{"no hooks here"}; }

  Duration Elapsed() const { return loop.Now() - start; }
  void Run(Container container, ProbeTarget target = {}, const std::string& uid = "uid") {
    container.name = target.container = "app";
    if (target.id.empty()) target.id = ContainerId("one");
    if (target.running_since == TimePoint()) target.running_since = loop.Now();
    manager.Sync(std::make_shared<Pod>(Pod{.uid = PodUid(uid), .name = uid, .spec = {.containers = {container}}}),
                 {target}, pod_ip);
  }
  InstanceHealth Now() const { return manager.HealthOf(PodUid("uid")).begin()->second; }
  std::string Metrics() const {
    MetricsWriter metrics;
    manager.WriteMetrics(metrics);
    return metrics.Take();
  }

  SimLoop loop;
  TimePoint start = loop.Now();
  Kind answer = Kind::kSuccess;
  std::function<ProbeBlame()> blame = [] { return ProbeBlame::kNode; };
  Duration latency = 1ms;
  std::string pod_ip = "10.0.0.1";
  int in_flight = 0;
  bool last_was_routine = false;
  int most_in_flight = 0;
  std::map<ProbeKind, std::vector<Duration>> runs;
  std::vector<Event> events;
  std::vector<ProbeResult> results;
  std::function<void()> on_result = [] {};
  Recorder recorder;
  Subscription listening = recorder.Subscribe([this](const Pod*, const Event& event) { events.push_back(event); });
  ProbeManager manager{loop, *this, recorder, [this](ProbeResult result) {
                         results.push_back(std::move(result));
                         on_result();
                       }};
};

Probe Every(Seconds period, int failures = 3, Seconds delay = 0s) {
  return {.handler = TcpSocketAction(), .initial_delay = delay, .period = period, .failure_threshold = failures};
}

TEST_CASE_METHOD(Bench, "the first readiness probe comes as the delay ends, however long the period") {
  const Duration clock_error = GENERATE(0h, 24h);
  Run({.readiness = Every(300s, 3, 2s)}, {.running_since = loop.Now() + clock_error});
  CHECK(Now().readiness == kFailing);
  loop.RunFor(299s);
  CHECK(runs[ProbeKind::kReadiness] == std::vector<Duration>{2s});
  CHECK(Now().readiness == kPassing);
}

TEST_CASE_METHOD(Bench, "early tries find a quick starter, quietly, and then the period holds") {
  answer = Kind::kFailure;
  Run({.liveness = Every(10s, 1), .readiness = Every(10s, 1), .startup = Every(10s, 1)});
  loop.RunFor(300ms);
  CHECK(events.empty());
  CHECK(runs.size() == 1);
  CHECK(manager.Reports(PodUid("uid")).back().recent.size() == 1);
  answer = Kind::kSuccess;
  loop.RunFor(80ms);
  CHECK(Now() == InstanceHealth{kPassing, kPassing, kPassing});
  const size_t startup_runs = runs[ProbeKind::kStartup].size();
  loop.RunFor(102s);
  CHECK(runs[ProbeKind::kStartup].size() == startup_runs);
  CHECK(runs[ProbeKind::kReadiness].size() == 11);
  CHECK(runs[ProbeKind::kLiveness].size() == 10);
  CHECK(runs[ProbeKind::kLiveness][0] > 10'300ms);
  CHECK(results.size() == 2);
  CHECK_THAT(Metrics(), !Contains("failed\""));
}

TEST_CASE_METHOD(Bench, "a kill comes no sooner than the delay and a period for each failure") {
  answer = Kind::kFailure;
  latency = GENERATE(as<Duration>(), 1ms, 3s);
  const Probe probe = Every(5s, 3, 4s);
  Run(GENERATE(true, false) ? Container{.liveness = probe} : Container{.startup = probe});
  REQUIRE(loop.RunUntil([&] { return !results.empty(); }));
  CHECK(results[0].health == kFailing);
  CHECK(Elapsed() >= 19s);
  CHECK(Elapsed() <= 20s + 4 * latency);
  REQUIRE(events.size() == 4);
  CHECK(events[0].reason == "Unhealthy");
  CHECK(events[0].failed_probe == results[0].kind);
  CHECK(events[0].message.ends_with(" probe failed: because"));
  CHECK(events[3].kind == Event::Kind::kProbe);
  runs.clear();
  loop.RunFor(1min);
  CHECK(runs.empty());
}

TEST_CASE_METHOD(Bench, "a run that can change the verdict is never collected late") {
  const int failures = GENERATE(1, 2);
  Run({.readiness = Every(1s, failures)});
  loop.RunFor(5s);
  CHECK(last_was_routine == (failures > 1));
  answer = Kind::kFailure;
  REQUIRE(loop.RunUntil([&] { return Now().readiness == kFailing; }));
  CHECK_FALSE(last_was_routine);
}

TEST_CASE_METHOD(Bench, "the node's errors count for nothing, and an unanswered exec for readiness only") {
  Run({.liveness = Every(1s, 1), .readiness = Every(1s, 1)});
  loop.RunFor(5s);
  answer = GENERATE(Kind::kError, Kind::kUnanswered);
  loop.RunFor(1min);
  CHECK(Now().liveness == kPassing);
  CHECK(Now().readiness == (answer == Kind::kError ? kPassing : kFailing));
  CHECK(manager.Reports(PodUid("uid"))[0].bad_runs == 60);
}

TEST_CASE_METHOD(Bench, "a probe that cannot be run takes its container out of service, and kills nothing") {
  const bool liveness = GENERATE(true, false);
  const ProbeBlame cause = GENERATE(ProbeBlame::kProbe, ProbeBlame::kBody);
  Run(liveness ? Container{.liveness = Every(10s)} : Container{.readiness = Every(10s)});
  loop.RunFor(15s);
  answer = Kind::kError;
  blame = [=] { return cause; };
  loop.RunFor(20s);
  CHECK(Now().readiness == kPassing);
  loop.RunFor(1h);
  // A liveness probe that got a passing status has run.
  const Health want = liveness && cause == ProbeBlame::kBody ? kPassing : kFailing;
  CHECK(Now() == InstanceHealth{kPassing, want, kPassing});
  if (want == kFailing) CHECK((results.back().kind == ProbeKind::kReadiness && results.back().health == kFailing));
  answer = Kind::kSuccess;
  loop.RunFor(11s);
  CHECK(Now().readiness == kPassing);
  if (want == kFailing) CHECK(results.back().health == kPassing);
}

TEST_CASE_METHOD(Bench, "a run in which the runtime was in trouble even once counts for nothing") {
  Run({.readiness = Every(1s, 1)});
  loop.RunFor(1500ms);
  answer = Kind::kError;
  blame = [tries = 0]() mutable { return tries++ % 3 == 0 ? ProbeBlame::kNode : ProbeBlame::kProbe; };
  loop.RunFor(1min);
  CHECK(Now().readiness == kPassing);
}

TEST_CASE_METHOD(Bench, "an answer from an address that the pod has lost meanwhile counts for nothing") {
  const Container app{.readiness = Every(10s)};
  latency = 100ms;
  Run(app);
  loop.RunFor(50ms);
  pod_ip = "10.0.0.2";
  Run(app);
  loop.RunFor(60ms);
  CHECK(Now().readiness == kFailing);
  loop.RunFor(1s);
  CHECK(Now().readiness == kPassing);
}

TEST_CASE_METHOD(Bench, "what an earlier agent knew holds until a probe says otherwise") {
  answer = Kind::kFailure;
  Run({.readiness = Every(10s, 2), .startup = Every(1s, 1)},
      {.running_since = loop.Now() - 500s, .was_started = true, .was_ready = true});
  loop.RunFor(15s);
  CHECK(Now() == InstanceHealth{kPassing, kPassing, kPassing});
  CHECK(results.empty());
  loop.RunFor(10s);
  CHECK(Now() == InstanceHealth{kPassing, kFailing, kPassing});
}

TEST_CASE_METHOD(Bench, "state belongs to the instance, and counters to the container") {
  const Container app{.readiness = Every(10s)};
  Run(app);
  loop.RunFor(1s);
  Run(app);
  CHECK(Now().readiness == kPassing);
  Run(app, {.id = ContainerId("two")});
  CHECK(Now().readiness == kFailing);
  loop.RunFor(1s);
  CHECK(results.back().container == ContainerId("two"));
  CHECK_THAT(Metrics(), Contains("result=\"successful\"} 2\n"));
  manager.Remove(PodUid("uid"));
  CHECK_THAT(Metrics(), !Contains("pod="));
}

TEST_CASE_METHOD(Bench, "a stopping pod keeps only its readiness probe") {
  Run({.liveness = Every(1s, 1), .readiness = Every(1s, 1)});
  loop.RunFor(5s);
  manager.StopKillingProbes(PodUid("uid"));
  answer = Kind::kFailure;
  loop.RunFor(5s);
  CHECK(Now() == InstanceHealth{kPassing, kFailing, kPassing});
}

TEST_CASE_METHOD(Bench, "a pod can go in the middle of a run, or on hearing its result") {
  latency = 1s;
  on_result = [this] { manager.Remove(PodUid("uid")); };
  Run({.readiness = Every(1s), .startup = Every(1s)});
  loop.RunFor(GENERATE(500ms, 5000ms));
  manager.Remove(PodUid("uid"));
  CHECK(in_flight == 0);
  loop.RunFor(1min);
  CHECK(runs.size() == 1);
}

TEST_CASE_METHOD(Bench, "many probes keep an exact rate in a few batches") {
  for (int i = 0; i < 320; ++i) Run({.liveness = Every(10s)}, {}, std::to_string(i));
  loop.RunFor(110s);
  const std::vector<Duration>& times = runs[ProbeKind::kLiveness];
  CHECK(times.size() == 3200);
  CHECK(std::set(times.begin(), times.end()).size() == 50);
  CHECK(most_in_flight == 64);
}

TEST_CASE_METHOD(Bench, "few execs start at a time, and those that hang do not hold up the rest") {
  latency = GENERATE(as<Duration>(), 100ms, 1h);
  for (int i = 0; i < 40; ++i) Run({.readiness = Probe{.handler = ExecAction()}}, {}, std::to_string(i));
  loop.RunFor(3s);
  CHECK(runs[ProbeKind::kReadiness].size() == 40);
  CHECK(most_in_flight == (latency == 1h ? 40 : 8));
}

}  // namespace
}  // namespace podloop
