#include "test/fakedra/claim_controller.h"

#include "test/fakedra/fake_dra_driver.h"

namespace podloop::dra {
namespace {

constexpr uint64_t kDevicesOfADriver = 6;

JsonView ResultsOf(JsonView claim) { return claim["status"]["allocation"]["devices"]["results"]; }

}  // namespace

ClaimController::ClaimController(Loop& loop, FakeApi& api, std::array<std::string, 2> drivers)
    : loop_(loop), api_(api), drivers_(std::move(drivers)) {
  tasks_.Spawn(FollowPods());
}

Task<> ClaimController::FollowPods() {
  while (true) {
    co_await api_.store.changed().Wait();
    std::map<std::string, Demand> demands = Demands();
    for (const auto& [key, claim] : api_.store.objects()) {
      if (key.resource == "resourceclaims") demands.try_emplace(key.name);
    }
    for (const auto& [name, demand] : demands) Meet(name, demand);
  }
}

// Also gives each claim from a template its name.
std::map<std::string, ClaimController::Demand> ClaimController::Demands() {
  std::map<std::string, Demand> demands;
  std::map<ObjectStore::Key, json::array> statuses;
  for (const auto& [key, object] : api_.store.objects()) {
    const JsonView pod(object);
    const std::string_view phase = pod["status"]["phase"].Text();
    if (key.resource != "pods" || phase == "Succeeded" || phase == "Failed") continue;
    const std::string uid = pod["metadata"]["uid"].String();
    for (const JsonView entry : pod["spec"]["resourceClaims"].Items()) {
      if (entry["resourceClaimName"]) {
        demands[entry["resourceClaimName"].String()].pods.insert(uid);
        continue;
      }
      const std::string name = entry["name"].String() + "-" + uid;
      demands[name] = {{uid}, uid};
      if (pod["status"]["resourceClaimStatuses"]) continue;
      statuses[key].push_back(json::object{{"name", entry["name"].Text()}, {"resourceClaimName", name}});
    }
  }
  for (auto& [key, made] : statuses) {
    json::object patch;
    patch["status"].emplace_object()["resourceClaimStatuses"] = std::move(made);
    api_.Patch(key, patch);
  }
  return demands;
}

void ClaimController::Meet(const std::string& name, const Demand& demand) {
  const JsonView stored = api_.store.Find(ClaimKey(name));
  if (demand.pods.empty() && stored["metadata"]["ownerReferences"]) return api_.store.Erase(ClaimKey(name));
  json::array devices = demand.pods.empty() ? json::array() : ResultsOf(stored).Items();
  if (devices.empty() && !demand.pods.empty()) {
    std::set<std::string> taken;
    for (const auto& [key, claim] : api_.store.objects()) {
      for (const JsonView result : ResultsOf(claim).Items()) {
        taken.insert(result["driver"].String() + result["device"].String());
      }
    }
    devices.push_back(FreeDevice("left", drivers_[0], taken));
    devices.push_back(FreeDevice("right", drivers_.at(demand.owner.empty() ? 1 : 0), taken));
  }
  const JsonView put = api_.store.Put(ClaimKey(name), ClaimObject(name, std::move(devices), demand.pods, demand.owner));
  ever_reserved_[put["metadata"]["uid"].String()].insert(demand.pods.begin(), demand.pods.end());
}

json::object ClaimController::FreeDevice(std::string_view request, const std::string& driver,
                                         std::set<std::string>& taken) const {
  uint64_t number = loop_.Random() % kDevicesOfADriver;
  while (!taken.insert(driver + std::to_string(number)).second) ++number;
  return AllocatedDevice(request, driver, std::to_string(number));
}

}  // namespace podloop::dra
