#pragma once

#include <map>
#include <span>

#include "api/apps/service.h"
#include "base/loop/task.h"

namespace podloop {

struct WantedService {
  ServicePtr service;
  // While a release changes the Service: the versions of it that apply to a pod, in place of `service`. For each port
  // and protocol, the first that has it and selects the pod counts. The Service has the ports of all its versions.
  std::map<PodUid, std::vector<ServicePtr>> versions;
  bool operator==(const WantedService&) const = default;
};

struct ServiceReport {
  struct Port {
    ServicePort port;                    // With the node port that it got.
    std::vector<std::string> endpoints;  // address:port, of the pods that get traffic.
  };
  std::string app;
  std::string ns;
  std::string name;
  Service::Type type = Service::Type::kClusterIp;
  std::string address;  // Empty if it is headless.
  std::vector<Port> ports;
  std::string problem;  // Why the kernel does not forward as said here; empty if it does.
};

// Where apps say which Services they want.
class ServiceSink {
 public:
  virtual ~ServiceSink() = default;

  // Fails if the app cannot have these now: another holds a name, an address or a port, or a limit is passed.
  // `before` are those of its last Ready revision. What they ask for already is no clash, whoever has it now.
  virtual Status Check(const std::string& app, std::span<const ServicePtr> services,
                       std::span<const ServicePtr> before) const = 0;
  // The app's whole set.
  virtual void Set(const std::string& app, std::vector<WantedService> services) = 0;
  // Every app that ran before the agent started has been Set. Until then the kernel's rules stay as they are.
  virtual void HeardAll() = 0;
  // Waits until the addresses of all that has been Set are on disk, in the kernel and known to a pod that starts.
  // It fails after five seconds or sooner.
  virtual Task<Status> Flush() = 0;
  // WEB_SERVICE_HOST and the like, for a pod with enableServiceLinks.
  virtual StringMap VariablesFor(const Pod& pod) const = 0;
  virtual std::vector<ServiceReport> Report(const std::string& app) const = 0;
};

}  // namespace podloop
