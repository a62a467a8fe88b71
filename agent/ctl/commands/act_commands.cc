// The commands that act on pods, or wait for them.

#include <fmt/core.h>

#include "agent/ctl/client/following.h"
#include "agent/ctl/commands/presenting.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

// Shows how a wait goes: one line that is redrawn on a terminal, else a line for each new state.
class ProgressLine {
 public:
  explicit ProgressLine(const Options& options) : view_(ViewOf(options, stderr)), quiet_(options.quiet) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (view_.terminal.colour && !quiet_) Print("\r\x1b[K", stderr);
  }

  void Show(JsonView finding) {
    if (quiet_) return;
    const std::string elapsed = fmt::format("{:5.1f}s", ToSeconds(std::chrono::system_clock::now() - view_.now));
    Table line(view_.terminal, {});
    line.Add({{elapsed, Ink::kDim}, {.text = finding["cause"].String(), .may_cut = true}});
    std::string text = line.Take();
    if (view_.terminal.colour) {
      text.pop_back();
      Print("\r\x1b[K" + text, stderr);
    } else if (std::exchange(reason_, finding["reason"].String()) != finding["reason"].Text()) {
      Print(text, stderr);
    }
  }

 private:
  View view_;
  bool quiet_;
  std::string reason_;
};

// The last word by the deadline on the pod, or on the one that is furthest behind among those of -l.
Result<json::value> FollowProgress(Client& client, const Options& options, const std::string& goal,
                                   Client::Limit limit) {
  const Query query{{{"for", goal}, {"once", limit == 0s ? "true" : "false"}}};
  ProgressLine line(options);
  return Follow(client, options.selector.empty() ? PodRoute(options, "wait", query) : ListRoute(options, "wait", query),
                {limit == 0s ? Client::kPatience : limit}, [&](JsonView progress) {
                  const std::string_view state = progress["state"].Text();
                  if (state != "reached" && state != "hopeless") line.Show(progress["finding"]);
                });
}

std::string WhatWasReached(const Options& options, JsonView last, int code) {
  const int64_t matched = last["matched"].Int(1);
  if (matched > 1 && code == 0)
    return fmt::format("all {} pods {}", matched,
                       options.goal == "ready" ? "are ready" : "have finished with exit code 0");
  return PodTitle(last) +
         (options.goal == "ready" ? " is ready" : fmt::format(" has finished with exit code {}", code));
}

}  // namespace

Result<int> Wait(Client& client, const Options& options) {
  const Client::Limit limit = options.timeout || options.goal == "finished" ? options.timeout : Client::Limit(30s);
  const Result<json::value> answer = FollowProgress(client, options, options.goal, limit);
  if (!answer) return answer.error();
  const JsonView last = *answer;
  if (!options.selector.empty() && last["matched"].Int() == 0)
    return Error{fmt::format("no pod has the labels {}{}", options.selector,
                             options.all_namespaces ? "" : "; -A looks in every namespace")};
  const std::string pod = last ? PodTitle(last) : options.pod;
  const std::string_view state = last["state"].Text();
  int code = static_cast<int>(last["exitCode"].Int());
  if (state != "reached") {
    code = Fail({state == "hopeless" ? fmt::format("{} will not be {}", pod, options.goal)
                                     : fmt::format("timed out: {} is not {} after {}", pod, options.goal,
                                                   FormatDuration(limit.value_or(0s)))});
  } else if (!options.quiet) {
    Print(Printable(WhatWasReached(options, last, code)) + '\n');
  }
  if (code != 0 && last) Print(ShowFinding(ViewOf(options, stderr), last["finding"], true), stderr);
  return code;
}

Result<int> Restart(Client& client, const Options& options) {
  // It returns once the earlier run is over, which may take its grace period.
  return Present(options, client.Call({.method = "POST", .target = PodRoute(options, "restart")}, std::nullopt),
                 [](const View&, JsonView pod) { return Printable(PodTitle(pod)) + " restarted\n"; });
}

Result<int> Stop(Client& client, const Options& options) {
  const Result<json::value> ordered =
      client.Call({.method = "POST", .target = PodRoute(options, "stop")}, std::nullopt);
  if (!ordered) return ordered.error();
  const std::string pod = PodTitle(*ordered);
  const Result<json::value> last = FollowProgress(client, options, "stopped", options.timeout);
  if (!last) return last.error();
  if (JsonView(*last)["state"].Text() != "reached")
    return Error{fmt::format("timed out: {} still runs, and goes on stopping", pod)};
  Print(fmt::format("{0} stopped; `podloopctl start {0}` starts it again\n", Printable(pod)));
  return 0;
}

Result<int> Start(Client& client, const Options& options) {
  return Present(options, client.Call({.method = "POST", .target = PodRoute(options, "start")}, std::nullopt),
                 [](const View&, JsonView pod) { return Printable(PodTitle(pod)) + " started\n"; });
}

Result<int> Rollback(Client& client, const Options& options) {
  return Present(options, client.Call({.method = "POST", .target = PodRoute(options, "rollback")}),
                 [](const View&, JsonView pod) {
                   return fmt::format(
                       "{} rolled back to revision {}, until its manifest next changes; the file is as you left it\n",
                       Printable(PodTitle(pod)), pod["revision"].Int());
                 });
}

}  // namespace podloop::ctl
