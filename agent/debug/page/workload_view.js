// The line above a workload's pods: its replicas, its rollout, or its Jobs and schedule.

import { el } from "./dom.js";
import { bar, pill, prose } from "./widgets.js";
import { age, clock, count, dotted, roughly, until } from "./words.js";

const JOB_TONES = { waiting: "busy", running: "busy", succeeded: "good", failed: "bad" };

// Solid for the new pods that are surely Ready, since `ready` also counts the old ones; pale for the other new ones.
function rollout(workload, pods) {
  const { wanted, updated, ready } = workload;
  const old = Math.max(0, pods.filter((pod) => pod.status !== "Terminating").length - updated);
  return bar("busy", ["pale", updated / wanted], ["solid", Math.min(updated, ready - old) / wanted]);
}

function replicas(app, workload, pods) {
  if (app.state === "Stopped") return el("span.quiet", "stopped");
  const changing = app.state === "Rolling" || app.state === "GoingBack";
  const lacking = workload.ready < workload.wanted && (app.state === "Degraded" || app.state === "Failed");
  return [
    el(lacking ? "span.ink.bad" : "span.quiet", dotted(workload.standing,
      workload.failsInSeconds !== null && `${roughly(workload.failsInSeconds)} to its deadline`)),
    changing && workload.wanted > 0 && rollout(workload, pods),
  ];
}

function runs(workload, job) {
  const schedule = workload.schedule && el("span.quiet", el("code", workload.schedule), " · ", workload.nextRunAt
    ? el("span", { title: clock(workload.nextRunAt) }, `next in ${until(workload.nextRunAt)}`) : "no run is planned");
  if (!job) return schedule;
  return [
    schedule,
    el("span.quiet", prose(dotted(
      job.completions > 1 && `${job.succeeded} of ${job.completions} done`,
      job.failed > 0 && count(job.failed, "failure"),
      job.cause,
      job.endedAt ? `ended ${age(job.endedAt)} ago` : job.startedAt && `began ${age(job.startedAt)} ago`))),
  ];
}

export function workloadView(app, workload, pods) {
  const job = workload.jobs.at(-1);
  return el("div.workload",
    el("span", el("span.quiet", `${workload.kind} `),
      ![app.name, "default"].includes(workload.namespace) && el("span.quiet", `${workload.namespace}/`),
      el("b", workload.name), job && pill(JOB_TONES[job.state], job.state)),
    workload.runsToEnd ? runs(workload, job) : replicas(app, workload, pods));
}
