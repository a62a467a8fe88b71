#include <fmt/format.h>

#include <algorithm>

#include "api/apps/object_checks.h"
#include "api/apps/object_parts.h"
#include "api/schema/validation.h"

namespace podloop {
namespace {

constexpr std::string_view kPerIndexAdvice = "podloop counts failures only for a Job as a whole; use backoffLimit";

void CheckExitCodes(const Cursor& codes, const Cursor& pod_spec) {
  if (const Cursor container = codes["containerName"]) {
    const auto is_named = [&](const Cursor& one) { return one["name"].Text() == container.Text(); };
    container.FailIf(std::ranges::none_of(ContainersOf(pod_spec), is_named), "must name a container of the template");
  }
  const Cursor values = codes["values"];
  values.FailIf(values.Items().size() > 255, "must be at most 255 codes");
  int64_t previous = INT64_MIN;
  for (const Cursor& value : values.Each()) {
    value.FailIf(value.Int() == 0 && codes["operator"].Text() == "In", "must not be 0 with In");
    values.FailIf(value.Int() <= std::exchange(previous, value.Int()), "must be in rising order, each once");
  }
}

void CheckFailurePolicy(const Cursor& spec) {
  if (!spec["podFailurePolicy"]) return;
  const Cursor pod_spec = spec["template"]["spec"];
  pod_spec["restartPolicy"].FailIf(pod_spec["restartPolicy"].Text() != "Never", "must be Never with podFailurePolicy");
  spec["podReplacementPolicy"].FailIf(spec["podReplacementPolicy"].Text() == "TerminatingOrFailed",
                                      "must be Failed with podFailurePolicy");
  const Cursor rules = spec["podFailurePolicy"]["rules"];
  if (rules.Items().size() > 20) return rules.Fail("must be at most 20 rules");
  for (const Cursor& rule : rules.Each()) {
    RequireOneOf(rule, {"onExitCodes", "onPodConditions"});
    rule["action"].FailIf(rule["action"].Text() == "FailIndex", kPerIndexAdvice);
    CheckExitCodes(rule["onExitCodes"], pod_spec);
    rule["onPodConditions"].FailIf(rule["onPodConditions"].Items().size() > 20, "must be at most 20 conditions");
    for (const Cursor& condition : rule["onPodConditions"].Each()) {
      if (condition["type"].Text() == "DisruptionTarget" && condition["status"].Text() == "True") continue;
      condition.Warn("never matches here, where only DisruptionTarget does; use onExitCodes");
    }
  }
}

void CheckSchedule(const Cursor& spec) {
  const Cursor zone = spec["timeZone"];
  zone.FailIf(zone && zone.Text().empty(), "must not be empty; leave it out for the machine's zone");
  const Cursor text = spec["schedule"];
  const Result<Schedule> schedule = Schedule::Parse(text.Text(), zone.Text());
  if (!schedule) (schedule.Is(Code::kNotFound) ? zone : text).Fail(schedule.error().message);
  if (schedule && !schedule->NextAfter(WallTime())) text.Warn("names no real day, so it never runs");
}

// The names of its Jobs go into labels, and with an index into host names.
void CheckJobName(const Cursor& name, const Cursor& spec, bool cron) {
  const size_t longest = cron ? 52 : 63;
  name.FailIf(name.Text().size() > longest, fmt::format("must be at most {} characters", longest));
  if (spec["completionMode"].Text() != "Indexed") return;
  const std::string host =
      fmt::format("{}{}-{}", name.Text(), cron ? "-12345678" : "", std::max<int64_t>(spec["completions"].Int() - 1, 0));
  name.FailIf(!Matches(Syntax::kDnsLabel, host),
              "with the index it is a host name, which has no '.' and at most 63 characters");
}

}  // namespace

void CheckJob(const Cursor& workload) {
  const bool cron = WorkloadKindOf(workload.view()) == WorkloadKind::kCronJob;
  const Cursor spec = JobSpecOf(workload);
  CheckJobName(workload["metadata"]["name"], spec, cron);
  const Cursor policy = spec["template"]["spec"]["restartPolicy"];
  policy.FailIf(policy.Text() == "Always", "must be set to OnFailure or Never in a Job");
  const Cursor completions = spec["completions"];
  completions.FailIf(!completions && spec["completionMode"].Text() == "Indexed", "is required for an Indexed Job");
  completions.FailIf(completions.Int() > kMaxCompletions, fmt::format("must be at most {}", kMaxCompletions));
  CheckFailurePolicy(spec);
  for (const char* key : {"backoffLimitPerIndex", "maxFailedIndexes"}) spec[key].Forbid(kPerIndexAdvice);
  spec["successPolicy"].Forbid("podloop waits for all of a Job's completions; remove it");
  const Cursor manager = spec["managedBy"];
  manager.FailIf(manager && manager.Text() != "kubernetes.io/job-controller",
                 "no other controller runs here; remove it for podloop to run the Job");
  if (cron) {
    for (const char* key : {"selector", "manualSelector"}) spec[key].Forbid("cannot be set in a CronJob");
    CheckSchedule(workload["spec"]);
  } else {
    spec["selector"].FailIf(spec["manualSelector"] && !spec["selector"], "is required with manualSelector");
    // A dump has the selector that the API server made.
    for (const auto& label : spec["selector"]["matchLabels"].Members()) {
      spec["selector"].FailIf(
          !spec["manualSelector"] && !label.key().ends_with("controller-uid") && !label.key().ends_with("job-name"),
          "needs manualSelector: true; or remove it");
    }
    CheckSelectsTemplate(spec);
  }
}

}  // namespace podloop
