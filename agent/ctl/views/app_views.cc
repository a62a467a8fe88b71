#include "agent/ctl/views/app_views.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/net/url.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::ctl {
namespace {

constexpr size_t kAppMargin = 12;
constexpr size_t kPodsNamed = 5;

std::string Qualified(JsonView object) { return object["namespace"].String() + "/" + object["name"].String(); }

std::string ListOrNone(std::vector<std::string> items, size_t most = SIZE_MAX) {
  if (items.size() > most) {
    const size_t more = items.size() - most;
    items.resize(most);
    items.push_back(fmt::format("and {} more", more));
  }
  return items.empty() ? "<none>" : Join(items, ", ");
}

std::string ByteSize(JsonView bytes) {
  if (!bytes) return "<unknown>";
  constexpr std::array<std::string_view, 6> kUnits{"B", "Ki", "Mi", "Gi", "Ti", "Pi"};
  auto amount = static_cast<double>(bytes.Int());
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  const bool whole = amount >= 10 || amount == static_cast<double>(static_cast<int64_t>(amount));
  return fmt::format("{:.{}f}{}", amount, whole ? 0 : 1, kUnits[unit]);
}

std::string RevisionsOf(JsonView app) {
  const int64_t running = app["runningRevision"].Int();
  const int64_t newest = app["newestRevision"].Int();
  const std::string text = running == 0 ? "<none>" : std::to_string(running);
  return newest == running ? text : fmt::format("{} (newest: {})", text, newest);
}

Cell AppNote(JsonView app) {
  for (const JsonView finding : app["why"].Items()) {
    const std::string_view tone = finding["tone"].Text();
    if (finding["reason"].Text() == "Stopped") return {finding["next"].String(), Ink::kDim};
    if (tone != "good") return {.text = finding["cause"].String(), .ink = InkOf(tone), .may_cut = true};
  }
  return {};
}

std::string WorkloadState(const View& view, JsonView workload) {
  std::vector<std::string> parts;
  if (!workload["standing"].Text().empty()) parts.push_back(workload["standing"].String());
  if (workload["schedule"].Text().empty()) return Join(parts, "");
  if (const json::array& jobs = workload["jobs"].Items(); parts.empty() && !jobs.empty())
    parts.push_back("the last run " + JsonView(jobs.back())["state"].String());
  const std::optional<WallTime> next = ParseTime(workload["nextRunAt"].Text());
  parts.push_back(fmt::format("{}, {}", workload["schedule"].Text(),
                              next ? "next in " + words::Roughly(*next - view.now) : "no run is due"));
  return Join(parts, "; ");
}

std::string ShowWorkloads(const View& view, JsonView workloads) {
  if (workloads.Items().empty()) return "";
  Table table(view.terminal, {"KIND", "NAME", "STATE", "PODS"}, 2);
  for (const JsonView workload : workloads.Items()) {
    table.Add({{workload["kind"].String()},
               {Qualified(workload)},
               {WorkloadState(view, workload),
                workload["ready"].Int() < workload["wanted"].Int() ? Ink::kYellow : Ink::kPlain},
               {ListOrNone(workload["pods"].Strings(), view.wide ? SIZE_MAX : kPodsNamed)}});
  }
  return view.Heading("Workloads:") + table.Take();
}

std::string PortSuffix(JsonView port) {
  return port["protocol"].Text() == "TCP" ? "" : "/" + port["protocol"].String();
}

std::string ShowServices(const View& view, JsonView services) {
  if (services.Items().empty()) return "";
  Table table(view.terminal, {"NAME", "TYPE", "ADDRESS", "PORT", "FROM OUTSIDE", "ENDPOINTS"}, 2);
  for (const JsonView service : services.Items()) {
    std::vector<Cell> head{{Qualified(service)},
                           {service["type"].String()},
                           {service["address"].Text().empty() ? "None" : service["address"].String()}};
    if (service["ports"].Items().empty()) table.Add(head);
    for (const JsonView port : service["ports"].Items()) {
      std::vector<Cell> row = std::exchange(head, std::vector<Cell>(3));
      row.push_back({fmt::format("{}/{}", port["port"].Int(), port["protocol"].Text())});
      row.push_back({ListOrNone(port["nodeAddresses"].Strings())});
      row.push_back({ListOrNone(port["endpoints"].Strings(), view.wide ? SIZE_MAX : kPodsNamed),
                     port["endpoints"].Items().empty() ? Ink::kYellow : Ink::kPlain});
      table.Add(std::move(row));
    }
  }
  return view.Heading("Services:") + table.Take();
}

std::string WaysToReach(JsonView service) {
  const std::string host = fmt::format("{}.{}", service["name"].Text(), service["namespace"].Text());
  const std::string_view address = service["address"].Text();
  if (address.empty()) return fmt::format("headless; pods reach it as {0}, and each of its pods as POD.{0}", host);
  std::vector<std::string> names, addresses, outside;
  for (const JsonView port : service["ports"].Items()) {
    const int number = static_cast<int>(port["port"].Int());
    names.push_back(JoinHostPort(host, number) + PortSuffix(port));
    addresses.push_back(JoinHostPort(address, number) + PortSuffix(port));
    for (const std::string& each : port["nodeAddresses"].Strings()) outside.push_back(each + PortSuffix(port));
  }
  return fmt::format("{} from pods; {} from this machine{}", Join(names, ", "), Join(addresses, ", "),
                     outside.empty() ? "" : "; " + Join(outside, ", ") + " from outside");
}

Cell AppRevisionState(JsonView revision, JsonView history) {
  const std::string_view outcome = revision["outcome"].Text();
  const bool runs = revision["number"].Int() == history["runningRevision"].Int();
  if (outcome == "open") return {runs ? "rolling out" : "waiting", Ink::kYellow};
  if (outcome == "failed") return {"failed", Ink::kRed};
  if (runs) return {"running", Ink::kGreen};
  return outcome == "rolled-back" ? Cell{"rolled back", Ink::kRed} : Cell{"superseded", Ink::kDim};
}

std::string ShowAppRevision(const View& view, JsonView revision) {
  const Terminal& terminal = view.terminal;
  std::string out;
  if (!revision["cause"].Text().empty())
    out += terminal.Paragraph(Ink::kRed, "  Cause", kAppMargin, revision["cause"].Text());
  for (const JsonView evidence : revision["evidence"].Items()) {
    out += terminal.Paragraph(
        Ink::kDim, "  Evidence", kAppMargin,
        fmt::format("container {} of pod {} {}", evidence["container"].Text(), evidence["pod"].Text(),
                    evidence["exitCode"] ? fmt::format("exited {}", evidence["exitCode"].Int()) : "was not ready"));
    for (const JsonView line : evidence["output"].Items())
      out += std::string(kAppMargin, ' ') + terminal.Paint(Ink::kDim, "| ") + Printable(line.Text()) + '\n';
  }
  out += ShowChanges(terminal, revision["changes"], 2);
  if (out.empty()) return "";
  const int64_t against = revision["against"].Int();
  return view.Heading(fmt::format("Revision {}{}", revision["number"].Int(),
                                  against != 0 ? fmt::format(", against {}", against) : "")) +
         out;
}

}  // namespace

