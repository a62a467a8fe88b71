#include "agent/ctl/commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "agent/ctl/formats.h"
#include "agent/ctl/validate.h"
#include "base/net/url.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::ctl {
namespace {

View ViewOf(const Options& options, std::FILE* to = stdout) {
  return {Terminal::Of(to), std::chrono::system_clock::now(), options.output == "wide", options.all_namespaces};
}

std::string PodRoute(const Options& options, std::string_view action, Query query = {}) {
  query.Add("namespace", options.ns);
  return fmt::format("/v1/pods/{}/{}?{}", EscapeUrlPart(options.pod), action, query.Text());
}

// Empty for all. A pod that is named is looked for everywhere unless -n says otherwise.
std::string ListNamespace(const Options& options) {
  return options.all_namespaces ? "" : options.ns.empty() && options.pod.empty() ? "default" : options.ns;
}

std::string ListRoute(const Options& options, std::string_view what) {
  const Query query{
      {{"namespace", ListNamespace(options)}, {"pod", options.pod}, {"watch", options.watch ? "true" : "false"}}};
  return fmt::format("/v1/{}?{}", what, query.Text());
}

bool WantsData(const Options& options) { return options.output == "json" || options.output == "yaml"; }

void PrintData(const Options& options, const json::value& value) {
  Print(options.output == "json" ? ToPrettyJson(value) : (options.watch ? "---\n" : "") + ToYaml(value));
}

// Prints an answer as -o asks, or else through `show`.
Result<int> Present(const Options& options, const Result<json::value>& answer,
                    const std::function<std::string(const View&, JsonView)>& show) {
  if (!answer) return answer.error();
  if (WantsData(options)) {
    PrintData(options, *answer);
  } else {
    Print(show(ViewOf(options), *answer));
  }
  return 0;
}

Result<int> CodeOf(const Status& status) { return status ? Result<int>(0) : status.error(); }

// What a list of one namespace would hide.
void NoteWhatElse(Client& client, const Options& options, size_t shown, size_t all) {
  if (shown == 0)
    Note(options.all_namespaces ? "No pods." : fmt::format("No pods in namespace {}.", ListNamespace(options)));
  if (all > shown && options.ns.empty()) {
    Note(fmt::format("{} in other namespaces: `podloopctl pods -A`",
                     words::Count(static_cast<int64_t>(all - shown), "pod")));
  }
  if (const auto node = client.Get("/v1/node")) {
    for (const std::string& problem : JsonView(*node)["problems"].Strings()) Note("Node: " + problem);
  }
  const auto manifests = client.Get("/v1/manifests");
  if (!manifests) return;
  if (const std::string_view problem = JsonView(*manifests)["problem"].Text(); !problem.empty()) Note(problem);
  const int64_t faulty = std::ranges::count_if(JsonView(*manifests)["items"].Items(), [](JsonView file) {
    return std::ranges::any_of(file["problems"].Items(), [](JsonView it) { return it["severity"].Text() == "error"; });
  });
  if (faulty > 0) Note(fmt::format("{} with errors: `podloopctl manifests`", words::Count(faulty, "manifest file")));
}

void PrintPodName(JsonView name) { Print("pod/" + Printable(name.Text()) + '\n'); }

Result<int> ListPodObjects(Client& client, const Options& options) {
  const auto list = client.Get(ListRoute(options, "objects"));
  if (!list) return list.error();
  const json::array& items = JsonView(*list)["items"].Items();
  if (options.output == "name") {
    for (const JsonView pod : items) PrintPodName(pod["metadata"]["name"]);
  } else {
    PrintData(options, options.pod.empty() || items.empty() ? *list : items.front());
  }
  return 0;
}

Result<int> WatchPods(Client& client, const Options& options) {
  if (WantsData(options)) {
    return CodeOf(client.StreamJsonLines(ListRoute(options, "pods") + "&objects=true",
                                         [&](const json::value& pod) { PrintData(options, pod); }));
  }
  if (options.output == "name") {
    return CodeOf(client.StreamJsonLines(ListRoute(options, "pods"), [](JsonView pod) { PrintPodName(pod["name"]); }));
  }
  Table table = PodTable(ViewOf(options));
  const size_t name = options.all_namespaces ? 1 : 0;
  for (const auto& [column, width] : {std::pair(name, 24), {name + 2, 17}, {name + 3, 12}, {name + 4, 5}})
    table.Widen(column, width);
  // The pods that are there already come at once, and are laid out together.
  Timer flush(client.loop(), [&] { Print(table.Take()); });
  flush.Start(200ms);
  const Status ended = client.StreamJsonLines(ListRoute(options, "pods"), [&](const json::value& pod) {
    table.Add(PodRow(ViewOf(options), pod));
    flush.StartNoLaterThan(client.loop().Now() + 10ms);
  });
  return CodeOf(ended);
}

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

// The last word on the pod by the deadline. An agent that restarts meanwhile is waited for.
Result<json::value> FollowProgress(Client& client, const Options& options, Client::Limit limit) {
  constexpr Duration kRestartAllowance = 30s;
  UvLoop& loop = client.loop();
  const TimePoint began = loop.Now();
  std::optional<TimePoint> lost_at;
  ProgressLine line(options);
  json::value last;
  for (;;) {
    const Status ended = client.StreamJsonLines(
        PodRoute(options, "wait", {{{"for", options.goal}, {"once", limit == 0s ? "true" : "false"}}}),
        [&](const json::value& progress) {
          last = progress;
          lost_at.reset();
          const std::string_view state = JsonView(last)["state"].Text();
          if (state != "reached" && state != "hopeless") line.Show(JsonView(last)["finding"]);
        },
        limit == 0s ? Client::kPatience
        : limit     ? Client::Limit(began + *limit - loop.Now())
                    : std::nullopt);
    if (ended || ended.error().reason == Reason::kTimedOut) return last;
    if (!lost_at) lost_at = loop.Now();
    if (last.is_null() || ended.error().reason == Reason::kNone || loop.Now() - *lost_at > kRestartAllowance)
      return ended.error();
    if (limit && loop.Now() - began >= *limit) return ended.error();
    std::this_thread::sleep_for(200ms);
  }
}

}  // namespace

