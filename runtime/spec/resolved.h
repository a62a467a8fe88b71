#pragma once

#include "api/references.h"

namespace podloop {

// What a pod's references turned out to be.
struct Resolved {
  // An object that is not here is absent.
  std::map<std::pair<DataKind, std::string>, DataPtr> data;
  StringMap tokens;                             // By path, for one volume.
  std::map<size_t, std::string> trust_bundles;  // These two by their place in that volume's sources.
  std::map<size_t, PodCredential> credentials;
  StringMap service_variables;
  std::map<size_t, std::string> file_variables;            // By their place in the container's env.
  std::map<std::string, BoundVolume, std::less<>> claims;  // By volume name.
  bool recursive_read_only = false;                        // Whether the pod's runtime handler offers it.

  // Null if the object is absent and optional; an error if it is absent and required.
  Result<DataPtr> Find(const DataRef& ref) const;
};

// Adds the object to `resolved` if it exists. Fails only if that cannot be found out.
Task<Status> ResolveData(PodPtr pod, References& references, DataRef ref, Resolved& resolved);

// In the kubelet's words.
Error MissingKey(const DataRef& ref, std::string_view ns, std::string_view key);

}  // namespace podloop
