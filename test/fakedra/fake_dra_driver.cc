#include "test/fakedra/fake_dra_driver.h"

#include <fmt/core.h>

#include "base/text.h"

namespace podloop::dra {

class FakeDriver::LocalEndpoint final : public Endpoint {
 public:
  LocalEndpoint(FakeDriver& driver, std::string path) : driver_(driver), path_(std::move(path)) {}

  Task<Status> StayConnected(std::function<void()> on_connected) override {
    if (Listener() == 0) co_return Error{"connection refused", Code::kUnavailable};
    on_connected();
    co_await UntilClosed();
    co_return {};
  }

  Task<rpc::Answer<Verdicts>> Call(Verb verb, Batch batch) override {
    driver_.last_endpoint = path_;
    Loop& loop = driver_.loop_;
    auto answer =
        co_await Unless(loop, UntilClosed(), WithTimeout(loop, kCallLimit, driver_.Serve(verb, std::move(batch))));
    if (!answer) co_return Error{"the connection was lost", Code::kUnavailable};
    if (!*answer) co_return Error{"no answer", Code::kTimeout};
    co_return std::move(**answer);
  }

  Task<Status> WatchHealth(std::function<void(std::vector<HealthReport>)> on_reports) override {
    const Subscription reports = driver_.health.Subscribe(std::move(on_reports));
    co_await UntilClosed();
    co_return Error{"the connection was lost", Code::kUnavailable};
  }

 private:
  uint64_t Listener() const { return driver_.listening_.contains(path_) ? driver_.listening_.at(path_) : 0; }
  Task<> UntilClosed() {
    for (const uint64_t first = Listener(); first != 0 && Listener() == first;) co_await driver_.closed_.Wait();
  }

  FakeDriver& driver_;
  std::string path_;
};

std::string FakeDriver::CdiName(std::string_view claim_uid, std::string_view device, std::string_view driver) {
  return fmt::format("{}={}-{}-{}", kCdiKind, claim_uid, driver, device);
}

std::shared_ptr<Endpoint> FakeDriver::EndpointAt(std::string endpoint) {
  return std::make_shared<LocalEndpoint>(*this, std::move(endpoint));
}

void FakeDriver::Close(const std::string& endpoint) {
  listening_.erase(endpoint);
  closed_.Notify();
}

void FakeDriver::Reboot() {
  work_.Cancel();
  finished_ = tickets_;
  prepared.clear();
}

Task<rpc::Answer<Verdicts>> FakeDriver::Serve(Verb verb, Batch batch) {
  const auto waiting = std::make_shared<int>();
  std::vector<std::string> names;
  for (const auto& [name, uid] : batch) {
    if (name.ns.empty() || name.name.empty() || uid.empty()) breach = "a claim is not named in full";
    if (!std::exchange(awaited_[uid], waiting).expired()) breach = "two calls about one claim overlap";
    names.push_back(name.name);
  }
  if (batch.empty()) breach = "a call names no claim";
  calls.push_back((verb == Verb::kPrepare ? "+" : "-") + Join(names, ","));
  const Fault met = fault ? fault(verb) : Fault();
  const auto reply = std::make_shared<Reply::element_type>();
  if (!met.hangs) work_.Spawn(Work(verb, std::move(batch), met, reply));
  while (!reply->has_value() || met.loses_reply) co_await progress_.Wait();
  co_return std::move(**reply);
}

Task<> FakeDriver::Work(Verb verb, Batch batch, Fault met, Reply reply) {
  for (const uint64_t ticket = tickets_++; finished_ < ticket;) co_await progress_.Wait();
  co_await Sleep(loop_, 1ms + met.delay);
  if (met.error || met.skips) batch.clear();
  Verdicts verdicts;
  for (const auto& [name, uid] : batch) {
    if (!met.claim_error.empty()) {
      verdicts.emplace(uid, Error{met.claim_error});
      continue;
    }
    if (on_work) on_work(verb, name, uid);
    if (verb == Verb::kUnprepare) prepared.erase(uid);
    verdicts.emplace(uid, verb == Verb::kPrepare ? Prepare(name, uid) : std::vector<Device>());
  }
  *reply = met.error ? rpc::Answer<Verdicts>(*met.error) : rpc::Answer<Verdicts>(std::move(verdicts));
  ++finished_;
  progress_.Notify();
}

Result<std::vector<Device>> FakeDriver::Prepare(const ClaimName& name, const std::string& uid) {
  if (prepared.contains(uid)) return prepared.at(uid);
  const JsonView claim = api_.Find({"resourceclaims", name.ns, name.name});
  if (claim["metadata"]["uid"].Text() != uid) return Error{"there is no such claim"};
  std::vector<Device> devices;
  for (const JsonView result : claim["status"]["allocation"]["devices"]["results"].Items()) {
    if (result["driver"].Text() != name_) continue;
    const std::string device = result["device"].String();
    devices.push_back({result["pool"].String(), device, {result["request"].String()}, {CdiName(uid, device, name_)}});
  }
  if (devices.empty()) return Error{"the claim has no device of this driver"};
  return prepared[uid] = std::move(devices);
}

json::object AllocatedDevice(std::string_view request, std::string_view driver, std::string_view device) {
  return {{"request", request}, {"driver", driver}, {"pool", "node"}, {"device", device}};
}

json::object ClaimObject(std::string_view name, json::array devices, const std::set<std::string>& reserved_for,
                         std::string_view owner) {
  json::object metadata{{"name", name}, {"namespace", "default"}};
  if (!owner.empty()) {
    metadata["ownerReferences"].emplace_array().push_back(json::object{{"uid", owner}, {"controller", true}});
  }
  json::object status;
  json::array& consumers = status["reservedFor"].emplace_array();
  for (const std::string& uid : reserved_for) consumers.push_back(json::object{{"resource", "pods"}, {"uid", uid}});
  if (!devices.empty())
    status["allocation"].emplace_object()["devices"].emplace_object()["results"] = std::move(devices);
  json::object claim;
  claim["metadata"] = std::move(metadata);
  claim["status"] = std::move(status);
  return claim;
}

}  // namespace podloop::dra
