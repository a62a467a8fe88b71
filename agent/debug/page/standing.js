// How a pod or an app stands. Its pill, its tile, its findings and the totals all take their colour from here.

// The most urgent first.
export const TONES = {
  bad: "in trouble",
  warn: "ready with a warning",
  busy: "under way",
  good: "ready",
  stopped: "stopped",
  done: "finished",
};

const WARNINGS = {
  Reverted: "Reverted",
  RolledBack: "Rolled back",
  ReleaseFailed: "Release failed",
  ReleaseWaiting: "Update waits",
  InvalidManifest: "File error",
  InvalidApp: "Folder error",
  RecentCrash: "Restarted",
};
const APP_STATES = { Rolling: "Rolling out", GoingBack: "Going back", Hooks: "Running hooks" };

const isConcern = (finding) => finding.tone === "bad" || finding.tone === "busy";
export const urgency = (thing) => Object.keys(TONES).indexOf(thing.standing.tone);
export const isAtRest = (pod) => pod.standing.tone === "stopped" || pod.standing.tone === "done";

function inOneTone(tone, word, why) {
  return { tone, word, findings: why.map((finding, index) => (index ? finding : { ...finding, tone })) };
}

// What serves is not in trouble, whatever became of its last release.
function serving(word, why, isWarning) {
  const warnings = why.filter(isWarning).map((finding) => ({ ...finding, tone: "warn" }));
  if (!warnings.length) return inOneTone("good", word, why);
  const findings = [...warnings, ...why.filter((finding) => !isWarning(finding))];
  return { tone: "warn", word: WARNINGS[warnings[0].reason] ?? word, findings };
}

// `workload` is the pod's, if it belongs to an app.
export function standingOfPod(pod, workload) {
  const word = pod.status === "Running" && !pod.ready ? "Not ready" : pod.status;
  if (pod.status === "Stopped") return inOneTone("stopped", word, pod.why);
  // A failed try is history once a later one has succeeded.
  if (pod.phase === "Failed" && workload?.jobs.at(-1)?.state === "succeeded") return inOneTone("done", word, pod.why);
  if (pod.tone !== "good") return inOneTone(pod.tone, word, pod.why);
  return serving(word, pod.why, (finding) => isConcern(finding) && finding.reason !== "ReleaseChecking");
}

export function standingOfApp(app) {
  const word = app.why[0].reason === "ReleaseRefused" ? "Refused" : APP_STATES[app.state] ?? app.state;
  if (app.state === "Stopped") return inOneTone("stopped", word, app.why);
  if (app.tone !== "good") return inOneTone(app.tone, word, app.why);
  if (app.why.some((it) => it.reason === "JobFailed")) return { tone: "bad", word: "Job failed", findings: app.why };
  return serving(word, app.why, (finding) => finding.tone === "bad");
}
