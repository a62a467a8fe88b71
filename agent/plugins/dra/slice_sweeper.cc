#include "agent/plugins/dra/slice_sweeper.h"

#include "base/log.h"
#include "base/net/url.h"

namespace podloop::dra {
namespace {

// Long enough for a driver's pod to be replaced.
constexpr Duration kAbsenceBeforeSweep = 30s;
// A cluster that has DRA switched off forbids the request for ever.
constexpr int kMostDenials = 10;

}  // namespace

SliceSweeper::SliceSweeper(ApiServer& api, std::string node_name, Drivers& drivers)
    : api_(api),
      node_name_(std::move(node_name)),
      drivers_(drivers),
      changes_(drivers.OnChange(std::bind_front(&SliceSweeper::Consider, this))) {
  first_sweep_.Spawn(Sweep(std::nullopt));
}

void SliceSweeper::Consider(const std::string& driver) {
  std::erase_if(absent_, [](const auto& entry) { return entry.second.empty(); });
  if (drivers_.CheckUsable(driver)) {
    absent_.erase(driver);
  } else if (!absent_.contains(driver)) {
    absent_[driver].Spawn(SweepLater(driver));
  }
}

Task<> SliceSweeper::SweepLater(std::string driver) {
  co_await Sleep(api_.loop(), kAbsenceBeforeSweep);
  log::Info("DRA driver {} has been away for {}, so its ResourceSlices are deleted", driver,
            FormatDuration(kAbsenceBeforeSweep));
  co_await Sweep(std::move(driver));
}

Task<> SliceSweeper::Sweep(std::optional<std::string> driver) {
  RetryDelay delay(1s, 5min);
  LastFailure failure;
  for (int denials = 0; denials < kMostDenials;) {
    std::string selector = "spec.nodeName=" + node_name_;
    if (driver) {
      selector += ",spec.driver=" + *driver;
    } else {
      for (const std::string& usable : drivers_.Usable()) selector += ",spec.driver!=" + usable;
    }
    ApiRequest request{"DELETE", "/apis/resource.k8s.io/v1/resourceslices?fieldSelector=" + EscapeUrlPart(selector)};
    const ApiServer::Answer answer = co_await api_.Call(std::move(request), ApiServer::Traffic::kMain);
    if (answer || answer.Is(Code::kNotFound)) co_return;
    if (answer.Is(Code::kDenied)) ++denials;
    if (api_.reachable() && failure.IsNews(answer.error())) {
      log::Warn("cannot delete this node's stale ResourceSlices: {}; will retry", answer.error().message);
    }
    co_await api_.Pause(delay.Next(api_.loop()));
  }
}

}  // namespace podloop::dra
