#pragma once

#include <string>

#include "base/net/stream.h"
#include "base/rpc/decode.h"

namespace podloop::rpc {

// A plain-text connection to a server that is not trusted.
struct UntrustedServer {
  StreamPtr stream;
  std::string authority;
  std::string user_agent;
};

Task<Answer<std::string>> CallBytesOnce(UvLoop& loop, UntrustedServer server, std::string_view method,
                                        std::string request, Duration timeout);

// One call, after which the connection is closed as SkipTimeWait() does it. The reply may be up to 64 KiB.
// A status reads as Describe() spells it.
template <class Request, class Reply>
Task<Answer<Reply>> CallOnce(UvLoop& loop, UntrustedServer server, Method<Request, Reply> method,
                             const Request& request, Duration timeout) {
  return DecodeReply<Reply>(method.path,
                            CallBytesOnce(loop, std::move(server), method.path, request.SerializeAsString(), timeout));
}

}  // namespace podloop::rpc
