#pragma once

// A fake API server on a simulated clock, with a sync loop that only takes notes.

#include "agent/cluster/client/api_server.h"
#include "agent/loop/interfaces/pod_directory.h"
#include "agent/loop/interfaces/pod_sink.h"
#include "api/document/document.h"
#include "status/status_manager.h"
#include "test/fakeapi/fake_api.h"
#include "test/support/catch.h"
#include "test/support/memory_disk.h"
#include "test/support/sim_loop.h"

namespace podloop {

inline json::value Yaml(std::string_view text) { return ReadDocuments(text, "test").documents.at(0).value; }

// `spec` is YAML flow-style fields that follow the container.
inline json::value PodObject(const std::string& name, const std::string& spec = "") {
  return Yaml("{metadata: {name: " + name + ", namespace: default}, spec: {containers: [{name: app, image: app}], " +
              spec + "}}");
}

inline PodStatus StatusIn(Phase phase, bool ready = false) {
  return {.phase = phase, .conditions = {{.type = "Ready", .status = ready ? "True" : "False"}}};
}

inline std::function<FakeApi::Fault(const ApiRequest&)> Failing(std::string method, FakeApi::Fault fault,
                                                                int times = INT32_MAX) {
  return [=](const ApiRequest& request) mutable {
    return request.method == method && times-- > 0 ? fault : FakeApi::Fault::kNone;
  };
}

struct NotingLoop final : PodSink, PodDirectory {
  void Replace(Source /*source*/, std::vector<PodPtr> set, bool is_complete) override {
    pods.clear();
    for (const PodPtr& pod : set) pods[pod->uid] = pod;
    complete = is_complete;
    ++replaces;
  }
  void Put(PodPtr pod) override {
    pods[pod->uid] = pod;
    ++puts;
  }
  void Remove(const PodUid& uid) override { pods.erase(uid); }
  void Resync(const PodUid& uid) override { resyncs.push_back(uid); }

  std::vector<PodUid> Uids() const override { return {}; }
  std::optional<PodView> Find(const PodUid& /*uid*/) const override { return std::nullopt; }
  std::vector<Leftover> Leftovers() const override { return leftovers; }
  std::optional<Cause> WouldRefuse(const Pod& /*pod*/) const override { return std::nullopt; }
  Task<Status> Restart(PodUid /*uid*/, std::string /*why*/) override { co_return Status(); }
  Task<Status> Stop(PodUid /*uid*/) override { co_return Status(); }
  Task<Status> Start(PodUid /*uid*/) override { co_return Status(); }
  Task<> Evict(PodUid /*uid*/, Cause /*cause*/, Seconds /*grace*/, Duration /*back_off*/) override { co_return; }
  Task<> StopForShutdown(PodUid /*uid*/, Seconds /*grace*/) override { co_return; }

  PodPtr Named(std::string_view name) const {
    for (const auto& [uid, pod] : pods) {
      if (pod->name == name) return pod;
    }
    return nullptr;
  }

  std::map<PodUid, PodPtr> pods;
  std::vector<PodUid> resyncs;
  std::vector<Leftover> leftovers;
  bool complete = false;
  int replaces = 0;
  int puts = 0;
};

struct ApiRig {
  SimLoop loop;
  FakeApi fake{loop};
  ApiServer api{loop, fake};
  NotingLoop core;
  StatusManager statuses{loop};
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  Checkpoints checkpoints{loop, disk};
};

}  // namespace podloop