void Note(std::string_view text) {
  const Terminal terminal = Terminal::Of(stderr);
  Print(terminal.Paragraph(Ink::kPlain, "", 0, text), stderr);
}

int Fail(const Error& error) {
  Print(Terminal::Of(stderr).Paragraph(Ink::kRed, "error:", 7, error.message), stderr);
  return error.reason == Reason::kNoAgent ? kExitNoAgent : kExitFailed;
}

Result<int> Pods(Client& client, const Options& options) {
  if (options.watch) return WatchPods(client, options);
  if (WantsData(options) || options.output == "name") return ListPodObjects(client, options);
  const auto list = client.Get(options.pod.empty() ? "/v1/pods" : ListRoute(options, "pods"));
  if (!list) return list.error();
  const View view = ViewOf(options);
  const std::string ns = ListNamespace(options);
  const json::array& pods = JsonView(*list)["items"].Items();
  Table table = PodTable(view);
  size_t shown = 0;
  for (const JsonView pod : pods) {
    if (!ns.empty() && pod["namespace"].Text() != ns) continue;
    table.Add(PodRow(view, pod));
    ++shown;
  }
  if (shown > 0) Print(table.Take());
  if (options.pod.empty()) NoteWhatElse(client, options, shown, pods.size());
  return 0;
}

Result<int> DescribePod(Client& client, const Options& options) {
  return Present(options, client.Get(PodRoute(options, "")), ShowDetail);
}

Result<int> Why(Client& client, const Options& options) {
  const auto why = client.Get(PodRoute(options, "why"));
  Result<int> shown = Present(options, why, ShowWhy);
  if (!shown) return shown;
  const json::array& findings = JsonView(*why)["why"].Items();
  return !findings.empty() && JsonView(findings.front())["reason"].Text() == "NotFound" ? kExitFailed : 0;
}

