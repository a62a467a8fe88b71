#include <fmt/core.h>

#include <algorithm>

#include "agent/ctl/views/formats.h"
#include "agent/ctl/views/views.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::ctl {
namespace {

constexpr size_t kFindingMargin = 12;
constexpr size_t kFieldMargin = 16;
constexpr size_t kExitsShown = 3;

std::string Field(const View& view, std::string_view label, std::string_view text, Ink ink = Ink::kPlain) {
  return text.empty() ? "" : view.terminal.Paragraph(ink, label, kFieldMargin, text);
}

std::string Pairs(JsonView map, std::string_view separator) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : map.Map()) pairs.push_back(fmt::format("{}={}", key, value));
  return Join(pairs, separator);
}

std::string ExitText(const View& view, JsonView exit) {
  return fmt::format("{} ({}) at {}", exit["exitCode"].Int(), exit["reason"].Text(), view.When(exit["finishedAt"]));
}

// One that the probe has passed since must not read as current.
std::string LastFailureOf(const View& view, JsonView probe) {
  const size_t failed = probe["strip"].Text().find_last_not_of("sw");
  const json::array& runs = probe["runs"].Items();
  if (failed >= runs.size() || failed + 1 == runs.size()) return probe["lastFailure"].String();
  return fmt::format("it has passed since it last failed, {} ago: {}", view.Age(JsonView(runs[failed])["at"]),
                     probe["lastFailure"].Text());
}

std::string ShowProbe(const View& view, JsonView probe) {
  const std::string_view health = probe["health"].Text();
  std::string out =
      Field(view, "    " + probe["kind"].String() + ":",
            fmt::format("{}, every {}s: {}", probe["action"].Text(), probe["periodSeconds"].Int(), health));
  std::string strip;
  for (const char run : probe["strip"].Text()) {
    const bool passed = run == 's' || run == 'w';
    strip += view.terminal.Paint(passed       ? Ink::kGreen
                                 : run == 'e' ? Ink::kYellow
                                              : Ink::kRed,
                                 passed       ? "+"
                                 : run == 'e' ? "?"
                                              : "x");
  }
  if (!strip.empty() && !probe["runs"].Items().empty()) {
    const json::value& seconds = JsonView(probe["runs"].Items().back())["seconds"].Value();
    out += fmt::format("{:{}}{} the last took {:.1f}ms\n", "", kFieldMargin, strip,
                       seconds.is_double() ? seconds.get_double() * 1000 : 0);
  }
  return out + Field(view, "", LastFailureOf(view, probe));
}

std::string ShowContainer(const View& view, JsonView container, JsonView probes) {
  const std::string_view role = container["role"].Text();
  std::string out = "  " + view.terminal.Paint(Ink::kCyan, container["name"].Text());
  out += (role == "regular" ? "" : " " + view.terminal.Paint(Ink::kDim, fmt::format("({})", role))) + '\n';
  const std::string image_id = words::ShortId(container["imageId"].Text());
  out += Field(view, "    Image:", container["image"].String() + (image_id.empty() ? "" : " (" + image_id + ")"));
  out += Field(view, "    ID:", words::ShortId(container["id"].Text()));
  out += Field(
      view, "    State:",
      container["state"].String() + (container["startedAt"] ? " since " + view.When(container["startedAt"]) : ""));
  if (role != "init") out += Field(view, "    Ready:", container["ready"].Bool() ? "True" : "False");
  out += Field(view, "    Restarts:", std::to_string(container["restarts"].Int()));
  if (const JsonView exit = container["lastExit"]) {
    out += Field(view, "    Last exit:", ExitText(view, exit)) + Field(view, "", Trim(exit["message"].Text()));
  }
  out += Field(view, "    Ports:", Join(container["ports"].Strings(), ", "));
  out += Field(view, "    Requests:", Pairs(container["requests"], ", "));
  out += Field(view, "    Limits:", Pairs(container["limits"], ", "));
  out += Field(view, "    Mounts:", Join(container["mounts"].Strings(), "\n"));
  for (const JsonView probe : probes.Items()) {
    if (probe["container"].Text() == container["name"].Text()) out += ShowProbe(view, probe);
  }
  return out;
}

