#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "agent/cluster/references/certificates_api.h"
#include "agent/cluster/references/pod_key.h"
#include "api/pod.h"

namespace podloop {

// Makes PodCertificateRequests and waits for their signers, on one watch that is open only while some are waiting.
// It never sees a private key.
class CertificateRequests final : private WatchHandler {
 public:
  static constexpr Duration kLongestWait = 10min;

  struct Application {
    PodPtr pod;
    CertificateProjection source;
    KeyEvidence key;
  };
  struct Verdict {
    std::optional<std::string> refusal{};  // Such as "was denied: <reason>: <message>". Then there is nothing else.
    std::string chain{};
    // From the request's creation to its beginRefreshAt. This node's clock has no part in it.
    std::optional<Duration> refresh_after{};
  };

  // `node_uid` gives nothing while there is no Node.
  CertificateRequests(ApiServer& api, CertificatesApi& versions, std::string node_name,
                      std::function<std::string()> node_uid);

  // One request. Fails if it cannot be made, is deleted, or is not answered in time.
  Task<Result<Verdict>> Submit(Application application, std::function<void(const std::string& name)> on_created);

 private:
  class Pending;

  Task<Status> Create(const Application& application, std::string name);
  Task<> Watch();
  Pending* Find(JsonView request) const;

  void BeginList() override;
  void Listed(JsonView request) override { Changed(request); }
  void EndList() override;
  void Changed(JsonView request) override;
  void Deleted(JsonView request) override;
  void Failed(const Error& error) override { versions_.NoteFailure(CertificatesApi::kRequests, error); }

  ApiServer& api_;
  CertificatesApi& versions_;
  std::string node_name_;
  std::function<std::string()> node_uid_;
  std::map<std::string, Pending*> pending_;  // By <namespace>/<name>.
  TaskGroup watch_;
};

}  // namespace podloop
