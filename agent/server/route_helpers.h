#pragma once

#include "agent/loop/interfaces/pod_directory.h"
#include "base/net/http_server.h"

namespace podloop {

void RespondNotFound(HttpExchange& exchange);
// Answers 405 and says no, unless the method is GET or HEAD.
bool RequireGet(HttpExchange& exchange);
// Kubernetes reads any value but "false" and "0" as true.
bool QueryFlag(const Query& query, std::string_view name);
// Of namesakes, the one that is wanted. An empty `uid` matches any.
std::optional<PodView> FindNamedPod(const PodDirectory& pods, std::string_view ns, std::string_view name,
                                    std::string_view uid = "");

}  // namespace podloop
