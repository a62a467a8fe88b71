#pragma once

#include "base/net/http.h"
#include "base/net/tls.h"
#include "probes/prober.h"

namespace podloop {

// httpGet probes and hooks. It must outlive its tasks.
class HttpProber {
 public:
  explicit HttpProber(UvLoop& loop) : loop_(loop) {}

  Task<ProbeOutcome> Probe(ProbeRequest request);
  Task<Status> Hook(ProbeRequest request);

 private:
  struct Visit;
  static Result<Visit> Plan(const ProbeRequest& request, std::string_view product);
  Task<Status> Follow(Visit& visit);
  Task<Status> Get(Visit& visit);

  UvLoop& loop_;
  TlsContextPtr tls_;  // Made for the first HTTPS request.
};

}  // namespace podloop
