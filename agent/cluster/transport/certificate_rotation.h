#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/cluster/client/api_server.h"
#include "agent/cluster/transport/pki.h"

namespace podloop {

// Has the cluster sign a new key: a client certificate if there are no `hosts`, or else a serving one for them.
// Waits up to 15 minutes for the request to be approved.
Task<Result<KeyPair>> RequestCertificate(ApiServer& api, std::string node_name, std::vector<std::string> hosts);

// Keeps a valid certificate in a store, renewing it at a random point between 70% and 90% of its life.
class CertificateRotation {
 public:
  enum class Renew { kWhenDue, kAtOnce, kOnlyIfExpired };
  struct Options {
    CertificateStore store;
    Renew renew = Renew::kWhenDue;
    std::function<Task<Result<KeyPair>>(bool has_valid_one)> request;
    std::function<std::vector<std::string>()> hosts{};  // What it must cover. None is asked for while this is empty.
    std::function<void()> on_saved{};
  };

  // Reads the store, which blocks.
  CertificateRotation(Loop& loop, Options options);

  // What `hosts` gives may have changed. A request for other hosts is given up.
  void HostsChanged() { hosts_changed_.Notify(); }

  const std::optional<KeyPair>& current() const { return current_; }
  // Unset if there is no certificate.
  WallTime expires_at() const { return expires_at_; }
  uint64_t failures() const { return failures_; }

 private:
  Status Adopt(KeyPair pair);
  bool LacksHosts() const { return options_.hosts && options_.hosts().empty(); }
  bool IsDue() const;
  Task<> RotateForever();
  Task<Status> Rotate();
  Task<> UntilHostsChange();

  Loop& loop_;
  Options options_;
  std::optional<KeyPair> current_;
  WallTime expires_at_;
  WallTime due_at_;
  uint64_t failures_ = 0;
  Condition hosts_changed_;
  TaskGroup tasks_;
};

}  // namespace podloop
