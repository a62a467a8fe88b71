#include "agent/node/pod_cidr.h"

#include "base/log.h"
#include "base/loop/async.h"

namespace podloop {
namespace {

Task<> SetPodCidr(Loop& loop, Runtime& runtime, std::string cidr) {
  std::string reported;
  for (Duration pause = 100ms;; pause = std::min<Duration>(2 * pause, 5s)) {
    const Status set = co_await runtime.UpdatePodCidr(cidr);
    if (set) co_return;
    if (set.error().message != reported) log::Warn("podCIDR is not applied yet: {}", set.error().message);
    reported = set.error().message;
    co_await Sleep(loop, pause);
  }
}

}  // namespace

PodCidrSetter::PodCidrSetter(Loop& loop, Runtime& runtime, const Settings& settings) {
  if (settings.node.pod_cidr.empty() || !settings.cluster.kubeconfig.empty()) return;
  tasks_.Spawn(SetPodCidr(loop, runtime, settings.node.pod_cidr));
}

}  // namespace podloop
