// A probe's recent runs. A failure is red only until the probe passes again.

import { el } from "./dom.js";
import { pill } from "./widgets.js";
import { age, clock, took } from "./words.js";

const RESULTS = { s: "success", w: "warning", f: "failure", u: "unanswered", e: "error" };
const passed = (letter) => letter === "s" || letter === "w";

function marks({ strip }) {
  const lastPass = [...strip].findLastIndex(passed);
  return [...strip].map((letter, index) => el(`i.${!passed(letter) && index < lastPass ? "past" : RESULTS[letter]}`));
}

export function probeStrips(probes) {
  const inUse = probes.filter((probe) => probe.strip && !(probe.kind === "Startup" && probe.health === "passing"));
  return inUse.slice(0, 2).map((probe) =>
    el("div.strip", { title: `${probe.kind} of ${probe.container}` }, marks(probe).slice(-12)));
}

function lastFailure(probe) {
  const index = [...probe.strip].findLastIndex((letter) => !passed(letter));
  if (index < 0) return null;
  if (index === probe.runs.length - 1) return el("div.note.ink.bad", probe.lastFailure);
  return el("div.note.quiet",
    `It has passed since it last failed, ${age(probe.runs[index].at)} ago: ${probe.lastFailure}`);
}

// A bar's height shows the run's latency.
export function probeBox(probe) {
  const slowest = Math.max(1e-6, ...probe.runs.map((run) => run.seconds));
  const bars = marks(probe);
  probe.runs.forEach((run, index) => {
    bars[index].title = `${clock(run.at)}: ${run.result} in ${took(run.seconds)}`;
    bars[index].style.height = `${Math.round(8 + 22 * run.seconds / slowest)}px`;
  });
  const last = probe.runs.at(-1);
  return el("div.probe",
    el("div.note", el("b", probe.kind), ` of ${probe.container} `, el("span.mono.quiet", probe.action), " ",
      pill({ passing: "good", failing: "bad" }[probe.health] ?? "busy", probe.health)),
    last && el("div.strip", bars),
    el("div.quiet", last ? `last run ${took(last.seconds)}, slowest ${took(slowest)}` : "has not run yet"),
    lastFailure(probe));
}
