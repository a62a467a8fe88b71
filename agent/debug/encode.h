#pragma once

// The JSON under /v1/. Members may be added, but none is renamed or dropped.

#include "agent/debug/debug_endpoint.h"
#include "agent/debug/survey.h"
#include "agent/why/wait_app.h"

namespace podloop::debug {

// These two need facts.view.
json::object EncodeSummary(const Facts& facts);
json::object EncodeDetail(const Facts& facts, const std::vector<TimelineEntry>& timeline);
json::object EncodeWhy(const Facts& facts);
json::object EncodeProgress(const PodName& pod, const Progress& progress);
json::object EncodeRelease(const ReleaseReport& release);
json::object EncodeRevision(const Revision& revision, const std::vector<ExitEvidence>& evidence);
// `pod` is namespace/name, or empty for the node.
json::object EncodeEvent(std::string_view pod, const TimelineEntry& entry);
json::object EncodeManifests(const std::vector<SourceReport>& sources);
json::object EncodeNode(const DebugParts& parts, WallTime started_at);
json::object EncodeUsage(const NodeUsage& usage, const NodeFacts& node);
json::object EncodeFinding(const Finding& finding);
json::array EncodeFindings(const std::vector<Finding>& findings);
json::object EncodeProblem(const Problem& problem);
json::value TimeOrNull(WallTime time, int digits = 0);

json::object EncodeApp(const AppFacts& facts, const NodeFacts& node);
json::object EncodeAppProgress(const AppProgress& progress, const std::vector<Step>& steps);
json::object EncodeClaim(const ClaimReport& claim, const std::vector<std::string>& users);

// One line of valid UTF-8, whatever bytes the strings hold.
std::string JsonLine(const json::value& value);

}  // namespace podloop::debug
