#pragma once

// A node's references, on an API server that has the certificates group.

#include "agent/cluster/references/cluster_references.h"
#include "api/schema/pod_codec.h"
#include "test/agent/cluster/rig.h"

namespace podloop {

struct CertificatesRig : ApiRig {
  CertificatesRig() {
    Serve("v1");
    REQUIRE(loop.Await(api.Get("/api/v1/pods")));
    Boot();
  }
  void Serve(const std::string& version) {
    for (const char* resource : {"clustertrustbundles", "podcertificaterequests"}) {
      fake.versions[resource] = {"certificates.k8s.io/" + version};
    }
  }
  // The server restarts as another release.
  void Upgrade(const std::string& version) {
    fake.SetDown(true);
    loop.RunFor(1s);
    Serve(version);
    fake.SetDown(false);
  }
  // With --offline-autonomy.
  void Boot() {
    references.emplace(ClusterReferences::Parts{api, node, statuses, recorder, &checkpoints,
                                                [this] { return node_uid; },
                                                [this](const PodUid& uid) { core.Resync(uid); }});
  }
  PodPtr Run(const std::string& name) {
    fake.CreatePod(PodObject(name), "node");
    PodPtr pod = *DecodeApiPod(fake.FindPod(name), {});
    statuses.SetPodStatus(pod, {});
    return pod;
  }

  NodeFacts node{.name = "node"};
  std::string node_uid = "node-uid";
  Recorder recorder;
  std::optional<ClusterReferences> references;
};

}  // namespace podloop
