// Why what runs is not what the files say: absent pods, faulty files and releases.

#include <fmt/core.h>

#include <algorithm>

#include "agent/why/parts.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::debug {
namespace {

constexpr size_t kQuotedProblems = 5;

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// web.yaml, .web.yaml.swp and #web.yaml# are all likely to be about the pod web.
bool IsNamedAfter(const FileReport& file, std::string_view pod) {
  std::string_view name = FileName(file.path);
  name.remove_prefix(std::min(name.size(), name.find_first_not_of(".#")));
  return name.substr(0, name.find_first_of(".~#")) == pod;
}

std::vector<std::string> ErrorsOf(const FileReport& file) {
  std::vector<std::string> errors;
  size_t count = 0;
  for (const Problem& problem : file.problems) {
    if (problem.severity == Severity::kError && ++count <= kQuotedProblems) errors.push_back(Describe(problem));
  }
  if (count > kQuotedProblems)
    errors.push_back(fmt::format("and {} more: see `podloopctl manifests`", count - kQuotedProblems));
  return errors;
}

Finding ExplainUnusedFile(const FileReport& file) {
  const std::string_view name = FileName(file.path);
  if (file.state == FileState::kSkipped) {
    return {Tone::kBad,
            "FileSkipped",
            fmt::format("It is absent, and {} is not read.", name),
            {fmt::format("{}: {}", file.path, file.skip_reason)},
            "If that is its manifest, make it a plain file with a name such as NAME.yaml."};
  }
  if (file.state == FileState::kWriting && file.wait == FileWait::kAppends) {
    return {Tone::kBusy,
            "FileBeingWritten",
            fmt::format("{} was written in place and has lost its end, so more may be appended to it.", name),
            {file.path},
            "It is used once it has not changed for 30s. A file that is renamed into place is used at once."};
  }
  if (file.state == FileState::kWriting && file.wait == FileWait::kRuntime) {
    return {Tone::kBusy,
            "FileBeingWritten",
            fmt::format("{} is not used yet, because the runtime has not said which pods it has.", name),
            {file.path},
            "It is used as soon as the runtime answers."};
  }
  if (file.state == FileState::kWriting) {
    return {Tone::kBusy,
            "FileBeingWritten",
            fmt::format("{} is still open for writing.", name),
            {file.path},
            "It is read as soon as the writer closes it."};
  }
  return {Tone::kBad, "InvalidManifest", fmt::format("It has not been started, because {} has an error.", name),
          ErrorsOf(file),
          fmt::format("It starts as soon as the file is mended. `podloopctl validate {}` checks it.", file.path)};
}

std::optional<Finding> FindInFiles(const Facts& facts) {
  for (const FileReport* file : facts.files) {
    if (HasErrors(file->problems)) return ExplainUnusedFile(*file);
  }
  std::optional<Finding> skipped;
  for (const SourceReport& source : facts.node.sources) {
    for (const FileReport& file : source.files) {
      const auto other = std::ranges::find(file.skipped_objects, facts.name, &SkippedObject::name);
      if (other != file.skipped_objects.end() && !HasErrors(file.problems)) {
        skipped = {Tone::kBad,
                   "NotAPod",
                   fmt::format("{} is a {}, not a Pod, so it is skipped.", facts.name, other->kind),
                   {fmt::format("{}:{}: {}", file.path, other->line, other->reason)},
                   "Write it as a Pod, or release its file as an app with `podloopctl apply NAME -f FILE`."};
      } else if (other != file.skipped_objects.end() || IsNamedAfter(file, facts.name)) {
        if (HasErrors(file.problems) || file.state == FileState::kWriting) return ExplainUnusedFile(file);
        if (file.state == FileState::kSkipped && !skipped) skipped = ExplainUnusedFile(file);
      }
    }
  }
  return skipped;
}

std::optional<Finding> ExplainRemoval(const Facts& facts) {
  if (facts.timeline.empty() && !facts.release) return std::nullopt;
  Finding finding{Tone::kDone, "Removed", "It has been removed: its source no longer asks for it."};
  if (!facts.timeline.empty()) {
    finding.evidence.push_back("its last event was at " + words::Clock(facts.timeline.back().at, facts.node.wall));
  }
  if (!facts.timeline.empty() && !facts.timeline.back().event.app.empty()) {
    const std::string& app = facts.timeline.back().event.app;
    finding.cause = fmt::format("It has been removed: the app {} no longer asks for it.", app);
    if (std::ranges::count(facts.node.apps, app) > 0)
      finding.next = fmt::format("`podloopctl why app/{}` says how the app stands.", app);
  }
  if (!facts.evidence.empty()) {
    const ExitEvidence& last = facts.evidence.front();
    finding.evidence.push_back(fmt::format("container {} last exited {} ({}) at {}", last.container, last.exit_code,
                                           last.reason, words::Clock(last.finished_at, facts.node.wall)));
    finding.output = last.log;
  }
  if (facts.release) {
    finding.next =
        fmt::format("It runs again when a manifest names it. `{}` shows what is kept.", Command(facts, "history"));
  }
  return finding;
}

std::optional<Finding> FindInSources(const Facts& facts) {
  for (const SourceReport& source : facts.node.sources) {
    if (source.problem.empty()) continue;
    return Finding{Tone::kBad,
                   "SourceUnreadable",
                   fmt::format("It is absent, and {} cannot be read.", source.location),
                   {source.problem},
                   "podloop keeps looking, and starts what it finds there."};
  }
  if (const auto& cluster = facts.node.cluster; cluster && (!cluster->connected || !cluster->pods_listed)) {
    return Finding{Tone::kBad,
                   "ClusterUnreachable",
                   "It is absent, and the API server cannot be asked about it.",
                   {cluster->server + ": " + (cluster->last_error.empty() ? "no answer yet" : cluster->last_error)},
                   "podloop keeps trying, and starts the cluster's pods once it has heard of them."};
  }
  return std::nullopt;
}

// A pod of the same name elsewhere, or else one with a name like it.
std::string SimilarPod(const Facts& facts) {
  std::vector<std::string_view> names;
  names.reserve(facts.node.pod_names.size());
  for (const std::string_view pod : facts.node.pod_names) names.push_back(FileName(pod));
  const std::string_view close = std::ranges::count(names, facts.name) > 0 ? facts.name : Closest(facts.name, names);
  if (std::ranges::count(facts.node.apps, facts.name) > 0) {
    return fmt::format("{0} is an app: `podloopctl apps {0}` lists its pods.", facts.name);
  }
  if (close.empty()) {
    // A workload's name is where its pods' names begin.
    const auto made = std::ranges::find_if(
        facts.node.pod_names, [&](std::string_view pod) { return FileName(pod).starts_with(facts.name + "-"); });
    return made != facts.node.pod_names.end() ? fmt::format("Did you mean {}?", *made) : "";
  }
  const std::string& pod = facts.node.pod_names[std::ranges::find(names, close) - names.begin()];
  const std::string ns = pod.substr(0, pod.find('/'));
  return fmt::format("Did you mean {}{}?", close, ns == facts.ns ? "" : " in namespace " + ns);
}

Finding ExplainUnknown(const Facts& facts) {
  Finding finding{Tone::kBad, "NotFound", fmt::format("There is no pod {} in namespace {}.", facts.name, facts.ns)};
  for (const SourceReport& source : facts.node.sources) {
    finding.evidence.push_back(fmt::format("nothing in {} names it", source.location));
    for (const FileReport& file : source.files) {
      if (finding.evidence.size() > kQuotedProblems) break;
      if (HasErrors(file.problems))
        finding.evidence.push_back("it may be in a file with an error: " + ErrorsOf(file).front());
      if (!IsNamedAfter(file, facts.name)) continue;
      for (const ObjectReport& object : file.objects) {
        if (object.kind != "Pod") continue;
        finding.evidence.push_back(fmt::format("{} holds the pod {}/{}", FileName(file.path), object.ns, object.name));
        break;
      }
    }
  }
  if (facts.node.cluster) {
    finding.evidence.emplace_back("the cluster has not given this node a pod of that name");
  } else if (!facts.node.apps.empty()) {
    finding.evidence.emplace_back("no app has a pod of that name");
  } else if (facts.node.sources.empty()) {
    finding.evidence.emplace_back("podloop has no source of pods: set staticPodPath, or --kubeconfig");
  }
  finding.next = SimilarPod(facts);
  if (finding.next.empty()) finding.next = "`podloopctl pods -A` lists the pods, and `podloopctl manifests` the files.";
  return finding;
}

Finding ExplainRollback(const Facts& facts, const ReleaseReport& release) {
  const auto rejected = std::ranges::find(release.revisions, release.wanted_revision, &Revision::number);
  const bool known = rejected != release.revisions.end();
  const bool reverted = known && rejected->reverted;
  Finding finding{
      Tone::kBad, reverted ? "Reverted" : "RolledBack",
      fmt::format("Revision {}, the one in the file, was {}, so revision {} runs instead.", release.wanted_revision,
                  reverted ? "not ready in time and was reverted" : "rolled back", release.running_revision)};
  if (known && !rejected->rejection.empty()) {
    finding.evidence.push_back(
        fmt::format("at {}: {}", words::Clock(rejected->rejected_at, facts.node.wall), rejected->rejection));
  }
  // The one that says most: an exit of its own with output, rather than the stop that the revert caused.
  const ExitEvidence* best = nullptr;
  const auto weight = [](const ExitEvidence& it) { return (it.log.empty() ? 0 : 2) + (it.exit_code != 0 ? 1 : 0); };
  for (const ExitEvidence& evidence : facts.evidence) {
    if (evidence.revision == release.wanted_revision && (best == nullptr || weight(evidence) > weight(*best)))
      best = &evidence;
  }
  if (best != nullptr) {
    finding.evidence.push_back(fmt::format("its container {} exited {} ({}) at {}", best->container, best->exit_code,
                                           best->reason, words::Clock(best->finished_at, facts.node.wall)));
    if (!best->message.empty()) finding.evidence.push_back(words::Shorten(Trim(best->message), 600));
    finding.output = best->log;
  } else if (const auto& live = facts.earlier ? facts.earlier : facts.view;
             live && release.wanted && live->pod->manifest_hash == release.wanted->manifest_hash) {
    // It is still being stopped, so nothing of it has been kept yet.
    for (const auto& [container, said] : facts.last_words) finding.output += said;
  }
  finding.next = fmt::format(
      "The file is as you left it, and is tried again when its pod next changes. `{}` shows the difference.",
      Command(facts, "history"));
  return finding;
}

}  // namespace

