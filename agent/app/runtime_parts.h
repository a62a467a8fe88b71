#pragma once

#include "agent/app/agent.h"
#include "agent/app/node_basics.h"
#include "agent/app/runtime_adapters.h"
#include "agent/loop/core.h"
#include "probes/transport/real_prober.h"
#include "runtime/cri/cri_client.h"
#include "runtime/host/linux_pod_host.h"
#include "runtime/images/credential_providers.h"
#include "runtime/images/image_guard.h"
#include "runtime/mounters/inherited_driver.h"
#include "runtime/mounters/local_driver.h"
#include "runtime/mounters/nfs_driver.h"
#include "runtime/pleg/pidfd_watcher.h"
#include "runtime/runtime_monitor.h"

namespace podloop {

// What pods are made with: the runtime, images, cgroups, volumes and probes. The simulator has fakes in their place.
class RuntimeParts {
  NodeBasics& basics_;
  Agent::RuntimeCheck check_runtime_;
  UvLoop& loop_ = basics_.loop;
  const Settings& settings_ = basics_.settings;
  NfsDriver nfs_{loop_, settings_.paths, basics_.Programs()};
  LocalDriver local_volumes_{loop_, settings_.paths, basics_.Programs()};
  InheritedDriver inherited_volumes_{loop_, settings_.paths};

 public:
  RuntimeParts(NodeBasics& basics, Agent::RuntimeCheck check_runtime)
      : basics_(basics), check_runtime_(std::move(check_runtime)) {}

  // After CSI's, if there is one, since the first driver that serves a volume gets it.
  void AddVolumeDrivers() {
    host.AddVolumeDriver(nfs_);
    host.AddVolumeDriver(local_volumes_);
    host.AddVolumeDriver(inherited_volumes_);
  }

  RuntimeFor Views() {
    return [this](PodPtr pod) { return TrackedRuntime(cri, calls, std::move(pod)); };
  }

  // For a stage that releases pods, whose pull secrets come from `references`.
  ReleaseHost HostFor(References& references, const Core& core) {
    ReleaseHost release_host = ReleaseHostOf(loop_, Views(), images, references, settings_.paths);
    release_host.judge_edits = std::bind_front(&Core::JudgeEdits, &core);
    return release_host;
  }

  void WriteMetrics(MetricsWriter& writer) const {
    calls.WriteMetrics(writer);
    host.WriteMetrics(writer);
    credential_providers.WriteMetrics(writer);
  }

  CgroupTree cgroups{settings_.cgroups};
  CriClient cri{loop_, settings_.runtime, [this](int socket) {
                  cgroups.DoubtDriver();
                  return check_runtime_(socket);
                }};
  CallTracker calls{loop_, basics_.recorder, settings_.runtime.request_timeout};
  TrackedRuntime tracked{cri, calls};  // For calls that are no pod's.
  RuntimeMonitor monitor{loop_, tracked};
  PidfdWatcher processes{loop_};
  ImageGuard image_guard{loop_, settings_.images, CheckpointFolder(settings_.paths.root_dir)};
  CredentialProviders credential_providers{loop_, settings_.images.credential_providers, basics_.Programs()};
  ImagePuller images{loop_,        settings_.images,     settings_.paths.root_dir, basics_.recorder,
                     &image_guard, &credential_providers};
  LinuxPodHost host{loop_, settings_, basics_.node, tracked, monitor.health(), cgroups, basics_.recorder};
  RealProber prober{loop_, ExecThrough(Views())};
};

}  // namespace podloop
