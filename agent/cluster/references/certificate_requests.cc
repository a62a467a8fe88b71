#include "agent/cluster/references/certificate_requests.h"

#include <fmt/core.h>

#include "agent/cluster/client/tokens.h"
#include "agent/cluster/references/pem.h"
#include "base/net/url.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kLongestRefusal = 1024;

enum class KeyForm { kStubRequest, kProof };

// Who asks, beside the pod.
struct Applicant {
  std::string account;
  std::string account_uid;
  std::string node;
  std::string node_uid;
};

json::object PodCertificateRequest(const CertificateRequests::Application& application, const Applicant& applicant,
                                   std::string_view name, std::string_view version, KeyForm form) {
  const auto& [pod, source, key] = application;
  json::object spec{{"signerName", source.signer},
                    {"podName", pod->name},
                    {"podUID", pod->uid.value},
                    {"serviceAccountName", applicant.account},
                    {"serviceAccountUID", applicant.account_uid},
                    {"nodeName", applicant.node},
                    {"nodeUID", applicant.node_uid}};
  if (source.max_lifetime) spec["maxExpirationSeconds"] = source.max_lifetime->count();
  if (!source.user_annotations.empty()) spec["unverifiedUserAnnotations"] = ToJson(source.user_annotations);
  if (form == KeyForm::kStubRequest) {
    spec["stubPKCS10Request"] = EncodeBase64(key.stub_request);
  } else {
    spec["pkixPublicKey"] = EncodeBase64(key.public_key);
    spec["proofOfPossession"] = EncodeBase64(key.proof);
  }
  json::object metadata{{"name", name}, {"namespace", pod->ns}};
  metadata["ownerReferences"].emplace_array().emplace_back(
      json::object{{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", pod->name}, {"uid", pod->uid.value}});
  return {{"apiVersion", fmt::format("{}/{}", CertificatesApi::kGroup, version)},
          {"kind", "PodCertificateRequest"},
          {"metadata", std::move(metadata)},
          {"spec", std::move(spec)}};
}

// The v1beta1 of 1.35 drops the stub, which came in 1.36, and then misses the key.
bool WantsProof(const ApiServer::Answer& answer) {
  return answer.Is(Code::kInvalid) && answer.error().message.find("spec.pkixPublicKey") != std::string::npos;
}

// Nothing while the signer has not answered.
std::optional<CertificateRequests::Verdict> VerdictOfSigner(JsonView request) {
  const JsonView status = request["status"];
  for (const JsonView condition : status["conditions"].Items()) {
    const std::string_view type = condition["type"].Text();
    if (type == "Denied" || type == "Failed") {
      const std::string why = fmt::format("{}: {}", condition["reason"].Text(), condition["message"].Text());
      return {
          {.refusal = (type == "Denied" ? "was denied: " : "failed: ") + ValidUtf8(why.substr(0, kLongestRefusal))}};
    }
    if (type != "Issued") continue;
    const std::optional<WallTime> created = ParseTime(request["metadata"]["creationTimestamp"].Text());
    const std::optional<WallTime> refresh = ParseTime(status["beginRefreshAt"].Text());
    return {{.chain = Join(CertificateBlocks(status["certificateChain"].Text()), ""),
             .refresh_after = created && refresh ? std::optional(*refresh - *created) : std::nullopt}};
  }
  return std::nullopt;
}

}  // namespace

// A request that the watch looks out for, for as long as this lives.
class CertificateRequests::Pending {
 public:
  Pending(CertificateRequests& owner, std::string key)
      : decided(owner.api_.loop()), owner_(owner), key_(std::move(key)) {
    owner_.pending_[key_] = this;
  }
  Pending(const Pending&) = delete;
  Pending& operator=(const Pending&) = delete;
  ~Pending() {
    owner_.pending_.erase(key_);
    if (owner_.pending_.empty()) owner_.watch_.Cancel();
  }

  // Without a verdict, it has vanished.
  void End(std::optional<Verdict> outcome) {
    if (std::exchange(ended, true)) return;
    verdict = std::move(outcome);
    decided.Notify();
  }

  bool created = false;
  bool due_in_list = false;  // It is older than the list under way, which has not shown it yet.
  bool ended = false;
  std::optional<Verdict> verdict;
  Condition decided;

 private:
  CertificateRequests& owner_;
  std::string key_;
};

CertificateRequests::CertificateRequests(ApiServer& api, CertificatesApi& versions, std::string node_name,
                                         std::function<std::string()> node_uid)
    : api_(api), versions_(versions), node_name_(std::move(node_name)), node_uid_(std::move(node_uid)) {}

Task<Result<CertificateRequests::Verdict>> CertificateRequests::Submit(
    Application application, std::function<void(const std::string& name)> on_created) {
  // Named here, since the watch may tell of the verdict before the server has answered the creation.
  const std::string name = fmt::format("req-{:016x}", api_.loop().Random());
  Pending pending(*this, application.pod->ns + "/" + name);
  const Status created = co_await Create(application, name);
  if (!created) co_return Error{"cannot make a PodCertificateRequest: " + created.error().message};
  pending.created = true;
  on_created(name);
  if (watch_.empty()) watch_.Spawn(Watch());
  if (!pending.ended) co_await pending.decided.WaitFor(kLongestWait);
  if (pending.verdict) co_return std::move(*pending.verdict);
  co_return Error{fmt::format("PodCertificateRequest \"{}\" {}", name,
                              pending.ended ? "was deleted" : "had no answer in " + FormatDuration(kLongestWait))};
}

Task<Status> CertificateRequests::Create(const Application& application, std::string name) {
  const Pod& pod = *application.pod;
  const Result<std::string> version = co_await versions_.Version(CertificatesApi::kRequests);
  if (!version) co_return version.error();
  // Read each time, since an account that is made again has another uid.
  const std::string account_name = ServiceAccountOf(pod);
  const ApiServer::Answer account = co_await api_.Get(CorePath(pod.ns, "serviceaccounts", account_name));
  if (!account) co_return account.error();
  const Applicant applicant{account_name, JsonView(*account)["metadata"]["uid"].String(), node_name_, node_uid_()};
  if (applicant.node_uid.empty()) co_return Error{"the node is not registered yet"};

  const auto post = [&](KeyForm form) {
    return api_.Send("POST",
                     fmt::format("/apis/{}/{}/namespaces/{}/{}", CertificatesApi::kGroup, *version,
                                 EscapeUrlPart(pod.ns), CertificatesApi::kRequests),
                     PodCertificateRequest(application, applicant, name, *version, form));
  };
  ApiServer::Answer answer = co_await post(*version == "v1alpha1" ? KeyForm::kProof : KeyForm::kStubRequest);
  if (*version == "v1beta1" && WantsProof(answer)) answer = co_await post(KeyForm::kProof);
  if (answer) co_return Status();
  versions_.NoteFailure(CertificatesApi::kRequests, answer.error());
  co_return answer.error();
}

// The Node authorizer allows a watch with this selector only.
Task<> CertificateRequests::Watch() {
  return versions_.Follow(CertificatesApi::kRequests, *this, [this](std::string path) {
    return ListAndWatch(api_, {std::move(path), "spec.nodeName=" + node_name_}, *this);
  });
}

CertificateRequests::Pending* CertificateRequests::Find(JsonView request) const {
  const JsonView metadata = request["metadata"];
  const auto found = pending_.find(metadata["namespace"].String() + "/" + metadata["name"].String());
  return found == pending_.end() ? nullptr : found->second;
}

void CertificateRequests::BeginList() {
  for (const auto& [key, pending] : pending_) pending->due_in_list = pending->created;
}

void CertificateRequests::EndList() {
  for (const auto& [key, pending] : pending_) {
    if (pending->due_in_list) pending->End(std::nullopt);
  }
}

void CertificateRequests::Changed(JsonView request) {
  Pending* const pending = Find(request);
  if (pending == nullptr) return;
  pending->due_in_list = false;
  if (std::optional<Verdict> verdict = VerdictOfSigner(request)) pending->End(std::move(verdict));
}

void CertificateRequests::Deleted(JsonView request) {
  if (Pending* const pending = Find(request)) pending->End(VerdictOfSigner(request));
}

}  // namespace podloop
