// The commands that look at pods.

#include <fmt/core.h>

#include <algorithm>

#include "agent/ctl/commands/presenting.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::ctl {
namespace {

// A release that waits or has failed may have no pod to show for it.
void NoteTroubledApps(Client& client) {
  const auto apps = client.Get("/v1/apps");
  for (const JsonView app : (apps ? JsonView(*apps) : JsonView())["items"].Items()) {
    const json::array& findings = app["why"].Items();
    const auto* worth_a_look = std::ranges::find_if(findings, [](JsonView finding) {
      const std::string_view reason = finding["reason"].Text();
      return reason == "ReleaseWaiting" || reason == "Stopped" ||
             (finding["tone"].Text() == "bad" && reason != "WorkloadNotReady" && reason != "Degraded");
    });
    if (worth_a_look == findings.end()) continue;
    Note(fmt::format("App {0}: {1} `podloopctl why app/{0}` says more.", app["name"].Text(),
                     JsonView(*worth_a_look)["cause"].Text()));
  }
}

// What a list of one namespace would hide.
void NoteWhatElse(Client& client, const Options& options, size_t shown, size_t all) {
  if (shown == 0) {
    Note(fmt::format("No pods{}{}.", options.selector.empty() ? "" : " with the labels " + options.selector,
                     options.all_namespaces ? "" : " in namespace " + ListNamespace(options)));
  }
  if (all > shown && options.ns.empty()) {
    Note(fmt::format("{} in other namespaces: `podloopctl pods -A`",
                     words::Count(static_cast<int64_t>(all - shown), "pod")));
  }
  if (const auto node = client.Get("/v1/node")) {
    for (const std::string& problem : JsonView(*node)["problems"].Strings()) Note("Node: " + problem);
  }
  NoteTroubledApps(client);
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

}  // namespace

Result<int> Pods(Client& client, const Options& options) {
  if (options.watch) return WatchPods(client, options);
  if (WantsData(options) || options.output == "name") return ListPodObjects(client, options);
  const auto list = client.Get(options.pod.empty() ? "/v1/pods?labelSelector=" + EscapeUrlPart(options.selector)
                                                   : ListRoute(options, "pods"));
  if (!list) return list.error();
  const View view = ViewOf(options);
  const std::string ns = ListNamespace(options);
  const json::array& pods = JsonView(*list)["items"].Items();
  Table table = PodTable(view);
  size_t shown = 0;
  for (const JsonView pod : pods) {
    const bool listed_anyway = options.ns.empty() && !pod["app"].Text().empty();
    if (!ns.empty() && pod["namespace"].Text() != ns && !listed_anyway) continue;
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
  const std::string route = ListRoute(options, "events", {{{"app", options.app}, {"since", options.since}}});
  Table table = EventTable(ViewOf(options), with_pod);
  if (!options.watch) {
    return Present(options, client.Get(route), [&](const View& view, JsonView events) {
      for (const JsonView event : events["items"].Items()) table.Add(EventRow(view, event, with_pod));
      if (!events["items"].Items().empty()) return table.Take();
      Note("No events.");
      return std::string();
    });
  }
  table.Widen(1, 8);
  table.Widen(with_pod ? 3 : 2, 16);
  Timer flush(client.loop(), [&] { Print(table.Take()); });
  return CodeOf(client.StreamJsonLines(route, [&](const json::value& event) {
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

Result<int> History(Client& client, const Options& options) {
  const auto history = client.Get(PodRoute(options, "history"));
  const auto is_asked = [&](JsonView revision) { return revision["number"].Int() == options.revision; };
  if (history && options.revision != 0 && std::ranges::none_of(JsonView(*history)["items"].Items(), is_asked)) {
    return Error{fmt::format("{} has no revision {}", options.pod, options.revision)};
  }
  return Present(options, history,
                 [&](const View& view, JsonView kept) { return ShowHistory(view, kept, options.revision); });
}

}  // namespace podloop::ctl
