#pragma once

#include "agent/plugins/dra/endpoint.h"
#include "base/broadcast.h"
#include "test/fakeapi/object_store.h"

namespace podloop::dra {

// A DRA driver as those built on Kubernetes' helper library behave. It reads each claim from the API server, works
// through its calls in order, and finishes a call whose caller has gone. All its instances share one state.
class FakeDriver {
 public:
  struct Fault {
    Duration delay{};
    std::optional<Error> error{};  // Nothing is done, and the call fails.
    std::string claim_error{};     // Nothing is done, and each claim has this error.
    bool skips = false;            // Nothing is done, and the answer is empty.
    bool hangs = false;            // Nothing is done, and no answer comes.
    bool loses_reply = false;      // The work is done, and no answer comes.
  };

  FakeDriver(Loop& loop, const ObjectStore& api, std::string name)
      : loop_(loop), api_(api), name_(std::move(name)), progress_(loop), closed_(loop) {}

  const std::string& name() const { return name_; }
  static constexpr std::string_view kCdiKind = "example.com/gear";
  static std::string CdiName(std::string_view claim_uid, std::string_view device, std::string_view driver = "gear");

  Task<rpc::Answer<Verdicts>> Serve(Verb verb, Batch batch);
  // Forgets what is prepared and what is queued.
  void Reboot();

  // Instances in this process, with no socket.
  void Listen(const std::string& endpoint) { listening_[endpoint] = ++listens_; }
  void Close(const std::string& endpoint);
  std::shared_ptr<Endpoint> EndpointAt(std::string endpoint);

  std::function<Fault(Verb)> fault;
  // Just before a claim is prepared or unprepared.
  std::function<void(Verb, const ClaimName&, const std::string& uid)> on_work;
  Broadcast<std::vector<HealthReport>> health;
  std::map<std::string, std::vector<Device>> prepared;  // By the claim's UID.
  std::vector<std::string> calls;                       // As "+a,b" to prepare those claims, and "-a" to unprepare.
  std::string last_endpoint;                            // Of the last call in this process.
  std::string breach;                                   // Of the contract, by a caller.

 private:
  class LocalEndpoint;
  using Reply = std::shared_ptr<std::optional<rpc::Answer<Verdicts>>>;

  Task<> Work(Verb verb, Batch batch, Fault met, Reply reply);
  Result<std::vector<Device>> Prepare(const ClaimName& name, const std::string& uid);

  Loop& loop_;
  const ObjectStore& api_;
  std::string name_;
  std::map<std::string, std::weak_ptr<void>> awaited_;  // By the claim's UID, while a caller waits.
  uint64_t tickets_ = 0;
  uint64_t finished_ = 0;
  uint64_t listens_ = 0;
  std::map<std::string, uint64_t> listening_;
  Condition progress_;
  Condition closed_;
  TaskGroup work_;
};

// The part of a ResourceClaim's status that gives one device to one request.
json::object AllocatedDevice(std::string_view request, std::string_view driver, std::string_view device);
// A ResourceClaim of the namespace "default", for ObjectStore::Put. Without `devices` it is not allocated.
json::object ClaimObject(std::string_view name, json::array devices, const std::set<std::string>& reserved_for,
                         std::string_view owner = "");
inline ObjectStore::Key ClaimKey(std::string name) { return {"resourceclaims", "default", std::move(name)}; }

}  // namespace podloop::dra
