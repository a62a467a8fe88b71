// The chosen pod: its findings, containers, probes and timeline.

import { el } from "./dom.js";
import { fold } from "./folds.js";
import { probeBox } from "./probes_view.js";
import { isAtRest, standingOfPod } from "./standing.js";
import { findingBox, pill, table } from "./widgets.js";
import { bytes, clock, dotted, fileName, millicores, took } from "./words.js";

const INTERNAL_KINDS = ["Call", "Plan", "PLEG"];

function timeline(events) {
  return el("table.timeline", el("tbody", [...events].reverse().map((event) => el(
    event.kind === "Warning" ? "tr.warn" : "tr.done", { key: `${event.firstAt} ${event.reason}` },
    el("td", el("time", { title: event.at }, clock(event.at))),
    el("td",
      INTERNAL_KINDS.includes(event.kind) && el("span.quiet", `${event.kind} `),
      el(event.kind === "Warning" ? "b.ink" : "b", event.reason), ` ${event.message}`,
      event.seconds > 0 && el("span.quiet", ` · ${took(event.seconds)}`),
      event.count > 1 && el("span.quiet", ` · ${event.count} times since ${clock(event.firstAt)}`))))));
}

function containers(pod, usage) {
  return table(["Container", "Restarts", "CPU", "Memory"], pod.containers.map((it) => {
    const used = usage?.containers.find(({ name }) => name === it.name);
    const amount = (text, limit) => [text, limit && el("div.quiet", `limit ${limit}`)];
    return [
      el("div.note", el("b", it.name), " ", dotted(it.role !== "regular" && it.role, it.state),
        el("div.quiet", it.image)),
      it.restarts,
      amount(used && millicores(used.cpuNanocores), it.limits.cpu),
      amount(used && bytes(used.memoryBytes), it.limits.memory),
    ];
  }));
}

const heading = (title, ...more) =>
  el("div.heading", el("h2", title), more, el("button", { id: "close", type: "button" }, "Close"));

export const absentView = (key) => [heading(key), el("p.quiet", "This pod is not on the node now.")];

// `listed` is the same pod as its group has it.
export function detailView(pod, listed) {
  const { tone, word, findings } = standingOfPod(pod, listed.owner);
  const source = pod.app ? `app ${pod.app}` : `from ${fileName(pod.origin) || "the cluster"}`;
  const revision = pod.appRevision ?? pod.release?.runningRevision;
  const probes = isAtRest(listed) ? [] : pod.probes;
  return [
    heading(`${pod.namespace}/${pod.shortName}`, pill(tone, word)),
    el("p.quiet.note", { title: pod.origin },
      dotted(pod.ips.join(", "), pod.qos, source, revision && `revision ${revision}`)),
    el("div.findings", findings.map(findingBox)),
    containers(pod, listed.usage),
    el("div", probes.length > 0 && el("h3", "Probes"), probes.map(probeBox)),
    el("h3", "Timeline"),
    timeline(pod.timeline.filter((event) => !INTERNAL_KINDS.includes(event.kind))),
    fold({ key: "steps" }, "With the loop's steps and runtime calls", timeline(pod.timeline)),
  ];
}
