#include "runtime/mounters/mount_jobs.h"

#include "test/support/catch.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

struct JobsRig {
  Task<MountJobs::Place> Work(JobProgress& progress) {
    steps += "(";
    progress.Say("it is slow");
    co_await Sleep(loop, takes);
    steps += progress.abandoned() ? "!)" : ")";
    co_return outcome;
  }
  Task<Status> Undo() {
    steps += "undo";
    co_await Sleep(loop, 1min);
    co_return {};
  }
  std::string SetUp(const std::string& name = "v", const std::string& source = "s") {
    const auto place = loop.Await(jobs.SetUp(PodUid("a"), name, source, std::bind_front(&JobsRig::Work, this)));
    return place ? place->path : place.error().message;
  }
  bool TearDown() {
    return loop.Await(WithTimeout(loop, 20s, jobs.TearDown(PodUid("a"), std::bind_front(&JobsRig::Undo, this))))
        .has_value();
  }

  SimLoop loop;
  Duration takes = 1ms;
  MountJobs::Place outcome = HostPathVolume{"/place"};
  std::string steps;
  MountJobs jobs{loop};
};

}  // namespace

TEST_CASE_METHOD(JobsRig, "a slow job says what it does, runs once, and ends before the tear-down begins") {
  takes = 35s;
  for (int i = 0; i < 3; ++i) CHECK(SetUp() == "it is slow");
  CHECK(!TearDown());
  CHECK(steps == "(");
  CHECK(!TearDown());
  CHECK_THAT(SetUp(), Contains("still being unmounted"));
  CHECK(steps == "(!)undo");
  loop.RunFor(1min);
  takes = 1ms;
  CHECK(SetUp() == "/place");
}

TEST_CASE_METHOD(JobsRig, "a job that fails backs off") {
  outcome = Error{"refused"};
  for (int i = 0; i < 60; ++i) {
    CHECK(SetUp() == "refused");
    loop.RunFor(2s);
  }
  CHECK(std::ranges::count(steps, '(') == 7);
  outcome = HostPathVolume{"/place"};
  loop.RunFor(1min);
  CHECK(SetUp() == "/place");
}

TEST_CASE_METHOD(JobsRig, "a name leads to one folder of the pod's, for one source") {
  CHECK(SetUp() == "/place");
  CHECK_THAT(SetUp("v", "another"), Contains("another of the pod's volumes"));
  for (const char* name : {"", "..", "a/b"}) CHECK_THAT(SetUp(name), Contains("cannot name a folder"));
  CHECK(steps == "()");
}

}  // namespace podloop