Result<int> Events(Client& client, const Options& options) {
  const bool with_pod = options.pod.empty();
  Table table = EventTable(ViewOf(options), with_pod);
  if (!options.watch) {
    return Present(options, client.Get(ListRoute(options, "events")), [&](const View& view, JsonView events) {
      for (const JsonView event : events["items"].Items()) table.Add(EventRow(view, event, with_pod));
      if (!events["items"].Items().empty()) return table.Take();
      Note("No events.");
      return std::string();
    });
  }
  table.Widen(1, 8);
  table.Widen(with_pod ? 3 : 2, 16);
  Timer flush(client.loop(), [&] { Print(table.Take()); });
  return CodeOf(client.StreamJsonLines(ListRoute(options, "events"), [&](const json::value& event) {
    if (WantsData(options)) {
      PrintData(options, event);
      return;
    }
    table.Add(EventRow(ViewOf(options), event, with_pod));
    flush.StartNoLaterThan(client.loop().Now() + 10ms);
  }));
}

Result<int> Top(Client& client, const Options& options) {
  return Present(options, client.Get(ListRoute(options, "usage")), [&](const View& view, JsonView usage) {
    return ShowUsage(view, usage, options.containers, options.sort_by);
  });
}

Result<int> Wait(Client& client, const Options& options) {
  const Client::Limit limit = options.timeout || options.goal == "finished" ? options.timeout : Client::Limit(30s);
  const Result<json::value> answer = FollowProgress(client, options, limit);
  if (!answer) return answer.error();
  const JsonView last = *answer;
  const std::string pod = last ? PodTitle(last) : options.pod;
  const std::string_view state = last["state"].Text();
  int code = static_cast<int>(last["exitCode"].Int());
  if (state != "reached") {
    code = Fail({state == "hopeless" ? fmt::format("{} will not be {}", pod, options.goal)
                                     : fmt::format("timed out: {} is not {} after {}", pod, options.goal,
                                                   FormatDuration(limit.value_or(0s)))});
  } else if (!options.quiet) {
    Print(Printable(options.goal == "ready" ? pod + " is ready"
                                            : fmt::format("{} has finished with exit code {}", pod, code)) +
          '\n');
  }
  if (code != 0 && last) Print(ShowFinding(ViewOf(options, stderr), last["finding"], true), stderr);
  return code;
}

Result<int> Restart(Client& client, const Options& options) {
  // It returns once the earlier run is over, which may take its grace period.
  return Present(options, client.Call({.method = "POST", .target = PodRoute(options, "restart")}, std::nullopt),
                 [](const View&, JsonView pod) { return Printable(PodTitle(pod)) + " restarted\n"; });
}

Result<int> History(Client& client, const Options& options) {
  const auto history = client.Get(PodRoute(options, "history"));
  const auto is_asked = [&](JsonView revision) { return revision["number"].Int() == options.revision; };
  if (history && options.revision != 0 && std::ranges::none_of(JsonView(*history)["items"].Items(), is_asked)) {
    return Error{fmt::format("{} has no revision {}", options.pod, options.revision)};
  }
  return Present(options, history,
                 [&](const View& view, JsonView kept) { return ShowHistory(view, kept, options.revision); });
}

Result<int> Rollback(Client& client, const Options& options) {
  return Present(options, client.Call({.method = "POST", .target = PodRoute(options, "rollback")}),
                 [](const View&, JsonView pod) {
                   return fmt::format(
                       "{} rolled back to revision {}, until its manifest next changes; the file is as you left it\n",
                       Printable(PodTitle(pod)), pod["revision"].Int());
                 });
}

Result<int> Manifests(Client& client, const Options& options) {
  return Present(options, client.Get("/v1/manifests"), ShowManifests);
}

Result<int> Validate(Client& /*client*/, const Options& options) {
  return RunValidate({.paths = options.words, .strict = options.strict, .json = options.output == "json"});
}

Result<int> Node(Client& client, const Options& options) { return Present(options, client.Get("/v1/node"), ShowNode); }

Result<int> Config(Client& client, const Options& options) {
  return Present(options, client.Get("/v1/config"),
                 [](const View&, JsonView config) { return ToYaml(config.Value()); });
}

Result<int> LogLevel(Client& client, const Options& options) {
  const auto answer = options.words.empty()
                          ? client.Get("/v1/node")
                          : client.Call({.method = "PUT", .target = "/v1/log-level", .body = options.words.front()});
  return Present(options, answer, [](const View&, JsonView node) { return Printable(node["logLevel"].Text()) + '\n'; });
}

}  // namespace podloop::ctl