std::string RevisionText(JsonView pod) {
  if (pod["appRevision"]) return std::to_string(pod["appRevision"].Int());
  const JsonView release = pod["release"];
  const int64_t running = release["runningRevision"].Int();
  const int64_t in_file = release["fileRevision"].Int();
  if (running == 0) return "";
  return running == in_file || in_file == 0 ? std::to_string(running)
                                            : fmt::format("{}, while the file has {}", running, in_file);
}

Cell RevisionState(JsonView revision, JsonView release) {
  const int64_t number = revision["number"].Int();
  const bool in_file = number == release["fileRevision"].Int();
  if (number == release["runningRevision"].Int() && release["state"].Text() != "removed") {
    return {in_file ? "running, in the file" : "running", Ink::kGreen};
  }
  if (!revision["rejection"].Text().empty()) {
    return {
        fmt::format("{}{}", revision["reverted"].Bool() ? "reverted" : "rolled back", in_file ? ", in the file" : ""),
        Ink::kRed};
  }
  return in_file ? Cell{"waiting, in the file", Ink::kYellow} : Cell{"superseded", Ink::kDim};
}

std::string ImagesOf(JsonView revision) {
  std::vector<std::string> images;
  for (const JsonView container : revision["manifest"]["spec"]["containers"].Items()) {
    const std::string id = words::ShortId(revision["imageIds"][container["name"].Text()].Text());
    images.push_back(container["image"].String() + (id.empty() ? "" : " (" + id + ")"));
  }
  return Join(images, ", ");
}

std::string ShowRevision(const View& view, JsonView revision, JsonView before, JsonView release) {
  const Terminal& terminal = view.terminal;
  std::string out;
  const auto note = [&](Ink ink, std::string_view label, std::string_view text) {
    if (!text.empty()) out += terminal.Paragraph(ink, label, kFindingMargin, text);
  };
  if (revision["number"].Int() == release["fileRevision"].Int())
    note(Ink::kYellow, "  Waits", release["waitsFor"].Text());
  note(Ink::kRed, "  Rejected", revision["rejection"].Text());
  note(Ink::kYellow, "  Changed", Join(revision["changedData"].Strings(), ", "));
  const json::array& exits = revision["exits"].Items();
  for (size_t at = 0; at < std::min(exits.size(), kExitsShown); ++at) {
    const JsonView exit = exits[at];
    const std::string_view said = exit["lastLine"].Text();
    note(Ink::kDim, at == 0 ? "  Exits" : "",
         fmt::format("{} exited {}{}{}", exit["container"].Text(), ExitText(view, exit), said.empty() ? "" : ": ",
                     words::Shorten(said, 200)));
  }
  if (before["manifest"] && revision["manifest"]) {
    for (const std::string& line :
         DiffLines(ToYaml(before["manifest"].Value()), ToYaml(revision["manifest"].Value()))) {
      out += "  " + terminal.Paint(line[0] == '-' ? Ink::kRed : line[0] == '+' ? Ink::kGreen : Ink::kDim, line) + '\n';
    }
  }
  if (out.empty()) return "";
  return view.Heading(fmt::format("Revision {}{}", revision["number"].Int(),
                                  before ? fmt::format(", against {}", before["number"].Int()) : "")) +
         out;
}

std::string Headline(JsonView why) {
  const std::string_view status = why["status"].Text();
  const json::array& findings = why["why"].Items();
  if (status == "Absent") return "is absent";
  if (status == "Stopped") return "is Stopped";
  if (!findings.empty() && JsonView(findings.front())["reason"].Text() == "RuntimeDown") return "cannot be checked";
  if (why["ready"].Bool()) return "is ready";
  if (why["tone"].Text() == "done") return "has finished";
  return status == "Running" ? "runs, but is not ready" : fmt::format("is not ready: {}", status);
}

}  // namespace

