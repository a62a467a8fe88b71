#pragma once

// Between podloop's CRI types and the messages on the wire. For the client and the fake runtime's server only.

#include "runtime/cri/cri.pb.h"
#include "runtime/cri_types.h"
#include "runtime/operation.h"

namespace podloop::wire {

// These enums are sent as their numbers.
static_assert(static_cast<int>(Protocol::kUdp) == 1 && static_cast<int>(Protocol::kSctp) == 2);
static_assert(static_cast<int>(Propagation::kHostToContainer) == 1 &&
              static_cast<int>(Propagation::kBidirectional) == 2);
static_assert(static_cast<int>(cri::NamespaceMode::kNode) == 2 && static_cast<int>(cri::NamespaceMode::kTarget) == 3);
static_assert(static_cast<int>(SecurityProfile::Type::kUnconfined) == 1 &&
              static_cast<int>(SecurityProfile::Type::kLocalhost) == 2);
static_assert(static_cast<int>(InstanceState::kRunning) == 1 && static_cast<int>(InstanceState::kExited) == 2);

using Pairs = google::protobuf::RepeatedPtrField<Pair>;

// Such as /runtime.v1.ImageService/PullImage.
std::string_view PathOf(Operation operation);
bool IsImageOperation(Operation operation);

void Put(const StringMap& map, Pairs& pairs);
void Put(const cri::SandboxMetadata& metadata, SandboxMetadata& message);
void Put(const cri::LinuxResources& resources, Resources& message);
void Put(const cri::Mount& mount, Mount& message);
void Put(const cri::SandboxConfig& config, SandboxConfig& message);
void Put(const cri::ContainerConfig& config, ContainerConfig& message);
template <class Range, class Repeated>
void PutAll(const Range& values, Repeated& repeated) {
  repeated.Add(values.begin(), values.end());
}

template <class Repeated>
auto AllOf(const Repeated& repeated) {
  return std::vector<typename Repeated::value_type>(repeated.begin(), repeated.end());
}

// Empty if the key is absent.
std::string ValueOf(const Pairs& pairs, std::string_view key);
// The top-level "pid" of a runtime's verbose JSON; 0 if it has none.
int PidIn(std::string_view json);

StringMap Read(const Pairs& pairs);
cri::SandboxMetadata Read(const SandboxMetadata& message);
cri::Mount Read(const Mount& message);
cri::Version Read(const VersionReply& message);
cri::RuntimeStatus Read(const RuntimeStatusReply& message);
cri::SandboxStatus Read(const SandboxStatusReply& message);
cri::SandboxEntry Read(const SandboxEntry& message);
cri::ContainerStatus Read(const ContainerStatusReply& message);
cri::ContainerEntry Read(const ContainerEntry& message);
cri::ExecOutput Read(const ExecSyncReply& message);
cri::ContainerStats Read(const ContainerStats& message);
cri::Image Read(const Image& message);
// It must list an image filesystem.
cri::ImageFilesystem Read(const FilesystemsReply& message);
inline std::string Read(const Text& message) { return message.value(); }

}  // namespace podloop::wire
