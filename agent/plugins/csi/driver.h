#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "agent/plugins/csi/methods.h"
#include "base/loop/task.h"
#include "base/metrics.h"
#include "base/rpc/decode.h"

namespace podloop {
class UvLoop;
}

namespace podloop::csi {

// Carries calls to one socket: by gRPC in the agent, in process in the simulator.
class Channel {
 public:
  virtual ~Channel() = default;
  virtual Task<rpc::Answer<std::string>> Call(std::string_view method, std::string request, Duration timeout) = 0;
};
using Dial = std::function<std::unique_ptr<Channel>(const std::string& socket)>;
Dial GrpcDial(UvLoop& loop);

using Capabilities = std::set<Capability>;

// Whether the driver has said that it will not carry the call out. After any other failure it may have, or may yet.
bool IsFinal(const rpc::Failure& failure);
// Such as NodeStageVolume.
std::string_view CallName(std::string_view method);

// One registered instance of a driver. An error names the driver and the call.
class Driver {
 public:
  static constexpr Duration kDeadline = 2min;
  struct Tally {
    uint64_t succeeded = 0;
    uint64_t failed = 0;
  };

  Driver(std::string name, std::unique_ptr<Channel> channel) : name_(std::move(name)), channel_(std::move(channel)) {}

  // `secrets` are struck out of what the driver says.
  template <class Request, class Reply>
  Task<rpc::Answer<Reply>> Call(rpc::Method<Request, Reply> method, const Request& request,
                                std::vector<std::string> secrets = {}) {
    return rpc::DecodeReply<Reply>(method.path, Send(method.path, request.SerializeAsString(), std::move(secrets)));
  }
  // Asked anew for each operation, since a driver can be replaced behind its socket.
  Task<Result<Capabilities>> AskCapabilities();

  const std::string& name() const { return name_; }
  const std::map<std::string_view, Tally>& calls() const { return calls_; }

 private:
  Task<rpc::Answer<std::string>> Send(std::string_view method, std::string request, std::vector<std::string> secrets);

  std::string name_;
  std::unique_ptr<Channel> channel_;
  std::map<std::string_view, Tally> calls_;
};
using DriverPtr = std::shared_ptr<Driver>;

}  // namespace podloop::csi
