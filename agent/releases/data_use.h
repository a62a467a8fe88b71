#pragma once

// What a pod takes from ConfigMaps and Secrets.

#include <map>
#include <set>

#include "api/references.h"

namespace podloop {

// An object in its pod's namespace.
struct DataName {
  DataKind kind = DataKind::kConfigMap;
  std::string name;
  auto operator<=>(const DataName&) const = default;
};
inline DataName NameOf(const DataRef& ref) { return {ref.kind, ref.name}; }
// "ConfigMap tax"
std::string Describe(const DataName& object);
// In the kubelet's words.
Error NotFound(const DataName& object);

// Null for an object that is absent.
using DataSet = std::map<DataName, DataPtr>;
DataPtr FindIn(const DataSet& data, const DataName& object);
bool SameData(const DataPtr& one, const DataPtr& other);

std::set<DataName> DataNamesOf(const PodSpec& spec);
// Without the pull secrets, for which running containers have no use.
std::set<DataName> DataOfContainers(const PodSpec& spec);
// What a container reads only as it starts.
std::set<DataName> DataOfEnvironment(const PodSpec& spec);
// From the source and the namespace of `pod`.
Task<DataSet> ReadData(References& references, PodPtr pod, std::set<DataName> objects);

// Fails if an object or a key that the pod cannot do without is missing.
Status CheckData(const Pod& pod, const DataSet& data);
// For a pod with podloop.io/restart-on-config-change, a fingerprint that changes whenever an object that its containers
// use does. For any other pod it is empty.
std::string ConfigOf(const Pod& pod, const DataSet& data);

}  // namespace podloop