std::string ShowApps(const View& view, JsonView apps) {
  std::vector<std::string> headings{"NAME", "STATE", "REVISION", "READY", "RELEASED"};
  if (view.wide) headings.insert(headings.end(), {"WORKLOADS", "SERVICES"});
  headings.emplace_back("NOTE");
  Table table(view.terminal, headings);
  for (const JsonView app : apps["items"].Items()) {
    int64_t ready = 0, wanted = 0;
    bool has_replicas = false;
    std::vector<std::string> workloads, services;
    for (const JsonView workload : app["workloads"].Items()) {
      ready += workload["ready"].Int();
      wanted += workload["wanted"].Int();
      has_replicas = has_replicas || !workload["runsToEnd"].Bool();
      workloads.push_back(workload["name"].String());
    }
    for (const JsonView service : app["services"].Items()) services.push_back(service["name"].String());
    std::string released = "<none>";
    for (const JsonView revision : app["revisions"].Items()) {
      if (revision["number"].Int() == app["runningRevision"].Int()) released = view.Age(revision["createdAt"]) + " ago";
    }
    std::vector<Cell> row{{app["name"].String()},
                          {app["state"].String(), InkOf(app["tone"].Text())},
                          {RevisionsOf(app)},
                          {has_replicas ? fmt::format("{}/{}", ready, wanted) : "-"},
                          {released}};
    if (view.wide) row.insert(row.end(), {Cell{ListOrNone(workloads)}, Cell{ListOrNone(services)}});
    row.push_back(AppNote(app));
    table.Add(std::move(row));
  }
  return table.Take();
}

std::string ShowApp(const View& view, JsonView app) {
  std::string out;
  for (const auto& [label, text] : {std::pair("Name:", app["name"].String()),
                                    {"Folder:", app["folder"].String()},
                                    {"State:", app["state"].String()},
                                    {"Revision:", RevisionsOf(app)}})
    out += view.terminal.Paragraph(Ink::kBold, label, kAppMargin, text);
  if (!AppNote(app).text.empty()) out += view.Heading("Why:") + ShowFindings(view, app["why"]);
  out += ShowWorkloads(view, app["workloads"]) + ShowServices(view, app["services"]);
  if (!app["problems"].Items().empty()) out += '\n';
  for (const std::string_view severity : {"error", "warning"}) {
    for (const JsonView problem : app["problems"].Items()) {
      if (problem["severity"].Text() == severity) out += ShowProblem(view, problem, problem["file"].String());
    }
  }
  return out;
}

