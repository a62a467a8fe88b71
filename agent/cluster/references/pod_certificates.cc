#include "agent/cluster/references/pod_certificates.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/cluster/transport/pki.h"

namespace podloop {
namespace {

// A signer that asks for a refresh at once must not cause a flood.
constexpr Duration kShortestRefresh = 1min;
constexpr Duration kSuspensionCheck = 5min;

}  // namespace

PodCertificates::PodCertificates(ApiServer& api, CertificateRequests& requests, Recorder& recorder,
                                 std::function<void(const PodUid&)> on_issued)
    : api_(api),
      requests_(requests),
      recorder_(recorder),
      on_issued_(std::move(on_issued)),
      slow_keys_(api.loop(), 1),
      changed_(api.loop()) {}

Task<Result<PodCredential>> PodCertificates::Get(PodPtr pod, std::string source_name, CertificateProjection source) {
  const auto [place, is_new_pod] = pods_.try_emplace(pod->uid);
  if (is_new_pod) place->second.patient_until = api_.loop().Now() + kPatience;
  if (const auto [slot, is_new] = place->second.slots.try_emplace(source_name); is_new) {
    place->second.keepers.Spawn(KeepFresh(slot->second, pod, source));
  }
  for (;;) {
    const auto holder = pods_.find(pod->uid);
    if (holder == pods_.end() || !holder->second.slots.contains(source_name)) {
      co_return Error{"the pod has finished", Code::kUnavailable};
    }
    const Slot& slot = holder->second.slots.at(source_name);
    if (slot.credential) co_return *slot.credential;
    if (!api_.reachable() || api_.loop().Now() >= holder->second.patient_until) {
      co_return Error{fmt::format("no certificate from signer \"{}\" yet: {}", source.signer, slot.delay),
                      Code::kUnavailable};
    }
    co_await changed_.WaitUntil(holder->second.patient_until);
  }
}

void PodCertificates::Release(const PodUid& uid) {
  if (pods_.erase(uid) > 0) changed_.Notify();
}

Task<> PodCertificates::KeepFresh(Slot& slot, PodPtr pod, CertificateProjection source) {
  Loop& loop = api_.loop();
  for (;;) {
    // One key serves until it has a certificate, so that retries cost little.
    const PodKey key = co_await MakeKey(slot, pod, source);
    // The authorizer learns of a new pod a moment after we do, so the first retries come soon.
    RetryDelay after_mishap(100ms, 1min);
    RetryDelay after_refusal(1min, 15min);
    Result<Issued> issued = co_await Apply(slot, pod, source, key);
    while (!issued) {
      NoteFailure(slot, *pod, source, issued.error());
      co_await (issued.Is(Code::kDenied) ? Sleep(loop, after_refusal.Next(loop)) : api_.Pause(after_mishap.Next(loop)));
      issued = co_await Apply(slot, pod, source, key);
    }
    slot = {std::move(issued->credential), issued->expires_at, ""};
    changed_.Notify();
    on_issued_(pod->uid);
    co_await RestUntilRefresh(std::max(issued->refresh_in, kShortestRefresh));
  }
}

Task<PodKey> PodCertificates::MakeKey(Slot& slot, PodPtr pod, CertificateProjection source) {
  for (RetryDelay delay(1s, 15min);;) {
    // A node's worth of them at once would take every core from the pods, and every thread from the disk work.
    Semaphore::Permit turn;
    if (IsSlowToMake(source.key_type)) turn = co_await slow_keys_.Acquire();
    auto make = [type = source.key_type, uid = pod->uid.value] { return NewPodKey(type, uid); };
    Result<PodKey> key = co_await Offload(api_.loop(), std::move(make));
    turn = nullptr;
    if (key) {
      slot.delay = "its PodCertificateRequest is being made";
      co_return std::move(*key);
    }
    NoteFailure(slot, *pod, source, key.error());
    co_await Sleep(api_.loop(), delay.Next(api_.loop()));
  }
}

// kDenied if the signer has answered, but with nothing of use.
Task<Result<PodCertificates::Issued>> PodCertificates::Apply(Slot& slot, PodPtr pod, CertificateProjection source,
                                                             const PodKey& key) {
  std::string request;
  TimePoint created_at;
  const auto on_created = [&](const std::string& name) {
    request = fmt::format("PodCertificateRequest \"{}\"", name);
    created_at = api_.loop().Now();
    slot.delay = request + " waits for the signer";
  };
  CertificateRequests::Application application{std::move(pod), std::move(source), key.evidence};
  const Result<CertificateRequests::Verdict> verdict = co_await requests_.Submit(std::move(application), on_created);
  if (!verdict) co_return Error{verdict.error().message, Code::kUnavailable};
  if (verdict->refusal) co_return Error{request + " " + *verdict->refusal, Code::kDenied};
  const Result<Validity> validity = ValidityOf({verdict->chain, key.secret});
  if (!validity) co_return Error{request + " has an unusable answer: " + validity.error().message, Code::kDenied};
  const Duration lifetime = validity->not_after - validity->not_before;
  const Duration refresh_after = std::min(verdict->refresh_after.value_or(lifetime / 2), lifetime);
  co_return Issued{{key.secret, verdict->chain}, validity->not_after, refresh_after - (api_.loop().Now() - created_at)};
}

// The monotonic clock decides, but it stands still while the machine is suspended and a certificate ages. So the wall
// clock may end the rest too. If it has only been set forward, that costs one early refresh.
Task<> PodCertificates::RestUntilRefresh(Duration rest) {
  Loop& loop = api_.loop();
  const TimePoint due = loop.Now() + rest;
  const WallTime began = loop.WallNow();
  while (loop.Now() < due && loop.WallNow() - began < rest) {
    co_await Sleep(loop, std::min<Duration>(due - loop.Now(), kSuspensionCheck));
  }
}

// Without a credential, it is the volume that reports the failure.
void PodCertificates::NoteFailure(Slot& slot, const Pod& pod, const CertificateProjection& source, const Error& error) {
  if (std::exchange(slot.delay, error.message) == error.message || !slot.credential) return;
  recorder_.Send(&pod,
                 {Event::Kind::kWarning, "FailedCertificateRefresh",
                  fmt::format("no new certificate from signer \"{}\": {}; the pod keeps one that is valid until {}",
                              source.signer, error.message, FormatTime(slot.expires_at))});
}

}  // namespace podloop
