#include "agent/plugins/pod_resources/pod_resources_service.h"

#include "agent/plugins/pod_resources/methods.h"
#include "base/log.h"
#include "base/rate_limit.h"

namespace podloop {
namespace {

constexpr int kCallsPerSecond = 100;
constexpr int kCallsAtOnce = 10;

void Put(const PluginDevice& device, podresources::Devices& message) {
  message.set_resource(device.resource);
  message.add_ids(device.id);
  for (const int64_t node : device.numa_nodes) message.mutable_topology()->add_nodes()->set_id(node);
}

void Put(const HeldClaim& claim, podresources::Claim& message) {
  message.set_name(claim.name);
  message.set_ns(claim.ns);
  for (const ClaimedDevice& device : claim.devices) {
    podresources::Claim::Device& added = *message.add_devices();
    added.set_driver(device.driver);
    added.set_pool(device.pool);
    added.set_name(device.device);
    if (device.share_id) added.set_share_id(*device.share_id);
    for (const std::string& name : device.cdi_devices) added.add_cdi_devices()->set_name(name);
  }
}

// What a container's share and the node's allocatable resources have in common.
template <class Message>
void PutHoldings(const Holdings& holdings, Message& message) {
  for (const PluginDevice& device : holdings.devices) Put(device, *message.add_devices());
  for (const int64_t cpu : holdings.cpus) message.add_cpus(cpu);
  for (const PinnedMemory& memory : holdings.memory) {
    podresources::Memory& added = *message.add_memory();
    added.set_type(memory.type);
    added.set_size(static_cast<uint64_t>(memory.bytes));
    for (const int64_t node : memory.numa_nodes) added.mutable_topology()->add_nodes()->set_id(node);
  }
}

class PodResourcesLister {
 public:
  PodResourcesLister(Loop& loop, const PodDirectory& pods, const Allocators& allocators)
      : loop_(loop), pods_(pods), allocators_(allocators) {}

  rpc::Answer<podresources::AllPods> List(const rpc::Empty& /*request*/) const {
    podresources::AllPods reply;
    for (const PodPtr& pod : ActivePods()) PutPod(*pod, *reply.add_pods());
    return reply;
  }

  rpc::Answer<podresources::OnePod> Get(const podresources::PodName& request) const {
    for (const PodPtr& pod : ActivePods()) {
      if (pod->name != request.name() || pod->ns != request.ns()) continue;
      podresources::OnePod reply;
      PutPod(*pod, *reply.mutable_pod());
      return reply;
    }
    // The kubelet's status and words, which its clients go by.
    return rpc::Failure{rpc::StatusCode::kUnknown,
                        {"pod " + request.name() + " in namespace " + request.ns() + " not found"}};
  }

  rpc::Answer<podresources::Allocatable> GetAllocatable(const rpc::Empty& /*request*/) const {
    podresources::Allocatable reply;
    PutHoldings(allocators_.Allocatable(), reply);
    return reply;
  }

  bool TakeTurn() { return limit_.TryTake(loop_.Now()); }

 private:
  // Callers know a pod by its name, and would take the devices of two namesakes for one pod's. The one that may be
  // starting counts, then one that is leaving, then one that waits for that.
  std::vector<PodPtr> ActivePods() const {
    std::map<std::string, std::pair<int, PodPtr>> by_name;
    for (const PodUid& uid : pods_.Uids()) {
      const std::optional<PodView> view = pods_.Find(uid);
      if (!view || view->stage == PodStage::kFinished || view->stage == PodStage::kRemoving) continue;
      const int rank = view->stage == PodStage::kQueued ? 2 : view->wanted ? 0 : 1;
      auto& [best, pod] = by_name[view->pod->FullName()];
      if (!pod || rank < best) std::tie(best, pod) = std::pair(rank, view->pod);
    }
    std::vector<PodPtr> active;
    active.reserve(by_name.size());
    for (const auto& [name, ranked] : by_name) active.push_back(ranked.second);
    return active;
  }

  void PutPod(const Pod& pod, podresources::PodShare& message) const {
    message.set_name(pod.name);
    message.set_ns(pod.ns);
    for (const Container& container : pod.spec.containers) {
      if (container.role != ContainerRole::kSidecar && container.role != ContainerRole::kRegular) continue;
      podresources::ContainerShare& share = *message.add_containers();
      share.set_name(container.name);
      const Holdings holdings = allocators_.HoldingsOf(pod, container);
      PutHoldings(holdings, share);
      for (const HeldClaim& claim : holdings.claims) Put(claim, *share.add_claims());
    }
  }

  Loop& loop_;
  const PodDirectory& pods_;
  const Allocators& allocators_;
  RateLimit limit_ = RateLimit::PerSecond(kCallsPerSecond, kCallsAtOnce);
};

template <class Request, class Reply>
Task<rpc::Answer<Reply>> AnswerInTurn(std::shared_ptr<PodResourcesLister> lister,
                                      rpc::Answer<Reply> (PodResourcesLister::*answer)(const Request&) const,
                                      Request request) {
  if (!lister->TakeTurn()) co_return rpc::Failure{rpc::StatusCode::kResourceExhausted, {"rejected by rate limit"}};
  co_return std::invoke(answer, *lister, request);
}

}  // namespace

rpc::Service PodResourcesService(Loop& loop, const PodDirectory& pods, const Allocators& allocators) {
  const auto lister = std::make_shared<PodResourcesLister>(loop, pods, allocators);
  const auto in_turn = [&lister](auto answer) {
    return [lister, answer](const auto& request) { return AnswerInTurn(lister, answer, request); };
  };
  rpc::Service service;
  service.Add(podresources::kList, in_turn(&PodResourcesLister::List));
  service.Add(podresources::kGet, in_turn(&PodResourcesLister::Get));
  service.Add(podresources::kGetAllocatable, in_turn(&PodResourcesLister::GetAllocatable));
  return service;
}

std::unique_ptr<rpc::OnDemandServer> ServePodResources(UvLoop& loop, const std::string& root_dir,
                                                       const PodDirectory& pods, const Allocators& allocators) {
  auto server = rpc::OnDemandServer::Listen(loop, root_dir + "/pod-resources/kubelet.sock",
                                            PodResourcesService(loop, pods, allocators));
  if (server) return std::move(*server);
  log::Warn("the pod-resources API is not served: {}", server.error().message);
  return nullptr;
}

}  // namespace podloop
