#pragma once

// What the commands share: their routes, and the printing of answers.

#include "agent/ctl/commands/commands.h"
#include "base/net/url.h"

namespace podloop::ctl {

View ViewOf(const Options& options, std::FILE* to = stdout);

std::string PodRoute(const Options& options, std::string_view action, Query query = {});
std::string AppRoute(std::string_view app, std::string_view action = "", const Query& query = {});
// Empty for all. A pod that is named is looked for everywhere unless -n says otherwise.
std::string ListNamespace(const Options& options);
// With neither -n nor -A, a list has the default namespace and the apps' pods, wherever those are.
std::string ListRoute(const Options& options, std::string_view what, Query query = {});

bool WantsData(const Options& options);
void PrintData(const Options& options, const json::value& value);
// Prints an answer as -o asks, or else through `show`.
Result<int> Present(const Options& options, const Result<json::value>& answer,
                    const std::function<std::string(const View&, JsonView)>& show);
inline Result<int> CodeOf(const Status& status) { return status ? Result<int>(0) : status.error(); }

}  // namespace podloop::ctl
