#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "agent/cluster/client/api_client.h"
#include "base/net/url.h"
#include "test/fakeapi/object_store.h"

namespace podloop {

// An API server in process, for any resource. It has the real one's rules where a node can trip over them: uid
// preconditions, version conflicts, graceful deletion, merge keys, paging, and watches that expire.
class FakeApi final : public ApiClient {
 public:
  enum class Fault {
    kNone,
    kRefused,    // No connection.
    kHang,       // Never carried out, never answered.
    kReplyLost,  // Carried out, and then the connection breaks.
    kThrottled,  // 429, with Retry-After.
    kForbidden,  // 403, as from admission or a lagging authorizer.
  };

  explicit FakeApi(Loop& loop) : store(loop), loop_(loop) {}

  Task<Result<ApiReply>> Send(ApiRequest request) override;
  Task<Result<ApiReply>> Stream(std::string path, std::function<void(std::string_view)> on_bytes) override;
  void CloseIdleConnections() override {}

  // What users and controllers do. Faults do not apply.
  // CreatePod binds the pod to the node and returns its uid, or nothing if the name is taken.
  std::string CreatePod(json::value pod, std::string_view node_name);
  JsonView FindPod(const std::string& name, const std::string& ns = "default") const {
    return store.Find({"pods", ns, name});
  }
  // Any part of the object, status included. A change to the spec raises the generation.
  void Patch(const ObjectStore::Key& key, const json::value& patch);
  // A grace of 0 forces it; none means the pod's own.
  void DeletePod(const std::string& name, std::optional<Seconds> grace = {}, const std::string& ns = "default");

  // Refuses every connection, and breaks the watches.
  void SetDown(bool down);
  // The open watches fall silent for good, without closing.
  void DeadenWatches() { ++watch_epoch_; }
  // From now on, a list that accepts any version (resourceVersion=0) gets the objects as they are at this moment.
  void FreezeCache() { cache_.emplace(store.version(), store.objects()); }

  ObjectStore store;
  Duration latency = 2ms;  // Each way.
  // Asked about each request and each watch.
  std::function<Fault(const ApiRequest&)> fault;
  // May answer in the server's place, as for tokens and reviews.
  std::function<std::optional<ApiReply>(const ApiRequest&)> intercept;
  // By resource, the group versions that serve it, such as "certificates.k8s.io/v1". Discovery lists these, and any
  // other version of such a resource is not found. A resource that is not here is served in every version.
  std::map<std::string, std::set<std::string>> versions;
  // What got through, as "PATCH pods/status" or "WATCH nodes".
  std::map<std::string, int> served;
  int open_watches = 0;

 private:
  struct Target {
    ObjectStore::Key key;
    std::string subresource;
    Query query;
    std::string group_version;
  };
  static Target ParseTarget(std::string_view path);
  static bool Selects(const Target& target, const ObjectStore::Key& key, JsonView object);
  Task<Fault> Arrive(ApiRequest request);
  ApiReply Serve(const ApiRequest& request);
  bool IsServed(const Target& target) const;
  ApiReply Discover(const Target& target) const;
  ApiReply List(const Target& target);
  ApiReply Create(ObjectStore::Key key, json::value object);
  ApiReply Update(const Target& target, bool whole, const json::value& body);
  ApiReply Delete(const ObjectStore::Key& key, JsonView options);

  Loop& loop_;
  bool down_ = false;
  uint64_t outages_ = 0;
  uint64_t watch_epoch_ = 0;
  std::optional<std::pair<uint64_t, ObjectStore::Objects>> cache_;
  std::map<uint64_t, ObjectStore::Objects> snapshots_;  // What the later pages of a list are cut from.
};

}  // namespace podloop
