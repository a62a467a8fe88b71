#pragma once

#include "base/net/http.h"
#include "base/net/tls.h"
#include "probes/transport/exec_probe.h"

namespace podloop {

// httpGet probes and hooks. It must outlive its tasks.
class HttpProber {
 public:
  HttpProber(UvLoop& loop, const ExecRunner& runner) : loop_(loop), runner_(runner) {}

  Task<ProbeOutcome> Probe(ProbeRequest request);
  Task<Status> Hook(ProbeRequest request);

 private:
  struct Visit;
  static Result<Visit> Plan(const ProbeRequest& request, std::string_view product);
  Task<ProbeOutcome> Judge(const ProbeRequest& request, HttpResponse response);
  Task<Status> Follow(Visit& visit);
  Task<Status> Get(Visit& visit);

  UvLoop& loop_;
  const ExecRunner& runner_;
  TlsContextPtr tls_;  // Made for the first HTTPS request.
};

}  // namespace podloop
