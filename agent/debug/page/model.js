// Joins the agent's answers into groups of pods: one for each app, the manifests and the cluster.

import { isAtRest, standingOfApp, standingOfPod } from "./standing.js";
import { inOrder, keyOf } from "./words.js";

// Nothing if none of them has been measured.
function totalUsage(pods) {
  const measured = pods.map((pod) => pod.usage).filter(Boolean);
  const sum = (member) => measured.reduce((total, usage) => total + usage[member], 0);
  return measured.length ? { cpuNanocores: sum("cpuNanocores"), memoryBytes: sum("memoryBytes") } : null;
}

function homeOf(pod) {
  if (pod.app) return { key: `app:${pod.app}`, title: pod.app };
  return pod.origin ? { key: "manifests", title: "Manifest pods" } : { key: "cluster", title: "Cluster pods" };
}

// Only trouble moves an app up: one that jumped at each release would be hard to follow.
const RANKS = { bad: 0, warn: 1, busy: 2, good: 2, done: 2, stopped: 3 };
const rank = (group) => (group.app ? RANKS[group.standing.tone] : 4);

export function groupPods({ pods, apps, usage }) {
  const groups = new Map();
  const workloads = new Map();
  for (const app of apps?.items ?? []) {
    const home = homeOf({ app: app.name });
    groups.set(home.key, { ...home, app, standing: standingOfApp(app), pods: [] });
    for (const workload of app.workloads) {
      for (const name of workload.pods) workloads.set(`${workload.namespace}/${name}`, workload);
    }
  }
  const measured = new Map(usage?.items.map((item) => [keyOf(item), item]));
  for (const listed of pods.items) {
    const key = keyOf(listed);
    const owner = listed.app ? workloads.get(key) : undefined;
    const pod = { ...listed, key, owner, standing: standingOfPod(listed, owner) };
    pod.usage = isAtRest(pod) ? null : measured.get(key);
    const home = homeOf(pod);
    if (!groups.has(home.key)) groups.set(home.key, { ...home, pods: [] });
    groups.get(home.key).pods.push(pod);
  }
  for (const group of groups.values()) {
    group.pods.sort((a, b) => inOrder(a.key, b.key));
    group.usage = totalUsage(group.pods);
  }
  return [...groups.values()].sort((a, b) => rank(a) - rank(b) || inOrder(a.title, b.title));
}

// The groups with only the pods that `text` finds. An app's name or state finds all of its pods.
export function narrow(groups, text) {
  const finds = (...words) => words.join(" ").toLowerCase().includes(text);
  return groups.flatMap((group) => {
    if (!text || (group.app && finds(group.title, group.standing.word))) return [{ ...group, rows: group.pods }];
    const rows = group.pods.filter((pod) => finds(pod.key, pod.status, pod.standing.word));
    return rows.length ? [{ ...group, rows, narrowed: true }] : [];
  });
}
