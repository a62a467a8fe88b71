#include "runtime/mounters/mount_jobs.h"

#include <fmt/core.h>

#include <algorithm>

namespace podloop {

void JobProgress::Abandon() {
  abandoned_ = true;
  changed_.Notify();
}

Task<> JobProgress::AwaitAbandoned() {
  while (!abandoned_) co_await changed_.Wait();
}

std::shared_ptr<MountJobs::PodsJobs> MountJobs::JobsOf(const PodUid& uid) {
  std::shared_ptr<PodsJobs>& jobs = pods_[uid];
  if (!jobs) jobs = std::make_shared<PodsJobs>();
  return jobs;
}

Task<MountJobs::Place> MountJobs::SetUp(PodUid uid, std::string name, std::string source, SetUpWork work) {
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos) {
    co_return Error{fmt::format("\"{}\" cannot name a folder", name), Code::kInvalid};
  }
  const std::shared_ptr<PodsJobs> jobs = JobsOf(uid);
  if (jobs->leaving) co_return Error{"the volumes of its last run are still being unmounted", Code::kUnavailable};
  Job& job = jobs->set_ups[name];
  if (job.source.empty()) job.source = source;
  if (job.source != source) co_return Error{fmt::format("another of the pod's volumes is named \"{}\" too", name)};
  if (!job.progress && loop_.Now() >= job.retry_at) tasks_.Spawn(RunSetUp(job, std::move(work)));
  const TimePoint deadline = job.began_at + kPatience;
  while (job.progress && loop_.Now() < deadline) co_await ended_.WaitUntil(deadline);
  if (job.progress) co_return Error{job.progress->doing(), Code::kTimeout};
  co_return job.outcome;
}

Task<> MountJobs::RunSetUp(Job& job, SetUpWork work) {
  job.progress = std::make_unique<JobProgress>(loop_);
  job.began_at = loop_.Now();
  job.outcome = co_await work(*job.progress);
  job.progress.reset();
  job.back_off = job.outcome ? 0s : std::clamp<Duration>(2 * job.back_off, 1s, 1min);
  job.retry_at = loop_.Now() + job.back_off;
  ended_.Notify();
}

Task<Status> MountJobs::TearDown(PodUid uid, std::function<Task<Status>()> work) {
  const std::shared_ptr<PodsJobs> jobs = JobsOf(uid);
  if (!std::exchange(jobs->leaving, true)) tasks_.Spawn(RunTearDown(uid, std::move(work)));
  while (!jobs->torn_down) co_await ended_.Wait();
  co_return *jobs->torn_down;
}

Task<> MountJobs::RunTearDown(PodUid uid, std::function<Task<Status>()> work) {
  const std::shared_ptr<PodsJobs> jobs = pods_.at(uid);
  for (auto& [name, job] : jobs->set_ups) {
    if (job.progress) job.progress->Abandon();
  }
  const auto runs = [](const auto& entry) { return entry.second.progress != nullptr; };
  while (std::ranges::any_of(jobs->set_ups, runs)) co_await ended_.Wait();
  jobs->torn_down = co_await work();
  pods_.erase(uid);
  ended_.Notify();
}

}  // namespace podloop
