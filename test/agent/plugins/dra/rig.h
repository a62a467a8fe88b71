#pragma once

#include <fmt/core.h>

#include "agent/plugins/dra/dynamic_resources.h"
#include "api/schema/pod_codec.h"
#include "test/fakeapi/fake_api.h"
#include "test/fakedra/fake_dra_driver.h"
#include "test/support/catch.h"
#include "test/support/memory_disk.h"

namespace podloop::dra {

using Texts = std::vector<std::string>;

// Its UID is its name. The container "all" has each of the pod's claims, and "half" the request "right" of the first.
inline PodPtr PodWithClaims(const std::string& name, const Texts& claims, const std::string& status = "{}") {
  std::string listed, used;
  for (const std::string& claim : claims) {
    const char* key = claim.starts_with("template") ? "resourceClaimTemplateName" : "resourceClaimName";
    listed += fmt::format(R"({}{{"name":"my-{}","{}":"{}"}})", listed.empty() ? "" : ",", claim, key, claim);
    used += fmt::format(R"({}{{"name":"my-{}"}})", used.empty() ? "" : ",", claim);
  }
  const std::string half = claims.empty() ? "" : fmt::format(R"({{"name":"my-{}","request":"right"}})", claims[0]);
  const json::value object = *ParseJson(fmt::format(
      R"({{"metadata":{{"name":"{0}","namespace":"default","uid":"{0}"}},"status":{1},"spec":{{"resourceClaims":[{2}],
           "containers":[{{"name":"all","image":"app","resources":{{"claims":[{3}]}}}},
                         {{"name":"half","image":"app","resources":{{"claims":[{4}]}}}},
                         {{"name":"none","image":"app"}}]}}}})",
      name, status, listed, used, half));
  return *DecodeApiPod(object, {});
}

// An API server, two drivers and a disk, which outlast the agent's side.
template <class SomeLoop>
struct World {
  World() { api.latency = 0s; }
  ~World() {
    CHECK(gear.breach.empty());
    CHECK(tape.breach.empty());
  }

  void Open(EndpointOf endpoint_of) {
    agent.reset();
    auto opened = DynamicResources::Open(server, "node", disk, std::move(endpoint_of));
    REQUIRE(opened);
    agent = std::move(*opened);
    changes = claims().OnChange([this](const PodUid& uid) { woken.insert(uid.value); });
  }
  Allocator& claims() { return agent->allocator(); }

  // Returns its UID.
  std::string PutClaim(const std::string& name, json::array devices, const std::set<std::string>& pods,
                       std::string_view owner = "") {
    return api.store.Put(ClaimKey(name), ClaimObject(name, std::move(devices), pods, owner))["metadata"]["uid"]
        .String();
  }
  std::string PutPair(const std::set<std::string>& pods) {
    return PutClaim("pair", {AllocatedDevice("left", "gear", "0"), AllocatedDevice("right/big", "gear", "1")}, pods);
  }

  Texts CdiOf(const PodPtr& pod, size_t container) {
    cri::ContainerEdits edits;
    claims().Edit(*pod, pod->spec.containers.at(container), edits);
    return edits.cdi_devices;
  }
  Holdings HoldingsOf(const PodPtr& pod, size_t container) {
    Holdings holdings;
    claims().Describe(*pod, pod->spec.containers.at(container), holdings);
    return holdings;
  }

  SomeLoop loop;
  FakeApi api{loop};
  ApiServer server{loop, api};
  FakeDriver gear{loop, api.store, "gear"};
  FakeDriver tape{loop, api.store, "tape"};
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  std::set<std::string> woken;
  std::unique_ptr<DynamicResources> agent;
  Subscription changes;
};

}  // namespace podloop::dra
