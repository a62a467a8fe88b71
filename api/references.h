#pragma once

#include <memory>

#include "api/pod.h"
#include "base/loop/task.h"
#include "base/result.h"

namespace podloop {

// A ConfigMap or a Secret.
struct DataObject {
  DataKind kind = DataKind::kConfigMap;
  std::string ns = "default";
  std::string name;
  std::string type;       // A Secret's type.
  StringMap data;         // Decoded bytes; a Secret's stringData is merged in.
  StringMap binary_data;  // A ConfigMap's binaryData, which volumes see and the environment does not.
  std::string uid{};      // A cluster's Secret has one.
  bool operator==(const DataObject&) const = default;
};
using DataPtr = std::shared_ptr<const DataObject>;

struct ServiceAccount {
  std::string uid;
  StringMap annotations;
};

// Both in PEM.
struct PodCredential {
  std::string key;
  std::string chain;
};

struct LocalVolume {
  std::string path;  // A folder or a block device.
  std::string fs_type;
};

// A PersistentVolume that is for a volume driver to serve.
struct PersistentVolume {
  std::string name;
  std::variant<LocalVolume, NfsVolume, CsiVolume, UnsupportedVolume> source;
  bool block = false;  // volumeMode: Block
  std::vector<std::string> access_modes;
  std::vector<std::string> mount_options;
  std::string json;  // What the rest was read from, for the local copy.
};

// A claim's volume, or one that a driver has set up.
struct BoundVolume {
  HostPathVolume host_path;       // Its place on this node. The path is empty while it waits for a driver.
  bool honours_fs_group = false;  // The host gives it to the pod's fsGroup, and has it relabelled.
  bool read_only = false;
  std::optional<int64_t> group;  // From pv.beta.kubernetes.io/gid, for the pod's processes to be in.
  bool selinux_relabel = false;
  std::shared_ptr<const PersistentVolume> persistent;  // Null for a hostPath volume, and for one that is inline.

  bool IsBlock() const { return persistent && persistent->block; }
};

// Answers what a pod refers to. Each source has its own, so files never satisfy a cluster pod, nor the reverse.
// kNotFound means that the object is known to be absent, which alone satisfies `optional`.
class References {
 public:
  virtual ~References() = default;
  virtual Task<Result<DataPtr>> Data(PodPtr pod, DataKind kind, std::string name) = 0;
  virtual Task<Result<BoundVolume>> Claim(PodPtr pod, ClaimVolume claim) = 0;
  virtual Task<Result<StringMap>> ServiceVariables(PodPtr pod) = 0;

  // Only a cluster has the rest.
  virtual Task<Result<std::string>> Token(PodPtr /*pod*/, TokenProjection /*token*/) {
    co_return Error{"a service account token needs a cluster", Code::kInvalid};
  }
  // The CRI handler for spec.runtime_class; empty for the default.
  virtual Task<Result<std::string>> RuntimeHandler(PodPtr pod) {
    if (pod->spec.runtime_class.empty()) co_return std::string();
    co_return Error{"spec.runtimeClassName needs a cluster", Code::kInvalid};
  }
  // PEM, which is empty if an optional source has no bundle.
  virtual Task<Result<std::string>> TrustBundle(PodPtr /*pod*/, TrustBundleProjection /*source*/) {
    co_return Error{"there are no trust bundles without a cluster"};
  }
  // `source_name` tells the pod's sources apart.
  virtual Task<Result<PodCredential>> Certificate(PodPtr /*pod*/, std::string /*source_name*/,
                                                  CertificateProjection /*source*/) {
    co_return Error{"there are no pod certificates without a cluster"};
  }
  virtual Task<Result<ServiceAccount>> Account(PodPtr /*pod*/) {
    co_return Error{"there are no service accounts without a cluster", Code::kNotFound};
  }
};

}  // namespace podloop
