#include "agent/cluster/transport/certificate_rotation.h"

#include "agent/cluster/client/list_watch.h"
#include "base/log.h"
#include "base/net/certificates.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kRequestsPath = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
constexpr Duration kApprovalTimeout = 15min;

json::object RequestObject(const std::string& request_pem, bool serving) {
  json::object spec{
      {"request", EncodeBase64(request_pem)},
      {"signerName", serving ? "kubernetes.io/kubelet-serving" : "kubernetes.io/kube-apiserver-client-kubelet"},
      {"usages", json::array{"digital signature", serving ? "server auth" : "client auth"}}};
  return {{"apiVersion", "certificates.k8s.io/v1"},
          {"kind", "CertificateSigningRequest"},
          {"metadata", json::object{{"generateName", "csr-"}}},
          {"spec", std::move(spec)}};
}

// The certificate, or why there will be none; nothing while the request is pending.
std::optional<Result<std::string>> VerdictOn(JsonView request) {
  if (!request) return Error{"it was deleted"};
  for (const JsonView condition : request["status"]["conditions"].Items()) {
    if (const std::string type = condition["type"].String(); type == "Denied" || type == "Failed") {
      return Error{type + ": " + condition["message"].String()};
    }
  }
  if (!request["status"]["certificate"]) return std::nullopt;
  return DecodeBase64(request["status"]["certificate"].Text()).value_or("");
}

Task<Result<std::string>> AwaitVerdict(ApiServer& api, std::string name) {
  std::optional<Result<std::string>> verdict;
  Condition decided(api.loop());
  SingleObject handler([&](JsonView request) {
    if (!verdict) verdict = VerdictOn(request);
    if (verdict) decided.Notify();
  });
  TaskGroup watch;
  watch.Spawn(ListAndWatch(api, {std::string(kRequestsPath), "metadata.name=" + name}, handler));
  if (!verdict) co_await decided.WaitFor(kApprovalTimeout);
  co_return verdict.value_or(Error{"it was not approved and signed in " + FormatDuration(kApprovalTimeout)});
}

}  // namespace

Task<Result<KeyPair>> RequestCertificate(ApiServer& api, std::string node_name, std::vector<std::string> hosts) {
  const Result<SigningRequest> made = NewSigningRequest(node_name, hosts);
  if (!made) co_return made.error();
  auto create = api.Send("POST", std::string(kRequestsPath), RequestObject(made->request, !hosts.empty()));
  const ApiServer::Answer created = co_await create;
  if (!created) co_return created.error();
  const std::string name = JsonView(*created)["metadata"]["name"].String();
  log::Info("waiting for certificate signing request {} to be approved", name);
  const Result<std::string> certificate = co_await AwaitVerdict(api, name);
  if (!certificate) co_return Error{"certificate signing request " + name + ": " + certificate.error().message};
  co_return KeyPair{*certificate, made->key};
}

CertificateRotation::CertificateRotation(Loop& loop, Options options)
    : loop_(loop), options_(std::move(options)), hosts_changed_(loop) {
  options_.store.Recover();
  if (const Result<KeyPair> stored = ReadPemFile(options_.store.CurrentPath())) {
    if (const Status adopted = Adopt(*stored); !adopted) {
      log::Warn("ignoring {}: {}", options_.store.CurrentPath(), adopted.error().message);
    }
  }
  if (options_.renew == Renew::kAtOnce) due_at_ = {};
  tasks_.Spawn(RotateForever());
}

Status CertificateRotation::Adopt(KeyPair pair) {
  const Result<Validity> validity = ValidityOf(pair);
  if (!validity) return validity.error();
  const Duration tenth = (validity->not_after - validity->not_before) / 10;
  current_ = std::move(pair);
  expires_at_ = validity->not_after;
  due_at_ = options_.renew == Renew::kOnlyIfExpired ? expires_at_ : expires_at_ - tenth - loop_.Jitter(tenth * 2);
  return {};
}

bool CertificateRotation::IsDue() const {
  if (LacksHosts()) return false;
  return !current_ || loop_.WallNow() >= due_at_ || (options_.hosts && !CoversHosts(*current_, options_.hosts()));
}

Task<> CertificateRotation::RotateForever() {
  LastFailure failure;
  for (RetryDelay delay(2s, 20s);;) {
    // In short steps, because a certificate lives by the wall clock, which may be set.
    while (!IsDue()) {
      const Duration left = LacksHosts() ? Duration::max() : due_at_ - loop_.WallNow();
      co_await hosts_changed_.WaitFor(std::min<Duration>(left, 5min));
    }
    const std::optional<Status> outcome = co_await Unless(loop_, UntilHostsChange(), Rotate());
    if (!outcome) {
      co_await Sleep(loop_, delay.Next(loop_));  // Addresses that flap must not cause a flood.
    } else if (const Status& rotated = *outcome; rotated) {
      log::Info("{} is now valid until {}", options_.store.CurrentPath(), FormatTime(expires_at_));
      delay.Reset();
      failure.Clear();
      co_await Sleep(loop_, 10s);  // One that is due as soon as it is issued must not cause a flood.
    } else {
      ++failures_;
      if (failure.IsNews(rotated.error())) {
        log::Warn("cannot get a new {} certificate: {}; will retry", options_.store.prefix, rotated.error().message);
      }
      co_await Sleep(loop_, delay.Next(loop_));
    }
  }
}

Task<> CertificateRotation::UntilHostsChange() {
  const auto hosts = [this] { return options_.hosts ? options_.hosts() : std::vector<std::string>(); };
  const std::vector<std::string> asked = hosts();
  while (hosts() == asked) co_await hosts_changed_.Wait();
}

Task<Status> CertificateRotation::Rotate() {
  const Result<KeyPair> issued = co_await options_.request(loop_.WallNow() < expires_at_);
  if (!issued) co_return issued.error();
  if (const Result<Validity> validity = ValidityOf(*issued); !validity) co_return validity.error();
  auto save = [store = options_.store, pair = *issued, now = loop_.WallNow()] { return store.Save(pair, now); };
  Status done = co_await Offload(loop_, std::move(save));
  if (done) done = Adopt(*issued);
  if (done && options_.on_saved) options_.on_saved();
  co_return done;
}

}  // namespace podloop
