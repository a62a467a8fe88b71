#include "agent/loop/pod_requests.h"

#include <fmt/core.h>

#include "agent/pod/planner.h"
#include "agent/pod/relief.h"
#include "api/restart_policy.h"

namespace podloop {
namespace {

constexpr Duration kLongestFirstLook = 30s;

// Also while its sidecars are still stopping.
bool HasEnded(const PodState& state) { return EndOf(state.stage) != nullptr || IsOver(state); }

}  // namespace

// Waits for the pod's earlier requests and its first look. Fails unless the pod is there afterwards, and is to stay.
Task<Status> PodRequests::AwaitTurn(PodUid uid) {
  const TimePoint deadline = loop_.Now() + kLongestFirstLook;
  const auto place = line_->waiting.insert(line_->waiting.end(), uid);
  const Subscription leave(nullptr, [line = line_, place](void*) {
    line->waiting.erase(place);
    line->moved.Notify();
  });
  while (std::ranges::find(line_->waiting, uid) != place) co_await line_->moved.Wait();
  const auto observed = [](const PodState& state) { return !state.In<stage::Observing>(); };
  if (!co_await workers_.Await(uid, observed, deadline)) {
    co_return Error{"the runtime has not answered about the pod", Code::kTimeout};
  }
  const PodWorker* worker = workers_.Find(uid);
  if (worker == nullptr || IsBeingRemoved(worker->state()))
    co_return Error{"the pod is being removed", Code::kNotFound};
  co_return {};
}

Task<Status> PodRequests::AwaitRecord(PodUid uid, std::string request) {
  co_await workers_.Await(uid, [](const PodState&) { return true; });
  Status stored = co_await records_.Flush(uid);
  if (stored) stored = co_await records_.FlushLiftedStops();
  if (stored) co_return stored;
  co_return Error{fmt::format("the {} goes ahead, but would not outlast a restart of podloop: {}", request,
                              stored.error().message)};
}

Task<Status> PodRequests::Restart(PodUid uid, std::string why) {
  if (const Status seen = co_await AwaitTurn(uid); !seen) co_return seen;
  const PodWorker* worker = workers_.Find(uid);
  const Pod& pod = *worker->state().pod;
  if (pod.IsAppJob() && HasEnded(worker->state()))
    co_return Error{"the pod has ended; its Job retries by itself, and runs once for each version of its spec",
                    Code::kInvalid};
  if (!pod.IsStatic() && (!RunsOnlyServers(pod.spec) || !WantsRoom(worker->state()))) {
    co_return Error{"a cluster's pod can be restarted only while it runs under restartPolicy Always", Code::kInvalid};
  }
  if (const std::optional<Cause> refusal = workers_.Restart(uid, std::move(why)))
    co_return Error{"the node refuses the pod: " + refusal->message, Code::kInvalid};
  co_return co_await AwaitRecord(uid, "restart");
}

Task<Status> PodRequests::Park(PodUid uid, bool parked) {
  if (const Status seen = co_await AwaitTurn(uid); !seen) co_return seen;
  const PodState& state = workers_.Find(uid)->state();
  if (!state.pod->IsStatic())
    co_return Error{"a cluster's pod is stopped and started through its controller", Code::kInvalid};
  if (parked && !WantsRoom(state)) co_return Error{"the pod has ended", Code::kInvalid};
  workers_.Park(uid, parked);
  co_return co_await AwaitRecord(uid, parked ? "stop" : "start");
}

Task<> PodRequests::Evict(PodUid uid, Cause cause, Seconds grace, Duration least_back_off) {
  const PodWorker* worker = workers_.Find(uid);
  if (worker == nullptr) co_return;
  const StopPurpose purpose = PurposeOfEviction(*worker->state().pod);
  if (EndOf(worker->state().stage) != nullptr) {
    // Without its record, only the instances show that the work has been done.
    const Status stored = co_await records_.Flush(uid);
    worker = workers_.Find(uid);
    if (!stored || worker == nullptr || EndOf(worker->state().stage) == nullptr) co_return;
  }
  workers_.Send(uid, input::Stop{purpose, std::move(cause), grace, least_back_off});
  co_await workers_.Await(uid, HasGivenRelief);
}

Task<> PodRequests::StopForShutdown(PodUid uid, Seconds grace) {
  const PodWorker* worker = workers_.Find(uid);
  if (worker == nullptr) co_return;
  const Cause cause{Reason::kTerminated, "Pod was terminated in response to imminent node shutdown."};
  workers_.Send(uid, worker->state().pod->IsStatic() ? input::Stop{.purpose = StopPurpose::kForShutdown, .grace = grace}
                                                     : input::Stop{StopPurpose::kForGood, cause, grace});
  // A cluster's pod gives its volumes back too, while their drivers, which stop in a later stage, still run.
  co_await workers_.Await(uid, [](const PodState& state) {
    if (HoldsRoom(state) || state.In<stage::Stopped>()) return false;
    return state.pod->IsStatic() || IsFinished(state) || state.In<stage::Removed>();
  });
}

}  // namespace podloop
