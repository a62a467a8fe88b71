#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "api/container.h"
#include "base/json.h"

namespace podloop {

struct EmptyDirVolume {
  bool in_memory = false;
  std::optional<Quantity> size_limit;
  // Set for one in huge pages, which is in memory too. Zero stands for the one size that the pod asks for.
  std::optional<Quantity> huge_page_size{};
};

enum class HostPathType {
  kUnchecked,
  kDirectoryOrCreate,
  kDirectory,
  kFileOrCreate,
  kFile,
  kSocket,
  kCharDevice,
  kBlockDevice
};
struct HostPathVolume {
  std::string path;
  HostPathType type = HostPathType::kUnchecked;
};

struct KeyToPath {
  std::string key;
  std::string path;
  std::optional<int> mode;
};
struct DataProjection {
  DataRef object;
  std::vector<KeyToPath> items;  // Empty: every key.
};
struct DownwardFile {
  std::string path;
  std::variant<FieldRef, ResourceRef> value;
  std::optional<int> mode;
};
struct TokenProjection {
  std::string path;
  std::string audience;
  Seconds lifetime{3600};
};
// One ClusterTrustBundle by its name, or all of a signer's that the selector matches.
struct TrustBundleProjection {
  std::string path;
  std::string name;
  std::string signer;
  std::optional<std::string> selector;  // As a query spells it. Without one, no bundle matches.
  bool optional = false;
};
// A path that is empty gets no file.
struct CertificateProjection {
  std::string signer;
  std::string key_type;
  std::optional<Seconds> max_lifetime;
  std::string bundle_path;
  std::string key_path;
  std::string chain_path;
  StringMap user_annotations;
};
using Projection =
    std::variant<DataProjection, DownwardFile, TokenProjection, TrustBundleProjection, CertificateProjection>;

// configMap, secret, downwardAPI and projected volumes are all files that the agent writes.
struct FilesVolume {
  enum class Kind { kConfigMap, kSecret, kDownwardApi, kProjected };
  Kind kind = Kind::kProjected;
  std::vector<Projection> sources;
  int default_mode = 0644;
};

struct ClaimVolume {
  std::string claim_name;  // For a generic ephemeral volume, <pod>-<volume>.
  bool read_only = false;
  bool ephemeral = false;
};

struct NfsVolume {
  std::string server;
  std::string path;
  bool read_only = false;
};

struct SecretName {
  std::string ns;    // Empty for the pod's own.
  std::string name;  // Empty if there is no such Secret.
};
// A pod's inline volume, which has only the publish secret and no handle, or a PersistentVolume's source.
struct CsiVolume {
  std::string driver;
  std::string handle;
  std::string fs_type;
  StringMap attributes;
  SecretName stage_secret;
  SecretName publish_secret;
  SecretName expand_secret;
  bool read_only = false;
};

struct ImageVolume {
  std::string reference;
  PullPolicy pull_policy = PullPolicy::kIfNotPresent;
};

// A kind that podloop cannot mount.
struct UnsupportedVolume {};

struct Volume {
  std::string name;
  std::variant<EmptyDirVolume, HostPathVolume, FilesVolume, ClaimVolume, CsiVolume, NfsVolume, ImageVolume,
               UnsupportedVolume>
      source;
};

}  // namespace podloop
