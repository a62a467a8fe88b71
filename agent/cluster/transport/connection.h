#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/cluster/transport/certificate_rotation.h"
#include "agent/cluster/transport/https_client.h"
#include "api/settings.h"

namespace podloop {

// The kubeconfig that the agent starts with.
struct ChosenKubeconfig {
  Kubeconfig config;
  bool bootstrapping = false;  // The first certificate is still to be asked for.
};
// --kubeconfig if it holds an unexpired certificate or there is no --bootstrap-kubeconfig. Otherwise it is written
// anew, for the bootstrap file's cluster and the certificate to come. Blocks.
Result<ChosenKubeconfig> ChooseKubeconfig(const ClusterSettings& settings, WallTime now);

// The node that --kubeconfig's client certificate stands for. Empty if there is none or it is no node's. Blocks.
std::string CertifiedNodeName(const ClusterSettings& settings);

// The way to the API server, with the client certificate obtained and renewed in the background.
class ClusterConnection {
 public:
  ClusterConnection(UvLoop& loop, const ClusterSettings& settings, std::string node_name, ChosenKubeconfig chosen);

  ApiServer& api() { return api_; }
  const ApiServer& api() const { return api_; }
  std::string server() const { return client_.server().Text(); }
  // Null unless the agent manages the certificate.
  const CertificateRotation* rotation() const { return rotation_.get(); }

 private:
  CertificateRotation::Renew SeedStore(const Kubeconfig& config);
  Task<Result<KeyPair>> RequestClientCertificate(bool has_valid_one);

  UvLoop& loop_;
  const ClusterSettings& settings_;
  std::string node_name_;
  CertificateStore store_;
  HttpsApiClient client_;
  ApiServer api_;
  std::unique_ptr<CertificateRotation> rotation_;
};

}  // namespace podloop
