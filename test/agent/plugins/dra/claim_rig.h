#pragma once

#include "agent/plugins/dra/state_codec.h"
#include "base/net/url.h"
#include "test/agent/plugins/dra/rig.h"
#include "test/support/sim_loop.h"

namespace podloop::dra {

using Fault = FakeDriver::Fault;

struct ClaimRig : World<SimLoop> {
  ClaimRig() {
    api.intercept = [this](const ApiRequest& request) -> std::optional<ApiReply> {
      if (request.method != "DELETE") return std::nullopt;
      sweeps.push_back(UnescapeUrlPart(request.path.substr(request.path.find('=') + 1)).value());
      return ApiReply{sweep_status, "{}"};
    };
    Restart();
    Register(gear);
  }

  // As after SIGKILL. No driver is registered yet.
  void Restart() {
    tasks.Cancel();
    loop.DropBlockingWork();
    Open([this](const Plugin& plugin) { return (plugin.name == "gear" ? gear : tape).EndpointAt(plugin.endpoint); });
  }
  Plugin Register(FakeDriver& driver, const std::string& endpoint = "first") {
    const Plugin plugin{++last_id, "DRAPlugin", driver.name(), endpoint};
    driver.Listen(endpoint);
    REQUIRE(loop.Await(agent->handler().Register(plugin)));
    return plugin;
  }
  static std::string ErrorOf(const Status& status) { return status ? "" : status.error().message; }
  std::string Reserve(const PodPtr& pod, Occasion occasion = Occasion::kNewSandbox) {
    return ErrorOf(loop.Await(claims().Reserve(pod, occasion)));
  }
  std::string Release(const PodPtr& pod) { return ErrorOf(loop.Await(claims().Release(pod->uid))); }
  void Begin(Task<Status> task, Outcome<Status>& outcome) {
    tasks.Spawn(StoreOutcome(std::move(task), outcome, ended));
  }
  Claims OnDisk() { return *DecodeState(disk->files.at(StateFile::kName)); }

  PodPtr a = PodWithClaims("a", {"pair"});
  PodPtr b = PodWithClaims("b", {"pair"});
  std::string pair = PutPair({"a", "b"});
  Texts sweeps;
  int sweep_status = 200;
  uint64_t last_id = 0;
  Outcome<Status> first, second;
  Condition ended{loop};
  TaskGroup tasks;
};

}  // namespace podloop::dra
