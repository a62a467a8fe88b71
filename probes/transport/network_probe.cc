#include "probes/transport/network_probe.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/net/socket.h"
#include "base/rpc/call_once.h"
#include "base/version.h"
#include "probes/transport/health.h"

namespace podloop {
namespace {

constexpr Duration kLastLook = 5ms;
constexpr Duration kOversleep = 1s;

std::string DescribeHealthError(const rpc::Failure& failure, Duration timeout) {
  const Error& error = failure.error;
  switch (failure.status) {
    case rpc::StatusCode::kDeadlineExceeded:
      return "timeout: health rpc did not complete within " + FormatDuration(timeout);
    case rpc::StatusCode::kUnimplemented:
      return "error: this server does not implement the grpc health protocol (grpc.health.v1.Health): " + error.message;
    default: return "error: health rpc probe failed: " + error.message;
  }
}

// An error is worded as the kubelet's.
Task<Result<health::Reply>> AskHealth(UvLoop& loop, HostPort address, std::string service, Duration timeout) {
  const TimePoint due = loop.Now() + timeout;
  const std::string place = JoinHostPort(address.host, address.port);
  auto stream = co_await WithTimeout(loop, timeout, ConnectTcp(loop, address.host, address.port));
  if (!stream || !*stream) {
    const Error cause = stream ? stream->error() : Error{"dial tcp " + place + ": i/o timeout", Code::kTimeout};
    co_return Reworded(cause, fmt::format("timeout: failed to connect service \"{}\" within {}: {}", place,
                                          FormatDuration(timeout), cause.message));
  }
  health::Request request;
  request.set_service(service);
  const rpc::Answer<health::Reply> reply = co_await rpc::CallOnce(
      loop, {std::move(**stream), place, UserAgent("kube-probe")}, health::kCheck, request, due - loop.Now());
  if (!reply) co_return Error{DescribeHealthError(reply.failure(), timeout), reply.error().code};
  co_return *reply;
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
  return std::string(product) + "/1." + std::to_string(KubernetesMinor());
}

ProbeOutcome OutcomeOfNoAddress(const Error& error) {
  return {.kind = ProbeOutcome::Kind::kError, .message = error.message, .blame = ProbeBlame::kProbe};
}

ProbeOutcome OutcomeOfError(Error error) {
  using enum ProbeOutcome::Kind;
  ProbeOutcome outcome{error.code == Code::kExhausted ? kError : kFailure, std::move(error.message)};
  if (error.system_number == ECONNREFUSED) outcome.fault.kind = ProbeFault::Kind::kRefused;
  if (error.code == Code::kTimeout) outcome.fault.kind = ProbeFault::Kind::kTimedOut;
  return outcome;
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
  if (!address) co_return OutcomeOfNoAddress(address.error());
  bool overslept = false;
  const auto stream = co_await Unless(loop, AwaitDeadline(loop, request.timeout, overslept),
                                      ConnectTcp(loop, address->host, address->port));
  if (!stream && overslept) co_return OutcomeOfOversleeping();
  if (!stream)
    co_return OutcomeOfError(
        {"dial tcp " + JoinHostPort(address->host, address->port) + ": i/o timeout", Code::kTimeout});
  if (!*stream) co_return OutcomeOfError(stream->error());
  (**stream)->SkipTimeWait();
  co_return ProbeOutcome();
}

Task<ProbeOutcome> ProbeByGrpc(UvLoop& loop, const ExecRunner& runner, ProbeRequest request) {
  const auto& action = std::get<GrpcAction>(*request.handler);
  const Result<HostPort> address = AddressOf(request, "", action.port);
  if (!address) co_return OutcomeOfNoAddress(address.error());
  const TimePoint due = loop.Now() + request.timeout;
  const Result<health::Reply> reply = co_await AskHealth(loop, *address, action.service, request.timeout);
  if (!reply && loop.Now() - due > kOversleep) co_return OutcomeOfOversleeping();
  if (!reply) {
    Error error = reply.error();
    // Unless the connection or the time ran out, the words are the server's.
    if (error.system_number == 0 && error.code != Code::kTimeout)
      error.message = co_await Shown(loop, runner, request, error.message);
    co_return OutcomeOfError(std::move(error));
  }
  if (reply->status() == health::Reply::SERVING) co_return ProbeOutcome();
  const std::string status = health::Reply::Status_IsValid(reply->status())
                                 ? health::Reply::Status_Name(reply->status())
                                 : std::to_string(reply->status());
  co_return OutcomeOfError({fmt::format("service unhealthy (responded with \"{}\")", status)});
}

}  // namespace podloop
