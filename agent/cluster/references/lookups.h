#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <variant>

#include "agent/cluster/client/api_server.h"
#include "api/references.h"
#include "base/loop/checkpoints.h"

namespace podloop {

// Answers from the API server that pods depend on. Each is fetched in the background, shared by the pods that use it,
// and dropped with the last of them. Once heard it is served however long the server is away.
class Lookups {
 public:
  static constexpr CheckpointKind kKind{"cluster-references", 1};
  // A null DataPtr is an object that is known to be absent.
  using Answer = std::variant<DataPtr, std::string, BoundVolume, StringMap, ServiceAccount>;

  class Lookup {
   public:
    Lookup(Lookups& owner, std::string key);
    void Publish(Answer answer);
    // Is reported only for as long as there is no answer.
    void Fail(const Error& error);
    // The pause of a fetcher that polls. A new user cuts it short, and waits for the next answer.
    Task<> RestFor(Duration pause);

   private:
    friend class Lookups;
    void EndRest();

    Lookups& owner_;
    std::string key_;
    std::optional<Answer> answer_;
    uint64_t fingerprint_ = 0;
    bool heard_ = false;  // The answer is current: not the local copy's, nor an old poll's.
    bool handed_out_ = false;
    bool resting_ = false;
    std::optional<std::string> failure_;
    TimePoint began_at_;
    std::set<PodUid> users_;
    Condition progressed_;
    Condition rest_ended_;
    TaskGroup fetcher_;
  };
  using LookupPtr = std::shared_ptr<Lookup>;
  using Fetch = std::function<Task<>(Lookup&)>;

  // `on_change` is called for each user of an answer that has changed since it was asked for. With `offline_copy`,
  // answers are kept on disk and stand in for the server's after a restart.
  Lookups(ApiServer& api, Checkpoints* offline_copy, std::function<void(const PodUid&)> on_change);

  // Runs `fetch` unless `key` is being fetched already.
  LookupPtr Use(const PodUid& user, const std::string& key, const Fetch& fetch);
  // Waits a while for a first answer. kUnavailable if there is none.
  Task<Result<Answer>> Await(LookupPtr lookup);
  void Release(const PodUid& user);
  // Erases what was loaded from disk and that no pod has asked for.
  void ForgetUnused();
  size_t size() const { return lookups_.size(); }

 private:
  void Erase(const std::string& key);

  ApiServer& api_;
  Checkpoints* offline_copy_;
  std::function<void(const PodUid&)> on_change_;
  std::map<std::string, Answer> remembered_;
  std::map<PodUid, std::vector<std::string>> keys_;
  std::map<std::string, LookupPtr> lookups_;
};

}  // namespace podloop