Finding ExplainAbsence(const Facts& facts) {
  if (auto found = FindInFiles(facts)) return std::move(*found);
  for (const Leftover& leftover : facts.node.leftovers) {
    if (leftover.name != facts.ns + "/" + facts.name) continue;
    return {Tone::kBusy,
            "LeftAlone",
            "The runtime has it, but podloop does not manage it.",
            {leftover.why},
            "podloop neither restarts nor removes it."};
  }
  if (auto found = ExplainRemoval(facts)) return std::move(*found);
  if (auto found = FindInSources(facts)) return std::move(*found);
  return ExplainUnknown(facts);
}

const ObjectReport* FindShadowed(const Facts& facts, const FileReport& file) {
  const auto found = std::ranges::find_if(file.objects, [&](const ObjectReport& object) {
    return object.kind == "Pod" && object.ns == facts.ns && object.name == facts.name && !object.shadowed_by.empty();
  });
  return found != file.objects.end() ? &*found : nullptr;
}

std::optional<Finding> ExplainFile(const Facts& facts, const FileReport& file) {
  const std::string_view name = FileName(file.path);
  if (const ObjectReport* object = FindShadowed(facts, file)) {
    return Finding{Tone::kBad,
                   "DuplicateManifest",
                   fmt::format("Two files name it: {} is used, and {} is not.", FileName(object->shadowed_by), name),
                   {"used: " + object->shadowed_by, "ignored: " + file.path},
                   "Remove one of them, or rename its pod."};
  }
  if (file.state == FileState::kWriting) return ExplainUnusedFile(file);
  if (file.state != FileState::kLastGood && file.state != FileState::kInvalid) return std::nullopt;
  return Finding{Tone::kBad, "InvalidManifest",
                 fmt::format("{} has an error, so the pod's last good version is kept.", name), ErrorsOf(file),
                 "Nothing changes, even over a reboot, until the file is mended or removed."};
}

