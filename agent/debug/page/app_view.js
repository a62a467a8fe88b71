// What an app's card holds: why it stands as it does, its workloads, its Services and its revisions.

import { el } from "./dom.js";
import { fold } from "./folds.js";
import { podsView } from "./pods_view.js";
import { folderProblems } from "./problems_view.js";
import { servicesView } from "./services_view.js";
import { findingBox, pill } from "./widgets.js";
import { age, clock, count, dotted, keyOf } from "./words.js";
import { workloadView } from "./workload_view.js";

// These are told where their workload or Service is listed.
const TOLD_IN_PLACE = ["Ready", "WorkloadNotReady", "JobRunning", "JobFailed", "ServiceNotForwarded"];
const OUTCOME_TONES = { open: "busy", ready: "good", failed: "bad" };

export function revisionWords({ state, runningRevision: running, newestRevision: newest, revisions }) {
  if (!running) return newest ? `revision ${newest}` : "";
  if (newest === running) return `revision ${running}`;
  if (state === "GoingBack") return `revision ${newest} → ${running}`;
  const coming = revisions.some((it) => it.number === newest && it.outcome === "open");
  return coming ? `revision ${running} → ${newest}` : `revision ${running}`;
}

function revisionsView(app) {
  const row = (it) => el("div.problem", { key: `${it.number}` },
    el("b", it.number), pill(OUTCOME_TONES[it.outcome] ?? "done", it.outcome),
    el("span.quiet", { title: clock(it.createdAt) }, dotted(`${age(it.createdAt)} ago`,
      it.number === app.runningRevision && "in use", it.restores && `restores ${it.restores}`, it.cause)));
  return app.revisions.length > 0 &&
    fold({ key: `revisions:${app.name}` }, count(app.revisions.length, "revision"), app.revisions.map(row).reverse());
}

function partsOf({ app, pods, rows, narrowed }) {
  const of = (list, workload) => list.filter((pod) => pod.owner === workload);
  const workloads = [...app.workloads].sort((a, b) => a.runsToEnd - b.runsToEnd);
  return [
    ...workloads.map((workload) => ({
      key: `${workload.kind} ${keyOf(workload)}`,
      heading: workloadView(app, workload, of(pods, workload)),
      pods: of(rows, workload),
    })),
    // Pods that the app has let go of may still be stopping.
    { key: "others", pods: of(rows, undefined) },
  ].filter((part) => !narrowed || part.pods.length);
}

export function appView(group, chosen) {
  const { app, standing } = group;
  const pods = podsView(partsOf(group), chosen);
  if (group.narrowed) return pods;
  const findings = standing.findings.filter((finding) => !TOLD_IN_PLACE.includes(finding.reason));
  return [
    // The folder's errors follow in full.
    findings.map((finding) => findingBox(finding.reason === "InvalidApp" ? { ...finding, evidence: [] } : finding)),
    folderProblems(app),
    pods,
    servicesView(app),
    revisionsView(app),
  ];
}