std::string ShowFinding(const View& view, JsonView finding, bool first) {
  const Terminal& terminal = view.terminal;
  const std::string_view tone = finding["tone"].Text();
  std::string out = terminal.Paragraph(InkOf(tone),
                                       !first           ? "  Also"
                                       : tone == "good" ? "  State"
                                                        : "  Cause",
                                       kFindingMargin, finding["cause"].Text());
  std::string_view label = "  Evidence";
  for (const JsonView line : finding["evidence"].Items()) {
    out += terminal.Paragraph(Ink::kDim, std::exchange(label, ""), kFindingMargin, line.Text());
  }
  label = "  Output";
  for (const JsonView line : finding["output"].Items()) {
    out += terminal.Paint(Ink::kDim, fmt::format("{:{}}| ", std::exchange(label, ""), kFindingMargin)) +
           Printable(line.Text()) + '\n';
  }
  if (!finding["next"].Text().empty())
    out += terminal.Paragraph(Ink::kDim, "  Next", kFindingMargin, finding["next"].Text());
  return out;
}

std::string ShowFindings(const View& view, JsonView findings) {
  std::vector<std::string> parts;
  for (const JsonView finding : findings.Items()) parts.push_back(ShowFinding(view, finding, parts.empty()));
  return Join(parts, "\n");
}

std::string ShowWhy(const View& view, JsonView why) {
  return fmt::format("{} {}\n\n{}", view.terminal.Paint(Ink::kBold, PodTitle(why)),
                     view.terminal.Paint(InkOf(why["tone"].Text()), Headline(why)), ShowFindings(view, why["why"]));
}

std::string ShowDetail(const View& view, JsonView pod) {
  std::string out;
  const auto field = [&](std::string_view label, std::string_view text) {
    out += Field(view, label, text, Ink::kBold);
  };
  field("Name:", pod["name"].Text());
  field("Namespace:", pod["namespace"].Text());
  field("UID:", pod["uid"].Text());
  if (pod["app"].Text().empty()) field("Source:", pod["origin"].Text().empty() ? "the cluster" : pod["origin"].Text());
  field("App:", pod["app"].Text());
  field("Workload:", pod["workload"].Text());
  field("Revision:", RevisionText(pod));
  field("Labels:", Pairs(pod["labels"], "\n"));
  field("Status:", fmt::format("{}, {} of {} ready", pod["status"].Text(), pod["readyContainers"].Int(),
                               pod["containerCount"].Int()));
  field("Started:", view.When(pod["createdAt"]));
  field("IP:", Join(pod["ips"].Strings(), ", "));
  field("QoS class:", pod["qos"].Text());
  out += view.Heading("Why:") + ShowFindings(view, pod["why"]);

  out += view.Heading("Containers:");
  for (const JsonView container : pod["containers"].Items()) out += ShowContainer(view, container, pod["probes"]);
  Table conditions(view.terminal, {"TYPE", "STATUS", "FOR", "REASON"}, 2);
  for (const JsonView it : pod["conditions"].Items()) {
    conditions.Add({{it["type"].String()},
                    {it["status"].String(), it["status"].Text() == "True" ? Ink::kGreen : Ink::kYellow},
                    {view.Age(it["since"])},
                    {it["reason"].String()}});
  }
  Table events = EventTable(view, false, 2);
  for (const JsonView event : pod["timeline"].Items()) events.Add(EventRow(view, event, false));
  return out + view.Heading("Conditions:") + conditions.Take() + view.Heading("Timeline:") + events.Take();
}

std::string ShowHistory(const View& view, JsonView history, int only) {
  Table table(view.terminal, {"REVISION", "STARTED", "WAS READY", "STATE", "IMAGES"});
  std::string changes;
  JsonView before;
  for (const JsonView revision : history["items"].Items()) {
    table.Add({{std::to_string(revision["number"].Int())},
               {revision["startedAt"] ? view.When(revision["startedAt"]) : "not yet"},
               {revision["readyAt"] ? "yes" : "no"},
               RevisionState(revision, history["release"]),
               {ImagesOf(revision)}});
    if (only == 0 || only == revision["number"].Int())
      changes.insert(0, ShowRevision(view, revision, before, history["release"]));
    before = revision;
  }
  return table.Take() + changes;
}

}  // namespace podloop::ctl
