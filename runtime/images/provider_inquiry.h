#pragma once

#include "runtime/images/credential_providers.h"

namespace podloop {

// Asks, side by side, every provider that matches one image, so that one which hangs keeps back no other's answer.
class ProviderInquiry {
 public:
  ProviderInquiry(Loop& loop, CredentialProviders& providers, References& references, const PodPtr& pod,
                  const ImageName& image);

  // The logins that have come since the last call, in the order of the configuration. The first call waits a few
  // seconds for all providers, and later ones until any has answered.
  Task<Keyring> Next();
  bool IsOver() const;
  // "waiting for credential provider "vault" for 12s"; empty if all have answered.
  std::string DescribeWait() const;
  // Why providers gave no login.
  std::vector<std::string> Troubles() const;

 private:
  struct Question {
    const CredentialProvider* provider;
    std::optional<Result<Keyring>> answer;
    bool taken = false;
  };

  Task<> Await(Question& question, Task<Result<Keyring>> answer);

  Loop& loop_;
  TimePoint began_at_;
  bool first_round_ = true;
  std::vector<Question> questions_;
  Condition answered_;
  TaskGroup tasks_;
};

}  // namespace podloop
