#pragma once

// The routes behind kubectl logs, exec, attach, cp, debug and port-forward.

#include "agent/loop/interfaces/pod_directory.h"
#include "api/settings.h"
#include "base/net/http_server.h"
#include "runtime/runtime.h"

namespace podloop {

// /containerLogs/<namespace>/<pod>/<container>
Task<> ServeContainerLogs(Loop& loop, const PodDirectory& pods, const PathSettings& paths, HttpExchange& exchange);

// Runtime::OpenStream.
using StreamOpener = std::function<Task<Result<std::string>>(cri::StreamRequest)>;
std::optional<cri::StreamRequest::Kind> StreamKindOf(std::string_view first_segment);
// /exec and /attach/<namespace>/<pod>[/<uid>]/<container>, and /portForward/<namespace>/<pod>[/<uid>]. The upgraded
// connection is joined to the runtime's streaming server, and nothing in it is parsed here.
Task<> ServeStream(UvLoop& loop, const PodDirectory& pods, StreamOpener open, cri::StreamRequest::Kind kind,
                   HttpExchange& exchange);

// The pods as the runtime has them.
Task<> ServeRunningPods(Runtime& runtime, HttpExchange& exchange);

// Of namesakes, the one that is wanted. An empty `uid` matches any.
std::optional<PodView> FindNamedPod(const PodDirectory& pods, std::string_view ns, std::string_view name,
                                    std::string_view uid = "");

}  // namespace podloop
