#include "probes/transport/network_probe.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/net/socket.h"
#include "base/rpc/client.h"
#include "base/version.h"

namespace podloop {
namespace {

constexpr Duration kLastLook = 5ms;
constexpr Duration kOversleep = 1s;

// grpc.health.v1 has two messages of one field each: `string service = 1` and `enum status = 1`.
std::string EncodeHealthRequest(const std::string& service) {
  std::string bytes = "\x0a";
  size_t size = service.size();
  for (; size >= 0x80; size >>= 7) bytes += static_cast<char>(size | 0x80);
  return bytes + static_cast<char>(size) + service;
}

std::string_view DecodeHealthStatus(std::string_view bytes) {
  if (bytes.starts_with("\x08\x01")) return "SERVING";
  if (bytes.starts_with("\x08\x02")) return "NOT_SERVING";
  return bytes.starts_with("\x08\x03") ? "SERVICE_UNKNOWN" : "UNKNOWN";
}

std::string DescribeHealthError(const Error& error, const HostPort& address, Duration timeout) {
  switch (error.code) {
    case Code::kTimeout: return "timeout: health rpc did not complete within " + FormatDuration(timeout);
    case Code::kUnavailable:
      return fmt::format("timeout: failed to connect service \"{}\" within {}: {}",
                         JoinHostPort(address.host, address.port), FormatDuration(timeout), error.message);
    case Code::kUnimplemented:
      return "error: this server does not implement the grpc health protocol (grpc.health.v1.Health): " + error.message;
    default: return "error: health rpc probe failed: " + error.message;
  }
}

}  // namespace

Result<HostPort> AddressOf(const ProbeRequest& request, const std::string& host, const PortRef& port) {
  HostPort address{.host = host.empty() ? request.pod_ip : host};
  if (address.host.empty()) {
    // Whatever listens on the node's loopback is not this pod.
    if (!request.pod->spec.host_network) return Error{"the pod has no IP address", Code::kInvalid};
    address.host = "127.0.0.1";
  }
  if (const int* const number = std::get_if<int>(&port)) {
    address.port = *number;
    return address;
  }
  const auto& name = std::get<std::string>(port);
  const auto named = std::ranges::find(request.container->ports, name, &ContainerPort::name);
  if (named == request.container->ports.end()) {
    return Error{fmt::format("the container has no port named \"{}\"", name), Code::kInvalid};
  }
  address.port = named->container_port;
  return address;
}

std::string UserAgent(std::string_view product) {
  constexpr std::string_view kRelease = kKubernetesVersion.substr(1, kKubernetesVersion.find('.', 3) - 1);
  return std::string(product).append("/").append(kRelease);
}

ProbeOutcome OutcomeOfError(Error error) {
  using enum ProbeOutcome::Kind;
  return {error.code == Code::kExhausted ? kError : kFailure, std::move(error.message)};
}

Task<> AwaitDeadline(Loop& loop, Duration timeout, bool& overslept) {
  const TimePoint due = loop.Now() + timeout;
  co_await Sleep(loop, timeout);
  overslept = loop.Now() - due > kOversleep;
  co_await Sleep(loop, kLastLook);
}

ProbeOutcome OutcomeOfOversleeping() { return {ProbeOutcome::Kind::kError, "the agent was held up during the probe"}; }

Task<ProbeOutcome> ProbeByTcp(UvLoop& loop, ProbeRequest request) {
  const auto& action = std::get<TcpSocketAction>(*request.handler);
  const Result<HostPort> address = AddressOf(request, action.host, action.port);
  if (!address) co_return ProbeOutcome{ProbeOutcome::Kind::kError, address.error().message};
  bool overslept = false;
  const auto stream = co_await Unless(loop, AwaitDeadline(loop, request.timeout, overslept),
                                      ConnectTcp(loop, address->host, address->port));
  if (!stream && overslept) co_return OutcomeOfOversleeping();
  if (!stream) co_return OutcomeOfError({"dial tcp " + JoinHostPort(address->host, address->port) + ": i/o timeout"});
  if (!*stream) co_return OutcomeOfError(stream->error());
  (**stream)->SkipTimeWait();
  co_return ProbeOutcome();
}

Task<ProbeOutcome> ProbeByGrpc(UvLoop& loop, ProbeRequest request) {
  const auto& action = std::get<GrpcAction>(*request.handler);
  const Result<HostPort> address = AddressOf(request, "", action.port);
  if (!address) co_return ProbeOutcome{ProbeOutcome::Kind::kError, address.error().message};
  const TimePoint due = loop.Now() + request.timeout;
  const Result<std::string> reply =
      co_await rpc::CallOnce(loop, {address->host, address->port, UserAgent("kube-probe")},
                             "/grpc.health.v1.Health/Check", EncodeHealthRequest(action.service), request.timeout);
  if (!reply && loop.Now() - due > kOversleep) co_return OutcomeOfOversleeping();
  if (!reply)
    co_return OutcomeOfError({DescribeHealthError(reply.error(), *address, request.timeout), reply.error().code});
  const std::string_view status = DecodeHealthStatus(*reply);
  if (status == "SERVING") co_return ProbeOutcome();
  co_return OutcomeOfError({fmt::format("service unhealthy (responded with \"{}\")", status)});
}

}  // namespace podloop
