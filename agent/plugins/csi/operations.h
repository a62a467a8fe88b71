#pragma once

#include "agent/plugins/csi/attachments.h"
#include "agent/plugins/csi/disk.h"
#include "agent/plugins/csi/expansion.h"
#include "agent/plugins/csi/volume_meter.h"
#include "agent/plugins/csi/volume_state.h"
#include "api/reason.h"

namespace podloop::csi {

struct Tools {
  ApiServer& api;
  Recorder& recorder;
  Drivers& drivers;
  Attachments& attachments;
  VolumeMeter& meter;
  const Layout& layout;
  std::string node_name;
  std::shared_ptr<Disk> disk;  // Shared with jobs, which may outlive the rest.
  std::function<void(const PodUid&, Cause)> fail_pod;
};

// Carries out one volume's steps, one at a time, and keeps its state true to what may have been done. Demands change
// while it waits, but no publication is erased.
class Operations {
 public:
  Operations(const Tools& tools, VolumeState& state)
      : tools_(tools), state_(state), expansion_(tools.api, tools.recorder, tools.layout, tools.node_name) {}

  Task<Status> Publish(Publication& publication);
  Task<Status> Refresh(Publication& publication);
  Task<Status> Unpublish(Target target, Publication& publication);
  Task<Status> Unstage();

  // What the step under way is waiting for.
  const std::string& awaited() const { return awaited_; }

 private:
  Task<Result<DriverPtr>> AwaitDriver();
  Task<Result<Terms>> AskTerms(DriverPtr driver);
  Task<Status> AwaitAttachment(const Publication& publication, Terms& terms);
  Task<Status> Stage(DriverPtr driver, UsePtr use, Terms terms);
  Task<Status> CallPublish(DriverPtr driver, Publication& publication, Terms terms);
  Task<Status> Undo(DriverPtr driver, rpc::Method<wire::Undo, rpc::Empty> method, std::string path);
  void NoteCall(std::string_view method);
  // Runs `work(disk)` off the loop.
  template <class Work>
  auto OnDisk(Work work, std::string awaited = "its folders do not answer");

  const Tools& tools_;
  VolumeState& state_;
  Expansion expansion_;
  StringMap publish_context_;
  std::string awaited_;
};

}  // namespace podloop::csi
