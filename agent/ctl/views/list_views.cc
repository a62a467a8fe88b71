#include <fmt/core.h>

#include <algorithm>

#include "agent/ctl/views/views.h"
#include "api/document/problem.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::ctl {
namespace {

double NumberOf(JsonView number) {
  return number.Value().is_double() ? number.Value().get_double() : static_cast<double>(number.Int());
}

std::string Took(JsonView seconds) {
  const double took = NumberOf(seconds);
  return took >= 1 ? fmt::format("{:.1f}s", took) : fmt::format("{:.{}f}ms", took * 1000, took < 0.01 ? 1 : 0);
}

std::string OrNone(const std::string& text) { return text.empty() ? "<none>" : text; }

// What the operator should look at first. A release comes before the pod's own state, which STATUS shows.
Cell NoteOf(JsonView pod) {
  Cell note;
  for (const JsonView finding : pod["why"].Items()) {
    const std::string_view tone = finding["tone"].Text();
    const std::string_view reason = finding["reason"].Text();
    if (tone != "bad" && tone != "busy") continue;
    if (!note.text.empty() && reason != "ReleaseWaiting") continue;
    const bool own_state = &finding.Value() == pod["why"].Items().begin();
    note = {.text = finding["cause"].String(),
            .ink = own_state ? Ink::kDim : InkOf(tone),
            .may_cut = reason != "ReleaseWaiting"};
  }
  return note;
}

std::string RevisionCell(JsonView pod) {
  if (pod["appRevision"]) return std::to_string(pod["appRevision"].Int());
  const int64_t running = pod["release"]["runningRevision"].Int();
  const int64_t in_file = pod["release"]["fileRevision"].Int();
  if (running == 0) return "<none>";
  return running == in_file || in_file == 0 ? std::to_string(running) : fmt::format("{} (file: {})", running, in_file);
}

std::string SourceCell(JsonView pod) {
  if (!pod["app"].Text().empty()) return "app/" + pod["app"].String();
  return pod["origin"].Text().empty() ? "cluster" : pod["origin"].String();
}

std::string Millicores(JsonView usage) {
  return fmt::format("{}m", (usage["cpuNanocores"].Int() + 999'999) / 1'000'000);
}

std::string Mebibytes(JsonView bytes) {
  const double amount = NumberOf(bytes) / (1 << 20);
  return fmt::format("{:.{}f}Mi", amount, amount < 10 ? 1 : 0);
}

std::string ObjectsOf(JsonView file) {
  std::vector<std::string> names;
  for (const JsonView object : file["objects"].Items()) {
    const std::string_view ns = object["namespace"].Text();
    names.push_back(fmt::format("{} {}{}{}", object["kind"].Text(), ns == "default" ? "" : std::string(ns) + "/",
                                object["name"].Text(),
                                object["shadowedBy"].Text().empty() ? "" : " (duplicate, ignored)"));
  }
  return Join(names, ", ");
}

}  // namespace

std::string View::Age(JsonView time) const {
  const std::optional<WallTime> then = ParseTime(time.Text());
  return then ? words::Roughly(now - *then) : "";
}

std::string View::When(JsonView time) const {
  const std::optional<WallTime> then = ParseTime(time.Text());
  return then ? fmt::format("{} ({} ago)", words::Clock(*then, now), Age(time)) : "";
}

std::string View::Prefix(std::string_view other) const {
  return ns.empty() || ns == other ? "" : std::string(other) + "/";
}

std::string View::Heading(std::string_view title) const { return '\n' + terminal.Paint(Ink::kBold, title) + '\n'; }

std::string PodTitle(JsonView pod) {
  return (pod["namespace"].Text() == "default" ? "" : pod["namespace"].String() + "/") + pod["shortName"].String();
}

Table PodTable(const View& view) {
  std::vector<std::string> headings{"NAME", "READY", "STATUS", "RESTARTS", "AGE"};
  if (view.all_namespaces) headings.insert(headings.begin(), "NAMESPACE");
  if (view.wide) headings.insert(headings.end(), {"IP", "REVISION", "SOURCE"});
  headings.emplace_back("NOTE");
  return {view.terminal, headings};
}

std::vector<Cell> PodRow(const View& view, JsonView pod) {
  std::vector<Cell> row;
  if (view.all_namespaces) row.push_back({pod["namespace"].String()});
  const std::string prefix = view.Prefix(pod["namespace"].Text());
  row.push_back({prefix + pod["name"].String(), Ink::kPlain, prefix.size() + pod["shortName"].Text().size()});
  row.push_back({fmt::format("{}/{}", pod["readyContainers"].Int(), pod["containerCount"].Int())});
  row.push_back({pod["status"].String(), InkOf(pod["tone"].Text())});
  const std::string restarts = std::to_string(pod["restarts"].Int());
  const bool dated = restarts != "0" && pod["lastExitAt"];
  row.push_back({restarts + (dated ? " (" + view.Age(pod["lastExitAt"]) + " ago)" : ""), Ink::kPlain, restarts.size()});
  row.push_back({view.Age(pod["createdAt"])});
  if (view.wide) {
    row.push_back({OrNone(Join(pod["ips"].Strings(), ","))});
    row.push_back({RevisionCell(pod)});
    row.push_back({SourceCell(pod)});
  }
  row.push_back(NoteOf(pod));
  return row;
}

Table EventTable(const View& view, bool with_pod, size_t indent) {
  std::vector<std::string> headings{"TIME", "TYPE", "REASON", "MESSAGE"};
  if (with_pod) headings.insert(headings.begin() + 2, "POD");
  return {view.terminal, headings, indent};
}

std::vector<Cell> EventRow(const View& view, JsonView event, bool with_pod) {
  const std::string_view kind = event["kind"].Text();
  const bool routine = kind == "Call" || kind == "PLEG" || kind == "Plan";
  const Ink ink = routine ? Ink::kDim : Ink::kPlain;
  const auto clock = [&](JsonView time) { return words::Clock(ParseTime(time.Text()).value_or(view.now), view.now); };
  std::string message(Trim(event["message"].Text()));
  if (NumberOf(event["seconds"]) > 0)
    message += fmt::format("{}({})", message.empty() ? "" : " ", Took(event["seconds"]));
  if (event["count"].Int() > 1)
    message += fmt::format(" (x{} since {})", event["count"].Int(), clock(event["firstAt"]));

  std::vector<Cell> row{{clock(event["at"]), Ink::kDim},
                        {std::string(kind), kind == "Warning"  ? Ink::kRed
                                            : kind == "Normal" ? Ink::kGreen
                                            : routine          ? ink
                                                               : Ink::kCyan}};
  if (with_pod) {
    const std::string pod = event["pod"].String();
    const size_t slash = pod.find('/');
    if (pod.empty()) {
      row.push_back({event["app"].Text().empty() ? "<node>" : "app/" + event["app"].String(), ink});
    } else {
      row.push_back({view.all_namespaces ? pod : view.Prefix(pod.substr(0, slash)) + pod.substr(slash + 1), ink});
    }
  }
  row.push_back({event["reason"].String(), ink});
  row.push_back({std::move(message), ink});
  return row;
}

std::string ShowUsage(const View& view, JsonView usage, bool containers, std::string_view sort_by) {
  std::vector<JsonView> pods(usage["items"].Items().begin(), usage["items"].Items().end());
  std::ranges::sort(pods, {}, [&](JsonView pod) {
    const int64_t amount = sort_by == "cpu"      ? pod["cpuNanocores"].Int()
                           : sort_by == "memory" ? pod["memoryBytes"].Int()
                                                 : 0;
    return std::tuple(-amount, pod["namespace"].Text(), pod["name"].Text());
  });
  std::vector<std::string> headings{"NAME", "CPU(cores)", "MEMORY(bytes)"};
  if (containers) headings.insert(headings.begin() + 1, "CONTAINER");
  if (view.all_namespaces) headings.insert(headings.begin(), "NAMESPACE");
  Table table(view.terminal, headings);
  const auto add = [&](JsonView pod, JsonView part) {
    std::vector<Cell> row{{view.Prefix(pod["namespace"].Text()) + pod["name"].String()},
                          {Millicores(part)},
                          {Mebibytes(part["memoryBytes"])}};
    if (containers) row.insert(row.begin() + 1, {part["name"].String()});
    if (view.all_namespaces) row.insert(row.begin(), {pod["namespace"].String()});
    table.Add(std::move(row));
  };
  for (const JsonView pod : pods) {
    if (!containers) add(pod, pod);
    for (const JsonView container : containers ? pod["containers"].Items() : JsonView().Items()) add(pod, container);
  }
  return table.Take();
}

std::string ShowProblem(const View& view, JsonView problem, std::string file) {
  const std::string_view severity = problem["severity"].Text();
  return view.terminal.Paragraph(severity == "error" ? Ink::kRed : Ink::kYellow, severity, 9,
                                 Describe({.file = std::move(file),
                                           .line = static_cast<int>(problem["line"].Int()),
                                           .field = problem["field"].String(),
                                           .message = problem["message"].String()}));
}

std::string ShowManifests(const View& view, JsonView manifests) {
  const Terminal& terminal = view.terminal;
  const std::vector<std::string> locations = manifests["locations"].Strings();
  if (locations.empty()) return "podloop reads no manifests: neither staticPodPath nor staticPodURL is set.\n";
  Table table(terminal, {"FILE", "STATE", "HOLDS"});
  std::string problems, warnings;
  if (!manifests["problem"].Text().empty())
    problems = terminal.Paragraph(Ink::kRed, "error", 9, manifests["problem"].Text());
  for (const JsonView file : manifests["items"].Items()) {
    std::string name = file["path"].String();
    if (!view.wide && name.starts_with(locations.front() + "/")) name.erase(0, locations.front().size() + 1);
    const std::string state = file["state"].String();
    const Ink ink = state == "loaded"                            ? Ink::kGreen
                    : state == "invalid" || state == "last-good" ? Ink::kRed
                                                                 : Ink::kDim;
    table.Add(
        {{name}, {state, ink}, state == "skipped" ? Cell{file["skipped"].String(), Ink::kDim} : Cell{ObjectsOf(file)}});
    for (const JsonView problem : file["problems"].Items())
      (problem["severity"].Text() == "error" ? problems : warnings) += ShowProblem(view, problem, name);
  }
  problems += warnings;
  const bool empty = manifests["items"].Items().empty();
  return terminal.Paint(Ink::kDim, (empty ? "No files in " : "In ") + Join(locations, " and ")) + '\n' +
         (empty ? "" : table.Take()) + (problems.empty() ? "" : '\n' + problems);
}

std::string ShowNode(const View& view, JsonView node) {
  constexpr size_t kMargin = 12;
  const Terminal& terminal = view.terminal;
  std::string out;
  const auto field = [&](std::string_view label, const std::string& text, Ink ink = Ink::kBold) {
    out += terminal.Paragraph(ink, label, kMargin, text);
  };
  field("Node:", node["name"].String());
  field("Addresses:", OrNone(Join(node["ips"].Strings(), ", ")));
  field("podloop:", fmt::format("{}, up {}, log level {}", node["version"].Text(), view.Age(node["startedAt"]),
                                node["logLevel"].Text()));
  field("Runtime:",
        std::string(Trim(fmt::format("{} {} at {}", node["runtime"]["name"].Text(), node["runtime"]["version"].Text(),
                                     node["runtime"]["endpoint"].Text()))));
  const JsonView cluster = node["cluster"];
  field("Cluster:", cluster ? fmt::format("{}, {}{}", cluster["server"].Text(),
                                          cluster["connected"].Bool() ? "connected" : "out of reach",
                                          cluster["runningOfflineCopy"].Bool() ? ", running the offline copy" : "")
                            : "<none>");
  if (node["problems"].Items().empty()) field("Health:", "ok");
  for (const std::string& problem : node["problems"].Strings()) field("Problem:", problem, Ink::kRed);
  for (const JsonView it : node["plugins"].Items()) {
    const std::string plugin = it["name"].Text().empty() ? it["socket"].String()
                                                         : fmt::format("{} {} at {}", it["type"].Text(),
                                                                       it["name"].Text(), it["socket"].Text());
    if (it["error"].Text().empty()) {
      field("Plugin:", plugin + (it["registered"].Bool() ? ", registered" : ", registering"));
    } else {
      field("Plugin:", fmt::format("{}, not registered: {}", plugin, it["error"].Text()), Ink::kYellow);
    }
  }
  for (const JsonView it : node["leftovers"].Items()) {
    field("Left alone:", fmt::format("{}: {}", it[it["name"].Text().empty() ? "uid" : "name"].Text(), it["why"].Text()),
          Ink::kYellow);
  }

  Table channels(terminal, {"CHANNEL", "DEPTH", "SENT", "COALESCED", "LAST WAIT", "LONGEST WAIT"});
  for (const JsonView it : node["channels"].Items()) {
    const auto number = [&](std::string_view key) { return Cell{std::to_string(it[key].Int())}; };
    channels.Add({{it["name"].String()},
                  number("depth"),
                  number("sent"),
                  number("coalesced"),
                  {Took(it["lastWaitSeconds"])},
                  {Took(it["longestWaitSeconds"])}});
  }
  Table calls(terminal, {"CALL IN FLIGHT", "FOR", "POD", "TARGET"});
  for (const JsonView it : node["calls"].Items()) {
    calls.Add(
        {{it["operation"].String()}, {Took(it["seconds"])}, {OrNone(it["pod"].String())}, {it["target"].String()}});
  }
  return out + '\n' + channels.Take() + (node["calls"].Items().empty() ? "" : '\n' + calls.Take());
}

}  // namespace podloop::ctl
