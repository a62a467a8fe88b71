#pragma once

// The agent's JSON as text for people. Pure.

#include "agent/ctl/views/terminal.h"
#include "base/json.h"
#include "base/time.h"

namespace podloop::ctl {

struct View {
  Terminal terminal;
  WallTime now;
  bool wide = false;
  bool all_namespaces = false;
  std::string ns{};  // That of a list. A name from any other is shown with its own.

  // "3m12s"; empty if `time` is not set.
  std::string Age(JsonView time) const;
  // "14:02:11 (3m12s ago)"
  std::string When(JsonView time) const;
  // "shop/", or empty if the list is of that namespace or has a column for it.
  std::string Prefix(std::string_view other) const;
  // In bold, after an empty line.
  std::string Heading(std::string_view title) const;
};

// "web", or "kube-system/etcd" outside the default namespace.
std::string PodTitle(JsonView pod);

Table PodTable(const View& view);
std::vector<Cell> PodRow(const View& view, JsonView pod);
Table EventTable(const View& view, bool with_pod, size_t indent = 0);
std::vector<Cell> EventRow(const View& view, JsonView event, bool with_pod);
std::string ShowUsage(const View& view, JsonView usage, bool containers, std::string_view sort_by);
std::string ShowProblem(const View& view, JsonView problem, std::string file);
std::string ShowManifests(const View& view, JsonView manifests);
std::string ShowNode(const View& view, JsonView node);

std::string ShowFinding(const View& view, JsonView finding, bool first);
std::string ShowFindings(const View& view, JsonView findings);
std::string ShowWhy(const View& view, JsonView why);
std::string ShowDetail(const View& view, JsonView pod);
// With the changes that made revision `only`, or each revision if it is 0.
std::string ShowHistory(const View& view, JsonView history, int only);

}  // namespace podloop::ctl
