#pragma once

#include <functional>

#include "api/settings.h"
#include "base/net/tls.h"

namespace podloop {

// Whether the files that the settings name can be read. It blocks, and does not set TLS up.
Status CheckTlsFiles(const SecureServerSettings& settings);

// The HTTPS port's certificate and client CA. They are loaded for the first caller, and looked at again when someone
// calls after a while, so an unused port costs nothing.
class ServingTls {
 public:
  // `hosts` gives what a self-signed certificate must cover besides the node's name.
  ServingTls(Loop& loop, const Settings& settings, std::function<std::optional<KeyPair>()> issued,
             std::function<std::vector<std::string>()> hosts = {});

  // If the files have turned bad, the last good context.
  Task<Result<TlsContextPtr>> Current();

 private:
  Task<> Refresh();
  Task<Result<KeyPair>> Identity();
  Task<Status> Load();

  Loop& loop_;
  const Settings& settings_;
  std::function<std::optional<KeyPair>()> issued_;
  std::function<std::vector<std::string>()> hosts_;
  std::optional<KeyPair> self_signed_;
  std::vector<std::string> self_signed_hosts_;
  TimePoint self_signed_until_;
  TlsServerOptions options_;
  TlsContextPtr context_;
  Error problem_;
  TimePoint fresh_until_;
  Condition refreshed_;
  TaskGroup refreshing_;
};

}  // namespace podloop
