#include "agent/ctl/commands/app_waiting.h"

#include <fmt/core.h>

#include <set>

#include "agent/ctl/client/following.h"
#include "agent/ctl/commands/presenting.h"

namespace podloop::ctl {

Result<json::value> AwaitApp(Client& client, const Options& options, const AppWait& wait) {
  const Terminal terminal = Terminal::Of(stderr);
  const TimePoint began = client.loop().Now();
  std::set<std::string> shown;
  const auto show = [&](JsonView progress) {
    // What is so from the start is no progress.
    if (options.quiet || (shown.empty() && progress["state"].Text() != "pending")) return;
    if (progress["state"].Text() == "hopeless") return;
    const std::string elapsed = fmt::format("{:5.1f}s", ToSeconds(client.loop().Now() - began));
    for (const JsonView step : progress["steps"].Items()) {
      if (shown.insert(step["key"].String()).second)
        Print(terminal.Paragraph(Ink::kDim, elapsed, elapsed.size() + 2, step["text"].Text()), stderr);
    }
  };
  Query query{{{"for", wait.goal}, {"revision", std::to_string(wait.revision)}, {"workload", wait.workload}}};
  if (wait.hooks) query.Add("hooks", "true");
  if (wait.limit != 0s) {
    Result<json::value> last =
        Follow(client, AppRoute(wait.app, "wait", query), {wait.limit, kAgentAbsence, true}, show);
    if (!last || (!last->is_null() && JsonView(*last)["state"].Text() != "pending")) return last;
  }
  // Only a last word has the pods' own lines.
  query.Add("once", "true");
  return client.Get(AppRoute(wait.app, "wait", query));
}

int FailWithFindings(const Options& options, std::string error, JsonView last) {
  const int code = Fail({std::move(error)});
  Print(ShowFindings(ViewOf(options, stderr), last["why"]), stderr);
  return code;
}

}  // namespace podloop::ctl
