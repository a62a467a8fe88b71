// The node at a glance: totals, a tile for each pod, CPU and memory.

import { el } from "./dom.js";
import { TONES } from "./standing.js";
import { bar } from "./widgets.js";
import { bytes, count } from "./words.js";

function totals(pods) {
  return el("div", { id: "totals" },
    el("span", el("b", pods.length), pods.length === 1 ? " pod" : " pods"),
    Object.entries(TONES).map(([tone, words]) => {
      const total = pods.filter((pod) => pod.standing.tone === tone).length;
      return total > 0 && el(`span.${tone}`, el("b", total), ` ${words}`);
    }));
}

function tiles(groups, chosen) {
  const tile = (pod) => el(`a.${pod.standing.tone}.${pod.key === chosen ? "chosen" : ""}`,
    { key: pod.key, href: `#${pod.key}`, title: `${pod.key}: ${pod.standing.word}`, tabIndex: -1 });
  return el("div", { id: "tiles", ariaHidden: "true" }, groups.map(({ key, title, standing, pods }) =>
    el("div", { key },
      el("span", title, standing && standing.tone !== "good" && el(`b.ink.${standing.tone}`, ` ${standing.word}`)),
      el("div", pods.map(tile)))));
}

function meters(node) {
  const meter = (label, share, text) =>
    [el("span", label), bar(share > 0.9 ? "warn" : "busy", ["solid", share]), el("span.number", text)];
  const [used, cores] = [node.cpuNanocores / 1e9, node.cpuCapacityMillicores / 1000];
  return el("div", { key: "meters", id: "meters" },
    meter("CPU", used / cores, `${used.toFixed(1)} of ${count(cores, "core")}`),
    meter("Memory", node.memoryBytes / node.memoryCapacityBytes,
      `${bytes(node.memoryBytes)} of ${bytes(node.memoryCapacityBytes)}`));
}

export function glanceView(groups, usage, chosen) {
  return [el("div", totals(groups.flatMap((group) => group.pods)), tiles(groups, chosen)), usage && meters(usage.node)];
}
