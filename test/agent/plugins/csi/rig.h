#pragma once

#include <filesystem>

#include "agent/plugins/csi/storage.h"
#include "api/schema/volume_sources.h"
#include "base/rpc/server.h"
#include "test/fakecsi/attach_controller.h"
#include "test/fakecsi/fake_csi_driver.h"
#include "test/support/pods/fixtures.h"
#include "test/support/real_loop.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop::csi {

using Verb = FakeDriver::Verb;
using rpc::StatusCode;

inline constexpr std::string_view kInUse = "kubernetes.io/csi/disk.test^vol-1";
inline constexpr std::string_view kSamples = "test/samples/csi";

inline VolumeId TheVolume() { return {"disk.test", "vol-1"}; }

inline FakeDriver::Fault Failing(StatusCode status, std::string message = "injected") {
  Error error{std::move(message)};
  if (status == StatusCode::kUnavailable) error.code = Code::kUnavailable;
  if (status == StatusCode::kNotFound) error.code = Code::kNotFound;
  return {.failure = rpc::Failure{status, std::move(error)}};
}

inline json::value Json(std::string text) {
  std::ranges::replace(text, '\'', '"');
  return *ParseJson(text);
}

// A cluster's pod with one volume, "v". Its name is its uid too.
inline VolumeRequest RequestOf(const std::string& name, std::string_view source, std::string_view spec = "") {
  Pod pod = *PodWith("", fmt::format("serviceAccountName: robot, volumes: [{{name: v, {}}}], {}", source, spec));
  pod.uid = PodUid(name);
  pod.name = name;
  pod.source = Source::kApi;
  const auto shared = std::make_shared<const Pod>(std::move(pod));
  return {shared, shared->spec.volumes.data()};
}

// The claim "claim" is bound to the volume "pv". `csi` and `volume_spec` are more members of that, each after a comma.
inline VolumeRequest ClaimOf(const std::string& pod, std::string_view csi = "", std::string_view volume_spec = "",
                             std::string_view pod_spec = "") {
  VolumeRequest request = RequestOf(pod, "persistentVolumeClaim: {claimName: claim}", pod_spec);
  request.claim.persistent = ReadPersistentVolume(
      Json(fmt::format("{{'metadata': {{'name': 'pv'}}, 'spec': {{'accessModes': ['ReadWriteOnce'], "
                       "'csi': {{'driver': 'disk.test', 'volumeHandle': 'vol-1' {}}} {}}}}}",
                       csi, volume_spec)));
  return request;
}

// The agent's CSI on real folders. On a UvLoop it reaches the driver by gRPC; a SimLoop is for what takes minutes.
template <class AnyLoop>
struct Rig {
  static constexpr bool kReal = std::is_same_v<AnyLoop, UvLoop>;

  Rig() {
    driver.on_work = [this](const FakeDriver::Work& work) { Act(work); };
    if constexpr (kReal) server = std::move(*rpc::Server::Listen(loop, plugin.endpoint, driver.service()));
    SetSpec("'attachRequired': false");
    StartAgent();
  }
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() { CHECK(driver.breach.empty()); }

  // What a driver does on disk, but for mounting.
  void Act(const FakeDriver::Work& work) {
    if (work.verb == Verb::kStage || work.verb == Verb::kPublish)
      CHECK(PathExists(work.verb == Verb::kStage ? work.path : ParentOf(work.path)));
    if (work.verb == Verb::kPublish) std::filesystem::create_directory(work.path);
    if (also) also(work);
  }

  void StartAgent() {
    storage.reset();
    Dial dial = [this](const std::string&) { return driver.InProcess(); };
    if constexpr (kReal) dial = GrpcDial(loop);
    storage.emplace(Storage::Parts{api, node, recorder, "node", layout, 1min, RealDisk(layout, "node"), dial,
                                   [this](const PodUid& uid, const Cause& cause) { failed[uid.value] = Name(cause); }});
  }
  void Register() {
    ++plugin.id;
    REQUIRE(Run(storage->plugins().Register(plugin)));
  }
  void SetSpec(const std::string& members) {
    fake.store.Put({"csidrivers", "", "disk.test"}, Json("{'spec': {" + members + "}}"));
  }
  void FailEach(Verb verb, FakeDriver::Fault fault) {
    driver.fault = [=](const FakeDriver::Work& work) { return work.verb == verb ? fault : FakeDriver::Fault(); };
  }

  template <class T>
  T Run(Task<T> task) {
    if constexpr (kReal) {
      return Await(loop, std::move(task));
    } else {
      return loop.Await(std::move(task));
    }
  }
  bool Until(const std::function<bool()>& holds) {
    if constexpr (kReal) {
      return RunUntil(loop, holds);
    } else {
      return loop.RunUntil(holds, 10min);
    }
  }
  Result<BoundVolume> SetUp(const VolumeRequest& request) { return Run(storage->volumes().SetUp(request)); }
  Status TearDown(const std::string& pod) { return Run(storage->volumes().TearDown(PodUid(pod))); }
  // Every file below the root folder.
  Strings Files() const {
    Strings files;
    std::error_code gone;
    for (std::filesystem::recursive_directory_iterator at(layout.root, gone), end; at != end; at.increment(gone)) {
      if (at->is_regular_file(gone) || at->is_symlink(gone))
        files.push_back(at->path().string().substr(layout.root.size()));
    }
    std::ranges::sort(files);
    return files;
  }
  JsonView Object(const char* resource) const { return fake.store.Find({resource, "", "node"}); }
  std::string Metrics() const {
    MetricsWriter writer;
    storage->WriteMetrics(writer);
    return writer.Take();
  }

  AnyLoop loop;
  TempFolder folder;
  Layout layout{folder / "root"};
  FakeApi fake{loop};
  std::set<VolumeId> to_attach;
  AttachController controller{loop, fake, [this] { return to_attach; }};
  FakeDriver driver{loop, "disk.test"};
  std::function<void(const FakeDriver::Work&)> also;
  std::unique_ptr<rpc::Server> server;
  Plugin plugin{0, std::string(kCsiPluginType), "disk.test", folder / "csi.sock", {"1.0.0"}};
  ApiServer api{loop, fake};
  NodeFacts facts{.name = "node"};
  NodeWatch node{api, facts, nullptr};
  Recorder recorder;
  StringMap events;  // By reason.
  Subscription listening =
      recorder.Subscribe([this](const Pod*, const Event& event) { events[event.reason] = event.message; });
  StringMap failed;  // Pods, with the reason.
  std::optional<Storage> storage;
};
using GrpcRig = Rig<UvLoop>;
using SimRig = Rig<SimLoop>;

}  // namespace podloop::csi
