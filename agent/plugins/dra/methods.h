#pragma once

#include <array>

#include "agent/plugins/dra/dra.pb.h"
#include "base/rpc/method.h"

namespace podloop::dra {

struct ServiceVersion {
  std::string_view name;  // As a plugin lists it when it registers.
  rpc::Method<ClaimsRequest, PrepareReply> prepare;
  rpc::Method<ClaimsRequest, UnprepareReply> unprepare;
};

inline constexpr std::array<ServiceVersion, 2> kServiceVersions{{
    {"v1.DRAPlugin",
     {"/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/NodePrepareResources"},
     {"/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/NodeUnprepareResources"}},
    {"v1beta1.DRAPlugin",
     {"/k8s.io.kubelet.pkg.apis.dra.v1beta1.DRAPlugin/NodePrepareResources"},
     {"/k8s.io.kubelet.pkg.apis.dra.v1beta1.DRAPlugin/NodeUnprepareResources"}},
}};

using HealthMethod = rpc::StreamingMethod<rpc::Empty, HealthReply>;
inline constexpr std::string_view kHealthV1Name = "v1.DRAResourceHealth";
inline constexpr HealthMethod kWatchHealthV1{"/v1.DRAResourceHealth/NodeWatchResources"};
inline constexpr HealthMethod kWatchHealthV1Alpha1{"/v1alpha1.DRAResourceHealth/NodeWatchResources"};

}  // namespace podloop::dra
