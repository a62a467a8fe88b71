#pragma once

// The routes behind kubectl exec, attach, cp, debug and port-forward.

#include <functional>

#include "agent/loop/interfaces/pod_directory.h"
#include "base/net/http_server.h"
#include "runtime/runtime.h"

namespace podloop {

// Runtime::OpenStream.
using StreamOpener = std::function<Task<Result<std::string>>(cri::StreamRequest)>;
std::optional<cri::StreamRequest::Kind> StreamKindOf(std::string_view first_segment);
// /exec and /attach/<namespace>/<pod>[/<uid>]/<container>, and /portForward/<namespace>/<pod>[/<uid>]. The upgraded
// connection is joined to the runtime's streaming server, and nothing in it is parsed here.
Task<> ServeStream(UvLoop& loop, const PodDirectory& pods, StreamOpener open, cri::StreamRequest::Kind kind,
                   HttpExchange& exchange);

}  // namespace podloop
