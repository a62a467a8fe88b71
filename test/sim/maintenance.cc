// podloopctl stop and start, and the withdrawal of traffic before a stop.

#include "test/sim/simulation.h"

namespace podloop {

void Simulation::StopOrStart() {
  if (!node_.agent) return;
  std::vector<PodUid> uids = node_.agent->core.Uids();
  std::erase_if(uids, [&](const PodUid& uid) { return !history_.stories.at(uid).pod->IsStatic(); });
  if (uids.empty()) return;
  const PodUid& uid = dice_.Pick(uids);
  const bool stop = history_.maintenance.contains(history_.stories.at(uid).pod->manifest_name) == dice_.OneIn(5);
  Trace(fmt::format("{} ({:.8})", stop ? "stop" : "start", uid.value));
  requests_.Spawn(stop ? Stop(uid) : Start(uid));
}

Task<> Simulation::Stop(PodUid uid) {
  const std::string name = history_.stories.at(uid).pod->manifest_name;
  const bool is_first = !history_.maintenance.contains(name);
  history_.StopAsked(name);
  const int order = history_.DoubtStop(name);
  const Status answer = co_await node_.agent->core.Stop(uid);
  Trace(fmt::format("({:.8}) the stop is answered: {}", uid.value, answer ? "done" : answer.error().message));
  const bool refused = answer.Is(Code::kInvalid) || answer.Is(Code::kNotFound) || answer.Is(Code::kTimeout);
  if (refused && is_first) history_.EndStop(name, order);
  if (answer && files_.contains(name) && !node_.disk->full) history_.StopAcknowledged(name, order);
}

Task<> Simulation::Start(PodUid uid) {
  const std::string name = history_.stories.at(uid).pod->manifest_name;
  const int order = history_.DoubtStop(name);
  const Status answer = co_await node_.agent->core.Start(uid);
  Trace(fmt::format("({:.8}) the start is answered: {}", uid.value, answer ? "done" : answer.error().message));
  if (answer) history_.EndStop(name, order);
}

// As a Service would: it takes out what the status turns away at this moment, and needs a while for that.
Task<> Simulation::Withdraw(PodUid uid) {
  const StatusManager::Entry* entry = node_.agent->statuses.Find(uid);
  std::vector<ContainerId> turned_away;
  for (const FakeContainer* container : node_.runtime.ContainersOf(uid)) {
    if (!container->process.alive) continue;
    if (entry == nullptr || entry->leaving || !entry->status.FindContainer(container->config.name)->ready)
      turned_away.push_back(container->id);
  }
  if (dice_.OneIn(2)) co_await Sleep(node_.loop, dice_.UpTo(150ms));
  for (const ContainerId& id : turned_away) history_.runs.at(id).withdrawn = true;
}

}  // namespace podloop
