#pragma once

#include <functional>
#include <map>

#include "api/ids.h"
#include "api/volume.h"
#include "base/loop/async.h"
#include "base/result.h"

namespace podloop {

// What a job and its callers tell each other.
class JobProgress {
 public:
  explicit JobProgress(Loop& loop) : changed_(loop) {}

  // Words such as "/dev/sdb is being formatted", for whoever has waited too long.
  void Say(std::string doing) { doing_ = std::move(doing); }
  const std::string& doing() const { return doing_; }
  // The pod has ended, so the job should end as soon as that is safe.
  void Abandon();
  bool abandoned() const { return abandoned_; }
  Task<> AwaitAbandoned();

 private:
  std::string doing_ = "its folder does not answer";
  bool abandoned_ = false;
  Condition changed_;
};

// Runs a driver's work for each pod. A job outlasts the calls that wait for it, is never run twice at once, and backs
// off when it fails. A pod's tear-down overlaps none of its set-ups.
class MountJobs {
 public:
  using Place = Result<HostPathVolume>;
  using SetUpWork = std::function<Task<Place>(JobProgress&)>;
  static constexpr Duration kPatience = 10s;

  explicit MountJobs(Loop& loop) : loop_(loop), ended_(loop) {}

  // `work` puts `source` in the pod's folder `name`, and changes nothing if it is there. Once the job has taken
  // kPatience, the answer is an error that says what it is doing.
  Task<Place> SetUp(PodUid uid, std::string name, std::string source, SetUpWork work);
  Task<Status> TearDown(PodUid uid, std::function<Task<Status>()> work);

 private:
  struct Job {
    std::string source;
    std::unique_ptr<JobProgress> progress;  // While it runs.
    TimePoint began_at;
    Place outcome = Error();
    Duration back_off{};
    TimePoint retry_at;
  };
  struct PodsJobs {
    std::map<std::string, Job> set_ups;
    bool leaving = false;
    std::optional<Status> torn_down;
  };

  std::shared_ptr<PodsJobs> JobsOf(const PodUid& uid);
  Task<> RunSetUp(Job& job, SetUpWork work);
  Task<> RunTearDown(PodUid uid, std::function<Task<Status>()> work);

  Loop& loop_;
  std::map<PodUid, std::shared_ptr<PodsJobs>> pods_;
  Condition ended_;
  TaskGroup tasks_;
};

}  // namespace podloop
