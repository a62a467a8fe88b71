#pragma once

// Each run makes a connection of its own, so that a dead listener is noticed, and leaves none in TIME_WAIT.

#include "base/net/tls.h"
#include "base/net/url.h"
#include "probes/transport/exec_probe.h"

namespace podloop {

// `host` if it is set, else the pod's address; and the port, which may be named.
Result<HostPort> AddressOf(const ProbeRequest& request, const std::string& host, const PortRef& port);
// The kubelet's: kube-probe/1.34.
std::string UserAgent(std::string_view product);
// For an error of AddressOf().
ProbeOutcome OutcomeOfNoAddress(const Error& error);
// A failure, unless the trouble is the agent's own.
ProbeOutcome OutcomeOfError(Error error);

// Ends after `timeout`, once what has already arrived has been read. It sets `overslept` if the agent itself was held
// up meanwhile, which says nothing about the container.
Task<> AwaitDeadline(Loop& loop, Duration timeout, bool& overslept);
ProbeOutcome OutcomeOfOversleeping();

Task<ProbeOutcome> ProbeByTcp(UvLoop& loop, ProbeRequest request);
Task<ProbeOutcome> ProbeByGrpc(UvLoop& loop, const ExecRunner& runner, ProbeRequest request);

}  // namespace podloop
