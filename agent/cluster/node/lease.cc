#include "agent/cluster/node/lease.h"

#include "base/log.h"
#include "base/net/url.h"

namespace podloop {

NodeLease::NodeLease(ApiServer& api, NodeWatch& watch, std::string node_name, Seconds duration)
    : api_(api),
      watch_(watch),
      node_name_(std::move(node_name)),
      duration_(duration),
      node_changed_(api.loop()),
      node_changes_(watch.OnChange([this] { node_changed_.Notify(); })) {
  tasks_.Spawn(RenewForever());
}

Task<> NodeLease::RenewForever() {
  Loop& loop = api_.loop();
  const Duration period = Duration(duration_) / 4;
  LastFailure failure;
  for (RetryDelay delay(200ms, 5s);;) {
    // A Lease without its Node would never be collected.
    while (!watch_.object()) co_await node_changed_.Wait();
    const Status renewed = co_await Renew();
    if (renewed) {
      delay.Reset();
      failure.Clear();
      co_await Sleep(loop, period + loop.Jitter(period / 25));
      continue;
    }
    metadata_.clear();
    if (!api_.reachable()) {
      api_.Reconnect();
    } else if (failure.IsNews(renewed.error())) {
      log::Warn("cannot renew the node's Lease: {}", renewed.error().message);
    }
    co_await api_.Pause(delay.Next(loop));
  }
}

Task<Status> NodeLease::Renew() {
  constexpr auto kHeartbeat = ApiServer::Traffic::kHeartbeat;
  const std::string leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
  const std::string own = leases + "/" + EscapeUrlPart(node_name_);
  if (metadata_.empty()) {
    const ApiServer::Answer found = co_await api_.Get(own, kHeartbeat);
    if (!found && !found.Is(Code::kNotFound)) co_return found.error();
    if (found) metadata_ = JsonView(*found)["metadata"].Members();
  }
  const bool exists = !metadata_.empty();
  auto write = api_.Send(exists ? "PUT" : "POST", exists ? own : leases, Renewed(), kHeartbeat);
  const ApiServer::Answer answer = co_await write;
  if (!answer) co_return answer.error();
  metadata_ = JsonView(*answer)["metadata"].Members();
  metadata_.erase("managedFields");
  co_return Status();
}

json::object NodeLease::Renewed() const {
  json::object metadata = metadata_;
  metadata["name"] = node_name_;
  if (watch_.object()) {
    metadata["ownerReferences"].emplace_array().push_back(
        json::object{{"apiVersion", "v1"}, {"kind", "Node"}, {"name", node_name_}, {"uid", watch_.uid()}});
  }
  json::object spec{{"holderIdentity", node_name_},
                    {"leaseDurationSeconds", duration_.count()},
                    {"renewTime", FormatTime(api_.loop().WallNow(), 6)}};
  return {{"apiVersion", "coordination.k8s.io/v1"},
          {"kind", "Lease"},
          {"metadata", std::move(metadata)},
          {"spec", std::move(spec)}};
}

}  // namespace podloop
