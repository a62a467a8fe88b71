// A table of pods.

import { el } from "./dom.js";
import { probeStrips } from "./probes_view.js";
import { isAtRest, urgency } from "./standing.js";
import { pill, prose } from "./widgets.js";
import { age, bytes, millicores } from "./words.js";

// Every table has the same widths, so that the columns of all groups line up.
const COLUMNS = [
  ["Pod", "name"], ["Status", "status"], ["Ready", "ready.number.wide"], ["Restarts", "restarts.number.wide"],
  ["CPU", "cpu.number"], ["Memory", "memory.number"], ["Age", "age.number.wide"], ["Probes", "probes.wider"],
];

function podRow(pod, chosen) {
  const { tone, word, findings: [{ cause }] } = pod.standing;
  const explained = tone !== "good" && !isAtRest(pod);
  const cells = [
    [el("a", { href: `#${pod.key}`, title: pod.key },
      !pod.owner && pod.namespace !== "default" && el("span.quiet", `${pod.namespace}/`), pod.shortName),
    explained && el("div.cause", { title: cause }, prose(cause))],
    Object.assign(pill(tone, word), { title: pod.status }),
    `${pod.readyContainers}/${pod.containerCount}`,
    el(pod.restarts ? "span" : "span.quiet", pod.restarts),
    pod.usage && millicores(pod.usage.cpuNanocores),
    pod.usage && bytes(pod.usage.memoryBytes),
    age(pod.createdAt),
    !isAtRest(pod) && probeStrips(pod.probes),
  ];
  return el(`tr.pod.${pod.key === chosen ? "chosen" : ""}.${explained ? "explained" : ""}`, { key: pod.key },
    cells.map((cell, index) => el(`td.${COLUMNS[index][1]}`, cell)));
}

// Each part has a `key`, its `pods` and perhaps a `heading`.
export function podsView(parts, chosen) {
  const filled = parts.filter((part) => part.heading || part.pods.length);
  return filled.length > 0 && el("div.pods", { key: "pods" },
    filled.some((part) => part.pods.length) &&
      el("table", el("thead", el("tr", COLUMNS.map(([heading, shape]) => el(`th.${shape}`, heading))))),
    filled.map(({ key, heading, pods }) => el("div.part", { key }, heading,
      el("table", el("tbody", [...pods].sort((a, b) => urgency(a) - urgency(b)).map((pod) => podRow(pod, chosen)))))));
}
