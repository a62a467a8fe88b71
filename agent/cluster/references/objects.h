#pragma once

// What Services, claims and volumes mean to a pod. Pure functions.

#include "api/node.h"
#include "api/references.h"

namespace podloop {

// A Secret keeps its uid, by which the records of image pulls know it.
Result<DataPtr> DecodeClusterData(JsonView object, DataKind kind);

// NAME_SERVICE_HOST and the rest; nothing for a Service without a cluster IP.
StringMap VariablesOfService(JsonView service);

// As in a volume's hostPath.type.
std::string_view HostPathTypeName(HostPathType type);
std::optional<HostPathType> HostPathTypeNamed(std::string_view name);

// The name of the PersistentVolume that the pod may use through this claim.
Result<std::string> VolumeOfClaim(JsonView claim, const ClaimVolume& asked, const Pod& pod);
// Where that volume is on this node, or what a driver needs to put it there.
Result<BoundVolume> PlaceOfVolume(JsonView volume, JsonView claim, const NodeFacts& node);

}  // namespace podloop
