#include "agent/plugins/dra/preparer.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/plugins/dra/claim_rules.h"
#include "agent/plugins/registry/driver_text.h"

namespace podloop::dra {
namespace {

Error CallError(Verb verb, const std::string& driver, const ClaimName& claim, const Error& cause) {
  return Reworded(cause, fmt::format("{} of DRA driver {} for ResourceClaim {}: {}", MethodName(verb), driver,
                                     claim.Text(), cause.message));
}

Result<std::vector<Device>> VerdictOn(const std::string& uid, const Result<Verdicts>& answer) {
  if (!answer) return answer.error();
  const auto verdict = answer->find(uid);
  if (verdict == answer->end()) return Error{"the answer leaves this claim out"};
  if (!verdict->second) return Error{DriverText(verdict->second.error().message)};
  return verdict->second;
}

Status InRecordsWords(const Status& flushed) {
  return flushed ? flushed : Reworded(flushed.error(), "cannot record the pod's claims: " + flushed.error().message);
}

}  // namespace

const Claim* Preparer::Find(const ClaimName& name, const PodUid& user) const {
  const auto claim = claims_.find(name);
  return claim != claims_.end() && claim->second.users.contains(user) ? &claim->second : nullptr;
}

bool Preparer::IsUser(const PodUid& pod) const {
  return std::ranges::any_of(claims_, [&](const auto& claim) { return claim.second.users.contains(pod); });
}

void Preparer::NoteAllocation(const ClaimName& name, Claim read) {
  const auto recorded = claims_.find(name);
  if (recorded == claims_.end() || recorded->second.allocation || recorded->second.uid != read.uid) return;
  recorded->second.allocation = std::move(read.allocation);
  file_.Save(claims_);
}

Status Preparer::Join(const PodUid& pod, Claims wanted) {
  for (const auto& [name, claim] : wanted) {
    if (Status free = CheckAgainstRecord(name, claim, claims_); !free) return free;
    // Once it is recorded, the pod may be unable to leave without the driver, which may never be installed.
    for (const auto& [driver, part] : claim.parts) {
      const Status usable = drivers_.CheckUsable(driver);
      if (!usable) return CallError(Verb::kPrepare, driver, name, usable.error());
    }
  }
  for (auto& [name, claim] : wanted) {
    Claim& recorded = claims_[name];
    recorded.uid = claim.uid;
    recorded.users.insert(pod);
    recorded.parts.merge(claim.parts);
    recorded.allocation = std::move(claim.allocation);
  }
  if (!wanted.empty()) file_.Save(claims_);
  return {};
}

Task<Status> Preparer::Prepare(PodUid pod) {
  if (!IsUser(pod)) co_return {};
  const Status recorded = InRecordsWords(co_await file_.Flush());
  if (!recorded) co_return recorded;
  const Status prepared = co_await AskAllDrivers(Verb::kPrepare, pod);
  if (!prepared) co_return prepared;
  co_return InRecordsWords(co_await file_.Flush());
}

Task<Status> Preparer::Leave(PodUid pod) {
  Status outcome;
  // Others may join a claim and leave it again during a call.
  for (LeaveWhatNeedsNoCall(pod); outcome && IsUser(pod); LeaveWhatNeedsNoCall(pod)) {
    outcome = co_await AskAllDrivers(Verb::kUnprepare, pod);
  }
  if (IsUser(pod)) co_return outcome;
  // A full disk must not keep a pod from going. At worst a later agent unprepares the claims once more.
  std::ignore = co_await file_.Flush();
  co_return {};
}

void Preparer::LeaveWhatNeedsNoCall(const PodUid& pod) {
  const auto is_unprepared = [](const auto& part) { return part.second.preparation == Preparation::kNone; };
  size_t left = 0;
  for (auto& [name, claim] : claims_) {
    if (claim.users.size() > 1 || std::ranges::all_of(claim.parts, is_unprepared)) left += claim.users.erase(pod);
  }
  std::erase_if(claims_, [](const auto& claim) { return claim.second.users.empty(); });
  if (left > 0) file_.Save(claims_);
}

Task<Status> Preparer::AskAllDrivers(Verb verb, PodUid pod) {
  std::set<std::string> drivers;
  for (const auto& [name, claim] : claims_) {
    if (!claim.users.contains(pod)) continue;
    for (const auto& [driver, part] : claim.parts) drivers.insert(driver);
  }
  Status outcome;
  std::vector<Task<>> askings;
  askings.reserve(drivers.size());
  for (const std::string& driver : drivers) askings.push_back(AskDriver(verb, pod, driver, outcome));
  co_await WhenAll(loop_, std::move(askings));
  co_return outcome;
}

Batch Preparer::BatchFor(Verb verb, const PodUid& pod, const std::string& driver) const {
  Batch batch;
  for (const auto& [name, claim] : claims_) {
    const auto part = claim.parts.find(driver);
    if (!claim.users.contains(pod) || part == claim.parts.end()) continue;
    const Preparation preparation = part->second.preparation;
    const bool is_due = verb == Verb::kPrepare ? preparation != Preparation::kDone
                                               : preparation != Preparation::kNone && claim.users.size() == 1;
    if (is_due) batch.emplace(name, claim.uid);
  }
  return batch;
}

Task<> Preparer::AskDriver(Verb verb, PodUid pod, std::string driver, Status& outcome) {
  const auto is_under_way = [&](const auto& claim) { return under_way_.contains({claim.first, driver}); };
  while (std::ranges::any_of(BatchFor(verb, pod, driver), is_under_way)) co_await call_ended_.Wait();
  Batch batch = BatchFor(verb, pod, driver);
  if (batch.empty()) co_return;
  if (const Status usable = drivers_.CheckUsable(driver); !usable) {
    outcome = CallError(verb, driver, batch.begin()->first, usable.error());
    co_return;
  }
  const auto called = std::make_shared<std::optional<Status>>();
  calls_.Spawn(SeeCallThrough(verb, driver, std::move(batch), called));
  while (!called->has_value()) co_await call_ended_.Wait();
  if (!**called) outcome = **called;
}

Task<> Preparer::SeeCallThrough(Verb verb, std::string driver, Batch batch,
                                std::shared_ptr<std::optional<Status>> outcome) {
  for (const auto& [name, uid] : batch) {
    under_way_[{name, driver}] = verb;
    Preparation& preparation = claims_.at(name).parts.at(driver).preparation;
    // Preparing once more undoes nothing, and another user may be running on what is remembered.
    if (verb == Verb::kUnprepare || preparation == Preparation::kNone) preparation = Preparation::kPossible;
  }
  const Result<Verdicts> answer = co_await drivers_.Call(driver, verb, batch);
  Status first_failure;
  for (const auto& [name, uid] : batch) {
    under_way_.erase({name, driver});
    if (Result<std::vector<Device>> verdict = VerdictOn(uid, answer)) {
      claims_.at(name).parts.at(driver) = {verb == Verb::kPrepare ? Preparation::kDone : Preparation::kNone,
                                           std::move(*verdict)};
    } else if (first_failure) {
      first_failure = CallError(verb, driver, name, verdict.error());
    }
  }
  file_.Save(claims_);
  *outcome = first_failure;
  call_ended_.Notify();
}

std::string Preparer::Activity(const PodUid& pod) const {
  for (const auto& [key, verb] : under_way_) {
    const auto& [claim, driver] = key;
    if (Find(claim, pod) == nullptr) continue;
    return fmt::format("waiting for {} of DRA driver {} for ResourceClaim {}", MethodName(verb), driver, claim.Text());
  }
  return "";
}

}  // namespace podloop::dra
