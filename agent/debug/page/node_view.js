// The agent itself: its versions, and the internals of its loop.

import { el } from "./dom.js";
import { fold } from "./folds.js";
import { table } from "./widgets.js";
import { age, count, took } from "./words.js";

export function factsView(node) {
  return [
    node.runtime.name && el("span", `${node.runtime.name} ${node.runtime.version}`),
    el("span", node.cluster ? `cluster ${node.cluster.server}` : "standalone"),
    el("span", `podloop ${node.version}, up ${age(node.startedAt)}`),
  ];
}

export function loopView({ channels, calls }) {
  return [fold({ key: "loop", shape: "card.group" },
    [el("h2", "Sync loop"), el("span.figures.quiet", `${count(calls.length, "runtime call")} in flight`)],
    table(["Channel", "Depth", "Sent", "Coalesced", "Last wait", "Longest wait"], channels.map((it) =>
      [it.name, it.depth, it.sent, it.coalesced, took(it.lastWaitSeconds), took(it.longestWaitSeconds)])),
    calls.length > 0 && table(["Runtime call in flight", "Pod", "For"],
      calls.map((call) => [`${call.operation} ${call.target.slice(0, 40)}`, call.pod, took(call.seconds)])))];
}
