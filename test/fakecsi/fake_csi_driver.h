#pragma once

#include <map>
#include <set>

#include "agent/plugins/csi/driver.h"
#include "base/loop/async.h"
#include "base/rpc/service.h"

namespace podloop::csi {

// A CSI driver that refuses, and notes as a breach, whatever the contract forbids. As a real one does, it goes on with
// a call whose caller has left, and meanwhile answers Aborted for that volume.
class FakeDriver {
 public:
  enum class Verb { kStage, kPublish, kUnpublish, kUnstage, kExpand, kMeasure };
  struct Work {
    Verb verb;
    std::string volume;
    std::string path;
  };
  struct Fault {
    Duration delay{};
    std::optional<rpc::Failure> failure{};  // Nothing is done, unless:
    bool done_anyway = false;
    bool hangs = false;  // The caller hears nothing.
  };

  FakeDriver(Loop& loop, std::string name);

  const std::string& name() const { return name_; }
  const rpc::Service& service() const { return service_; }
  // For a loop that has no sockets.
  std::unique_ptr<Channel> InProcess();
  // Its work is cut short and its calls break off. What it has mounted stays.
  void SetUp(bool up);
  void Reboot();
  static std::string_view NameOf(Verb verb);

  Capabilities capabilities{Capability::kStage};
  wire::Info info;
  std::function<Fault(const Work&)> fault;
  std::function<void(const Work&)> on_work;  // Just before it takes effect, also for a repeat.

  std::map<std::string, std::string> staged;     // From volume to path.
  std::map<std::string, std::string> published;  // From path to volume.
  std::vector<std::string> calls;                // Such as "Stage", as they arrive, but for kMeasure.
  wire::Stage last_stage;
  wire::Publish last_publish;
  wire::Expand last_expand;
  std::string breach;  // The first.

 private:
  class Local;
  using Answer = rpc::Answer<rpc::Empty>;
  using Effect = std::function<std::string()>;  // Returns a breach, or nothing.
  struct Pending;

  Task<Answer> Serve(Work work, Effect effect);
  Task<> Carry(Work work, Effect effect, Fault met, std::shared_ptr<Pending> pending);
  Task<rpc::Answer<wire::Usage>> Measure(wire::Measure request);
  std::string Stage(const wire::Stage& request);
  std::string Publish(const wire::Publish& request);
  std::string Unpublish(const wire::Undo& request);
  std::string Unstage(const wire::Undo& request);
  std::string Expand(const wire::Expand& request);

  Loop& loop_;
  std::string name_;
  rpc::Service service_;
  bool up_ = true;
  Condition went_down_;
  std::set<std::string> busy_;
  TaskGroup work_;
};

}  // namespace podloop::csi
