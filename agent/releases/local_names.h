#pragma once

#include <functional>
#include <map>
#include <set>

#include "status/status_manager.h"

namespace podloop {

// --local-pod-names: tells each file pod the manifest names and addresses of the file pods in its namespace.
class LocalNames {
 public:
  using Setter = std::function<void(const PodUid& uid, std::vector<HostAlias> names)>;

  LocalNames(Loop& loop, StatusManager& statuses, Setter set);

 private:
  using Addresses = std::vector<std::string>;
  struct Member {
    std::string name;
    Addresses ips;
    bool operator==(const Member&) const = default;
  };
  using Members = std::map<PodUid, Member>;

  static std::vector<HostAlias> NamesOf(const Members& members);
  void Note(const PodUid& uid);
  void Announce();

  Loop& loop_;
  StatusManager& statuses_;
  Setter set_;
  std::map<std::string, Members> namespaces_;
  std::map<PodUid, std::string> namespace_of_;
  std::set<std::string> changed_;
  Timer announce_;
  Subscription subscription_;
};

}  // namespace podloop