std::string ShowAppWhy(const View& view, JsonView app) {
  const std::string state = app["state"].String();
  const std::string headline = state == "Ready"     ? "is ready"
                               : state == "Stopped" ? "is Stopped"
                                                    : "is not ready: " + state;
  return fmt::format("{} {}\n\n{}", view.terminal.Paint(Ink::kBold, "app/" + app["name"].String()),
                     view.terminal.Paint(InkOf(app["tone"].Text()), headline), ShowFindings(view, app["why"]));
}

std::string ShowReleased(const View& view, JsonView app) {
  std::string out;
  const auto line = [&](const std::string& text) { out += view.terminal.Paragraph(Ink::kPlain, "", 2, text); };
  for (const JsonView service : app["services"].Items()) {
    line(fmt::format("Service {}: {}", Qualified(service), WaysToReach(service)));
  }
  for (const JsonView workload : app["workloads"].Items()) {
    const bool at_work = std::ranges::any_of(workload["jobs"].Items(), [](JsonView job) {
      return job["state"].Text() == "running" || job["state"].Text() == "waiting";
    });
    const std::string title = fmt::format("{} {}", workload["kind"].Text(), Qualified(workload));
    if (!workload["schedule"].Text().empty()) {
      line(fmt::format("{}: {}", title, WorkloadState(view, workload)));
    } else if (at_work) {
      line(fmt::format("{} is still {}; `podloopctl wait app/{} --for finished` waits for it", title,
                       workload["standing"].Text(), app["name"].Text()));
    }
  }
  for (const JsonView finding : app["why"].Items()) {
    if (finding["tone"].Text() == "bad") out += '\n' + ShowFinding(view, finding, false);
  }
  return out;
}

std::string ShowAppHistory(const View& view, JsonView history, int only) {
  Table table(view.terminal, {"REVISION", "CREATED", "WAS READY", "STATE", "CHANGES"});
  std::string details;
  for (const JsonView revision : history["items"].Items()) {
    std::vector<std::string> changed;
    for (const JsonView change : revision["changes"].Items()) changed.push_back(change["object"].String());
    std::string summary = revision["changes"]             ? ListOrNone(changed, 3)
                          : revision["number"].Int() == 1 ? "the first"
                                                          : "";
    if (revision["restores"].Int() != 0) summary = fmt::format("back to revision {}", revision["restores"].Int());
    table.Add({{std::to_string(revision["number"].Int())},
               {view.When(revision["createdAt"])},
               {revision["readyAt"] ? "yes" : "no"},
               AppRevisionState(revision, history),
               {summary}});
    if (only == 0 || only == revision["number"].Int()) details.insert(0, ShowAppRevision(view, revision));
  }
  return table.Take() + details;
}

std::string ShowVolumes(const View& view, JsonView volumes) {
  Table table(view.terminal, {"CLAIM", "APP", "SIZE", "REQUESTED", "PATH", "USERS"});
  std::string problems;
  for (const JsonView claim : volumes["items"].Items()) {
    table.Add({{Qualified(claim)},
               {claim["app"].String()},
               {ByteSize(claim["usedBytes"])},
               {ByteSize(claim["requestedBytes"])},
               {claim["path"].String()},
               {ListOrNone(claim["users"].Strings())}});
    if (!claim["problem"].Text().empty())
      problems +=
          view.terminal.Paragraph(Ink::kYellow, "warning", 9, Qualified(claim) + ": " + claim["problem"].String());
  }
  return table.Take() + (problems.empty() ? "" : '\n' + problems);
}

json::array EncodeChanges(const std::vector<ObjectChange>& changes) {
  constexpr std::array<std::string_view, 3> kKinds{"added", "changed", "removed"};
  json::array encoded;
  for (const ObjectChange& change : changes) {
    encoded.push_back(json::object{{"object", change.title},
                                   {"change", kKinds[static_cast<size_t>(change.kind)]},
                                   {"fields", ToJson(change.lines)}});
  }
  return encoded;
}

std::string ShowChanges(const Terminal& terminal, JsonView changes, size_t indent) {
  std::string out;
  const auto show = [&](size_t depth, std::string_view line) {
    const Ink ink = line.starts_with('+')   ? Ink::kGreen
                    : line.starts_with('-') ? Ink::kRed
                    : line.starts_with('~') ? Ink::kYellow
                                            : Ink::kDim;
    out += std::string(indent + depth, ' ') + terminal.Paint(ink, line) + '\n';
  };
  for (const JsonView change : changes.Items()) {
    const std::string_view kind = change["change"].Text();
    show(0, (kind == "added" ? "+ " : kind == "removed" ? "- " : "~ ") + change["object"].String());
    for (const JsonView line : change["fields"].Items()) show(4, line.Text());
  }
  return out;
}

}  // namespace podloop::ctl
