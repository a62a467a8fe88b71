#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "agent/cluster/references/certificate_requests.h"
#include "api/event.h"
#include "api/references.h"

namespace podloop {

// Gets a key and a certificate for each podCertificate source, and keeps them fresh. They are apart from Lookups, which
// may copy its answers to disk: these are only ever in memory, so an agent that restarts asks again.
class PodCertificates {
 public:
  // How long a pod's first set-up waits, for all its sources together. A prompt signer then causes no FailedMount, and
  // a silent one does not hold up the pod's other volumes.
  static constexpr Duration kPatience = 2s;

  // `on_issued` is called for a pod that has a new credential.
  PodCertificates(ApiServer& api, CertificateRequests& requests, Recorder& recorder,
                  std::function<void(const PodUid&)> on_issued);

  // The newest credential; or kUnavailable, and why there is none yet.
  Task<Result<PodCredential>> Get(PodPtr pod, std::string source_name, CertificateProjection source);
  void Release(const PodUid& uid);
  size_t size() const { return pods_.size(); }

 private:
  struct Slot {
    std::optional<PodCredential> credential;
    WallTime expires_at;
    std::string delay = "its key is being made";  // Why there is no credential.
  };
  struct Holder {
    TimePoint patient_until;
    std::map<std::string, Slot> slots;  // By source name.
    TaskGroup keepers;
  };
  struct Issued {
    PodCredential credential;
    WallTime expires_at;
    Duration refresh_in;
  };

  Task<> KeepFresh(Slot& slot, PodPtr pod, CertificateProjection source);
  Task<PodKey> MakeKey(Slot& slot, PodPtr pod, CertificateProjection source);
  Task<Result<Issued>> Apply(Slot& slot, PodPtr pod, CertificateProjection source, const PodKey& key);
  Task<> RestUntilRefresh(Duration rest);
  void NoteFailure(Slot& slot, const Pod& pod, const CertificateProjection& source, const Error& error);

  ApiServer& api_;
  CertificateRequests& requests_;
  Recorder& recorder_;
  std::function<void(const PodUid&)> on_issued_;
  Semaphore slow_keys_;
  Condition changed_;
  std::map<PodUid, Holder> pods_;
};

}  // namespace podloop
