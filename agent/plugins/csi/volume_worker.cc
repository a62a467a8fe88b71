#include "agent/plugins/csi/volume_worker.h"

#include <fmt/core.h>

#include "base/text.h"

namespace podloop::csi {
namespace {

// A pod is synced every 2 s while another of its volumes fails.
constexpr Duration kShortestRefreshGap = 3s;

}  // namespace

void VolumeWorker::Inherit(const Findings::FoundTarget& found) {
  state_.publications[found.target] = {.demand = found.abandoned ? Demand::kUnwanted : Demand::kUnknown,
                                       .presence = Presence::kPossible,
                                       .carried_over = found.in_use,
                                       .labelled = found.labelled};
}

void VolumeWorker::Want(UsePtr use) {
  Publication& publication = state_.publications[use->target];
  publication.use = std::move(use);
  if (std::exchange(publication.demand, Demand::kWanted) != Demand::kWanted) publication.retry = {};
  publication.refresh_due = publication.presence == Presence::kPresent &&
                            tools_.api.loop().Now() >= publication.refreshed_at + kShortestRefreshGap;
  state_.unstaging = {};
  woken_.Notify();
}

void VolumeWorker::Release(const PodUid& pod) {
  for (auto& [target, publication] : state_.publications) {
    if (target.pod != pod || std::exchange(publication.demand, Demand::kUnwanted) == Demand::kUnwanted) continue;
    publication.retry = {};
    woken_.Notify();
  }
}

void VolumeWorker::RetryNow() {
  for (auto& [target, publication] : state_.publications) publication.retry = {};
  state_.unstaging = {};
  woken_.Notify();
}

Task<> VolumeWorker::Run() {
  for (;;) {
    const Step step = NextStep(state_, tools_.api.loop().Now());
    if (step.kind == Step::Kind::kEnd) co_return;
    if (step.kind != Step::Kind::kWait) {
      co_await Take(step);
      progressed_.Notify();
    } else if (step.until) {
      co_await woken_.WaitUntil(*step.until);
    } else {
      co_await woken_.Wait();
    }
  }
}

Task<> VolumeWorker::Take(Step step) {
  using enum Step::Kind;
  const Loop& loop = tools_.api.loop();
  if (step.kind == kForgetTarget) {
    state_.publications.erase(step.target);
  } else if (step.kind == kUnstage) {
    const Status status = co_await operations_.Unstage();
    if (status) co_return;
    state_.unstaging.Failed(status.error(), loop.Now());
    if (!complaint_.IsNews(status.error())) co_return;
    tools_.recorder.Send(nullptr, {Event::Kind::kWarning, std::string(Name(Reason::kFailedUnmount)),
                                   fmt::format("cannot unstage {}: {}; will retry",
                                               Printable(UniqueName(state_.volume.id)), status.error().message)});
  } else if (Publication& publication = state_.publications.at(step.target); step.kind == kRefresh) {
    const Status status = co_await operations_.Refresh(publication);
    Complain(publication, status);
  } else {
    const Demand served = publication.demand;
    Task<Status> work =
        step.kind == kPublish ? operations_.Publish(publication) : operations_.Unpublish(step.target, publication);
    const Status status = co_await work;
    if (status || publication.demand != served) {
      publication.retry = {};
    } else {
      publication.retry.Failed(status.error(), loop.Now());
    }
    if (publication.IsUsable()) Complain(publication, status);
  }
}

// The pod runs on, so its sync will not tell of this.
void VolumeWorker::Complain(const Publication& publication, const Status& status) {
  if (status) return complaint_.Clear();
  if (publication.demand != Demand::kWanted || !complaint_.IsNews(status.error())) return;
  tools_.recorder.Send(publication.use->pod.get(),
                       {Event::Kind::kWarning, std::string(Name(Reason::kFailedMount)),
                        fmt::format("MountVolume.SetUp failed for volume \"{}\" : {}; it stays mounted",
                                    publication.use->volume_name, status.error().message)});
}

}  // namespace podloop::csi
