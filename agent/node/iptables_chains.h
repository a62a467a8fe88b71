#pragma once

#include <functional>

#include "api/settings.h"
#include "base/process/command.h"

namespace podloop {

// The chains of makeIPTablesUtilChains. By KUBE-IPTABLES-HINT, kube-proxy and network add-ons tell which of iptables'
// two back ends the machine uses. KUBE-FIREWALL keeps neighbours from the machine's loopback ports, which
// route_localnet opens to them once a host port or kube-proxy has turned it on.
class IptablesChains {
 public:
  using Runner = std::function<Task<Result<CommandExit>>(Command)>;

  // In a cluster they are made again within a minute of a firewall's reload.
  IptablesChains(Loop& loop, const Settings& settings, Runner run);

 private:
  Task<> Keep(bool repeat);
  Task<Status> MakeAll();
  Task<Status> Ensure(std::string program, std::string table, std::string verb, std::vector<std::string> subject);
  Task<Status> Run(std::string program, std::string table, std::string verb, std::vector<std::string> subject);

  Loop& loop_;
  Runner run_;
  TaskGroup tasks_;
};

}  // namespace podloop
