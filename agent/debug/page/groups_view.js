// A card for each app, one for the manifests' pods and one for the cluster's.

import { appView, revisionWords } from "./app_view.js";
import { el } from "./dom.js";
import { fold } from "./folds.js";
import { narrow } from "./model.js";
import { podsView } from "./pods_view.js";
import { pill } from "./widgets.js";
import { bytes, count, dotted, millicores } from "./words.js";

function summary({ title, app, standing, pods, usage }) {
  const serving = pods.filter((pod) => !pod.owner?.runsToEnd && pod.standing.tone !== "done");
  const troubled = pods.filter((pod) => pod.standing.tone === "bad").length;
  return [
    el("h2", title),
    app ? [pill(standing.tone, standing.word), el("span.quiet", revisionWords(app))]
      : troubled > 0 && pill("bad", `${troubled} in trouble`),
    el("span.figures.quiet", dotted(
      serving.length && `${serving.filter((pod) => pod.ready).length} of ${count(serving.length, "pod")} ready`,
      usage && `CPU ${millicores(usage.cpuNanocores)}`, usage && `memory ${bytes(usage.memoryBytes)}`)),
  ];
}

function howToBegin({ cluster, runsApps }) {
  if (cluster) return "No pods yet. The cluster has given this node none.";
  if (!runsApps) return "No pods yet. Put a Pod manifest in the manifest folder.";
  return ["No pods yet. Release an app with ", el("code", "podloopctl apply NAME -f DIR"), "."];
}

export function groupsView(node, groups, filter, chosen) {
  const found = narrow(groups, filter);
  if (!found.length) return [el("p.card.quiet", { id: "empty" }, groups.length ? "No pod matches." : howToBegin(node))];
  // A search has folds of its own, so that a card that was closed does not hide what is found.
  return found.map((group) => fold({ key: (filter ? "found " : "") + group.key, open: true, shape: "card.group" },
    summary(group), group.app ? appView(group, chosen) : podsView([{ key: "all", pods: group.rows }], chosen)));
}
