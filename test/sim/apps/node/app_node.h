#pragma once

#include "agent/apps/apps.h"
#include "test/sim/apps/node/chart.h"
#include "test/sim/apps/node/memory_claims.h"
#include "test/sim/apps/node/sim_kernel.h"
#include "test/simnode/sim_node.h"

namespace podloop {

// A container of a Chart's pod, as it sees itself.
struct AppProcess {
  // Empty where it reads nothing.
  struct Mounts {
    std::string config;
    std::string secret;
    std::set<std::string> claims;
  };
  PodUid uid;
  std::string pod;
  std::string app;
  std::string part;
  std::string command;
  int mark = 0;
  Mounts mounts;

  bool Crashes() const { return command == "crash" || mounts.config == "bad" || mounts.secret == "bad"; }
  bool Serves() const { return command == "serve" && !Crashes(); }
  // Such as "web:2:c:s".
  std::string Version() const;
};

// The apps stage and the Services in front of the real loop, on a simulated machine. The test plays the folder.
class AppNode : public SimNode, private PodSink {
 public:
  struct AppAgent {
    explicit AppAgent(AppNode& node);
    Checkpoints checkpoints;
    CallTracker calls;
    TrackedRuntime runtime;
    RuntimeMonitor monitor;
    ImagePuller images;
    StatusManager statuses;
    Services services;
    Apps apps;
    Core core;
  };

  explicit AppNode(uint64_t seed = 1);
  AppNode(const AppNode&) = delete;
  AppNode& operator=(const AppNode&) = delete;
  ~AppNode() override { Halt(); }

  // The agent has yet to read the folder.
  void Boot();
  void ReadFolder();
  void Halt();
  void CutPower(bool wipe = false);
  // These two tell an agent that has read the folder.
  void Write(const std::string& app, const Chart& chart);
  void Delete(const std::string& app);

  std::vector<const FakeContainer*> Alive() const;

  MemoryClaims claims{loop};
  SimKernel kernel{loop};
  std::set<std::string> missing_images;  // Which the registry lacks.
  std::map<ContainerId, AppProcess> processes;
  std::function<void(const AppProcess&, FakeBehaviour&)> adjust_behaviour;
  std::function<void(const std::vector<PodPtr>&)> on_wanted;
  std::unique_ptr<AppAgent> live;

 private:
  void Replace(Source source, std::vector<PodPtr> pods, bool complete) override;
  void Put(PodPtr pod) override { live->core.sink().Put(std::move(pod)); }
  void Remove(const PodUid& uid) override { live->core.sink().Remove(uid); }
  void Resync(const PodUid& uid) override { live->core.sink().Resync(uid); }

  void List();
  ReleaseHost Host();
  Task<Status> Mount(PodPtr pod);
  FakeBehaviour Behave(const FakeContainer& container);

  Settings settings_;
  std::map<std::string, AppReading> folders_;
  bool has_read_folder_ = false;
  std::map<PodUid, AppProcess::Mounts> mounts_;
  int salts_ = 0;
};

}  // namespace podloop
