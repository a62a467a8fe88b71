#pragma once

#include <string>

#include "agent/cluster/node/node_watch.h"

namespace podloop {

// Renews the node's Lease four times in its duration. It is also what finds dead connections, since HTTP/1.1 has no
// ping: a renewal that gets no answer makes every watch connect again.
class NodeLease {
 public:
  NodeLease(ApiServer& api, NodeWatch& watch, std::string node_name, Seconds duration);

 private:
  Task<> RenewForever();
  Task<Status> Renew();
  json::object Renewed() const;

  ApiServer& api_;
  NodeWatch& watch_;
  std::string node_name_;
  Seconds duration_;
  json::object metadata_;  // Of the Lease as last seen; empty if it has to be read first.
  Condition node_changed_;
  Subscription node_changes_;
  TaskGroup tasks_;
};

}  // namespace podloop
