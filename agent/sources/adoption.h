#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>

#include "agent/loop/interfaces/pod_sink.h"
#include "agent/sources/same_workload.h"
#include "api/node.h"
#include "base/loop/checkpoints.h"
#include "runtime/runtime.h"
#include "runtime/spec/host_facts.h"

namespace podloop {

// Takes over static pods from the kubelet, whose UIDs podloop cannot compute. A pod whose namesake already runs what
// the manifest asks for is passed on under that sandbox's UID, for as long as this version of the manifest lasts.
// A source's pods are held until the runtime has said what it has; after that they pass straight through.
class Adoption final : public PodSink {
 public:
  using GrantedTo = std::function<Granted(const Pod&, const Container&)>;

  Adoption(Loop& loop, Runtime& runtime, Checkpoints& checkpoints, const NodeFacts& node, HostFacts host, PodSink& next,
           GrantedTo granted_to = {});

  void Replace(Source source, std::vector<PodPtr> pods, bool complete) override;
  void Put(PodPtr pod) override;
  void Remove(const PodUid& uid) override;
  void Resync(const PodUid& uid) override;

 private:
  struct Alias {
    PodUid uid;  // The kubelet's.
    Source source;
    PodPtr original{};  // The last pod that came in, and what went out for it.
    PodPtr renamed{};
  };
  // The pods of a source that may still have something to take over.
  struct Held {
    std::optional<std::list<PodPtr>> pods;  // Nothing until the source has spoken.
    std::map<PodUid, std::list<PodPtr>::iterator> places;
    bool complete = false;
    // By namespace/name, for the names that no pod has claimed yet.
    std::map<std::string, std::vector<cri::SandboxEntry>> sandboxes;
  };

  Task<> ListSandboxes();
  void Review();
  void Review(Held& held, const PodPtr& pod);
  void ReleaseSoon();
  const cri::SandboxEntry* ChooseSandbox(const Pod& pod, const std::vector<cri::SandboxEntry>& namesakes) const;
  Task<> Judge(PodPtr pod, cri::SandboxEntry sandbox);
  Task<Status> TryToAdopt(PodPtr pod, cri::SandboxEntry sandbox);
  void Release();
  void PassOn(Source source, std::vector<PodPtr> pods, bool complete);
  PodPtr Renamed(PodPtr pod);
  PodUid Renamed(const PodUid& uid) const;
  void Forget(const PodUid& uid);

  Loop& loop_;
  Runtime& runtime_;
  Checkpoints& checkpoints_;
  const NodeFacts& node_;
  HostFacts host_;
  PodSink& next_;
  GrantedTo granted_to_;
  std::map<PodUid, Alias> aliases_;  // By our UID.
  std::map<Source, Held> held_{{Source::kFile, {}}, {Source::kHttp, {}}};
  bool listed_ = false;
  std::set<PodUid> judging_;
  Timer release_;
  TaskGroup tasks_;
};

}  // namespace podloop
