#pragma once

#include <span>

#include "api/references.h"
#include "base/loop/async.h"
#include "base/metrics.h"
#include "base/process/command.h"
#include "runtime/images/provider_protocol.h"

namespace podloop {

// Runs the programs that hand out registry logins, and keeps their answers in memory for as long as they say.
class CredentialProviders {
 public:
  using Runner = std::function<Task<Result<CommandExit>>(Command)>;
  static constexpr Duration kTimeLimit = 1min;
  static constexpr size_t kMaxCached = 1000;

  // `providers` must outlive it.
  CredentialProviders(Loop& loop, std::span<const CredentialProvider> providers, Runner run);

  std::vector<const CredentialProvider*> For(const ImageName& image) const;
  // The provider's logins that apply to `image`. Equal requests share one run, which outlasts a cancelled caller.
  Task<Result<Keyring>> Ask(const CredentialProvider& provider, References& references, PodPtr pod, ImageName image);
  void WriteMetrics(MetricsWriter& writer) const;

 private:
  struct Cached {
    Keyring logins;
    TimePoint expires_at;
  };
  struct Run {
    explicit Run(Loop& loop) : ended(loop) {}
    std::optional<Result<Keyring>> logins;
    std::string last_words;  // Of one that failed.
    Condition ended;
  };

  const Keyring* FindCached(const CredentialProvider& provider, const ProviderRequest& request) const;
  Task<std::shared_ptr<const Run>> Share(const CredentialProvider& provider, ProviderRequest request);
  Task<> RunOnce(const CredentialProvider& provider, ProviderRequest request, std::string key);
  void Keep(std::string key, Cached answer);
  void DropExpired();

  Loop& loop_;
  std::span<const CredentialProvider> providers_;
  Runner run_;
  std::map<std::string, Cached> cache_;
  std::map<std::string, std::shared_ptr<Run>> runs_;
  std::map<std::string, uint64_t> failures_;  // By provider.
  Timer expiry_;
  TaskGroup tasks_;
};

}  // namespace podloop