std::optional<Finding> ExplainRelease(const Facts& facts) {
  if (!facts.release || facts.release->state == ReleaseState::kRemoved) return std::nullopt;
  const ReleaseReport& release = *facts.release;
  if (release.state == ReleaseState::kRolledBack) return ExplainRollback(facts, release);
  if (release.state == ReleaseState::kWaiting) {
    return Finding{release.waits_for.reason == Reason::kPulling ? Tone::kBusy : Tone::kBad, "ReleaseWaiting",
                   fmt::format("Revision {} waits: {}: {}", release.wanted_revision, Name(release.waits_for),
                               release.waits_for.message),
                   facts.provider_waits,
                   fmt::format("Revision {} keeps running, and is replaced as soon as the new one can start.",
                               release.running_revision)};
  }
  if (release.state == ReleaseState::kChecking || !facts.view) {
    return Finding{Tone::kBusy,
                   "ReleaseChecking",
                   fmt::format("Revision {} is being checked.", release.wanted_revision),
                   {},
                   "It starts once its images, ConfigMaps, Secrets and host paths are known to be there."};
  }
  if (!release.reverts_in) return std::nullopt;
  return Finding{Tone::kBusy,
                 "OnTrial",
                 fmt::format("Revision {} is on trial.", release.running_revision),
                 {},
                 fmt::format("Unless it is ready by then, revision {} comes back {}.", release.rollback_target,
                             When(facts, facts.node.now + *release.reverts_in))};
}

}  // namespace podloop::debug
