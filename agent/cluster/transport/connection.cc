#include "agent/cluster/transport/connection.h"

#include "base/files.h"
#include "base/log.h"

namespace podloop {
namespace {

CertificateStore ClientStore(const ClusterSettings& settings) {
  return {AbsolutePath(settings.cert_dir), "kubelet-client"};
}

bool HasUnexpiredCertificate(const Kubeconfig& config, WallTime now) {
  const Result<KeyPair> identity = ReadIdentity(config);
  return identity && IsUnexpired(*identity, now);
}

}  // namespace

Result<ChosenKubeconfig> ChooseKubeconfig(const ClusterSettings& settings, WallTime now) {
  Result<Kubeconfig> own = LoadKubeconfig(settings.kubeconfig);
  if (settings.bootstrap_kubeconfig.empty() || (own && HasUnexpiredCertificate(*own, now))) {
    if (!own) return Error{"--kubeconfig: " + own.error().message, Code::kInvalid};
    return ChosenKubeconfig{std::move(*own)};
  }
  const Result<Kubeconfig> bootstrap = LoadKubeconfig(settings.bootstrap_kubeconfig);
  if (!bootstrap && !own) {
    return Error{"--kubeconfig: " + own.error().message + "; --bootstrap-kubeconfig: " + bootstrap.error().message,
                 Code::kInvalid};
  }
  // The kubelet would exit, and leave static pods untended because a certificate ran out.
  if (!bootstrap) {
    log::Warn("{} holds no valid certificate, and --bootstrap-kubeconfig cannot be used: {}", settings.kubeconfig,
              bootstrap.error().message);
    return ChosenKubeconfig{std::move(*own)};
  }
  const std::string text = KubeconfigWithCertificate(*bootstrap, ClientStore(settings).CurrentPath());
  Status written = MakeFolders(ParentOf(settings.kubeconfig), 0755);
  if (written) written = WriteFileDurably(settings.kubeconfig, text, 0600);
  own = written ? LoadKubeconfig(settings.kubeconfig) : written.error();
  if (!own) return Error{"--kubeconfig: " + own.error().message, Code::kInvalid};
  return ChosenKubeconfig{std::move(*own), /*bootstrapping=*/true};
}

std::string CertifiedNodeName(const ClusterSettings& settings) {
  if (settings.kubeconfig.empty()) return "";
  const Result<Kubeconfig> config = LoadKubeconfig(settings.kubeconfig);
  const Result<KeyPair> identity = config ? ReadIdentity(*config) : config.error();
  return identity ? NodeNameIn(*identity) : "";
}

ClusterConnection::ClusterConnection(UvLoop& loop, const ClusterSettings& settings, std::string node_name,
                                     ChosenKubeconfig chosen)
    : loop_(loop),
      settings_(settings),
      node_name_(std::move(node_name)),
      store_(ClientStore(settings)),
      client_(loop, chosen.config, settings.rotate_certificates ? store_.CurrentPath() : "",
              [this] {
                api_.Reconnect();
                api_.RetrySoon();
              }),
      api_(loop, client_, RateLimit::PerSecond(settings.api_qps, settings.api_burst),
           RateLimit::PerSecond(settings.event_qps, settings.event_burst)) {
  if (!settings.rotate_certificates && !chosen.bootstrapping) return;
  rotation_ = std::make_unique<CertificateRotation>(
      loop,
      CertificateRotation::Options{
          .store = store_,
          .renew = settings.rotate_certificates ? SeedStore(chosen.config) : CertificateRotation::Renew::kOnlyIfExpired,
          .request = [this](bool has_valid_one) { return RequestClientCertificate(has_valid_one); },
          .on_saved = [this] { client_.ReloadCredentials(); }});
}

// `kubeadm init` puts a certificate inline, and points the kubeconfig at the store once it finds one there.
CertificateRotation::Renew ClusterConnection::SeedStore(const Kubeconfig& config) {
  using enum CertificateRotation::Renew;
  const WallTime now = loop_.WallNow();
  store_.Recover();
  const Result<KeyPair> stored = ReadPemFile(store_.CurrentPath());
  const Result<KeyPair> given = ReadIdentity(config);
  if ((stored && IsUnexpired(*stored, now)) || !given || !IsUnexpired(*given, now)) return kWhenDue;
  if (const Status saved = store_.Save(*given, now); !saved) log::Warn("{}", saved.error().message);
  return config.key.data.empty() ? kWhenDue : kAtOnce;
}

// The bootstrap file is read for each attempt, so a fresh token needs no restart.
Task<Result<KeyPair>> ClusterConnection::RequestClientCertificate(bool has_valid_one) {
  Result<Kubeconfig> bootstrap = Error{"not needed"};
  if (!has_valid_one && !settings_.bootstrap_kubeconfig.empty()) {
    auto load = [path = settings_.bootstrap_kubeconfig] { return LoadKubeconfig(path); };
    bootstrap = co_await Offload(loop_, std::move(load));
  }
  if (!bootstrap) co_return co_await RequestCertificate(api_, node_name_, {});
  HttpsApiClient client(loop_, std::move(*bootstrap));
  ApiServer api(loop_, client);
  co_return co_await RequestCertificate(api, node_name_, {});
}

}  // namespace podloop
