// Keeps the page up to date, and follows the user's choice of a pod.

import { getOverview, getPod } from "./api.js";
import { absentView, detailView } from "./detail_view.js";
import { $, show } from "./dom.js";
import { glanceView } from "./glance_view.js";
import { groupsView } from "./groups_view.js";
import { groupPods } from "./model.js";
import { factsView, loopView } from "./node_view.js";
import { problemsView } from "./problems_view.js";
import { urgency } from "./standing.js";
import { clock, setNow } from "./words.js";

// An answer costs the agent in proportion to its pods, so a full node is asked less often.
const pauseMs = (pods) => Math.max(1000, 25 * pods.length);

let seen = null;
let round = 0;
let timer;

// With no pod chosen, the one that most needs a look is shown. It stays until another needs one more.
function choose(pods) {
  if (location.hash.length > 1) return location.hash.slice(1);
  const shown = pods.find((pod) => pod.key === seen?.chosen) ?? pods[0];
  return pods.reduce((worst, pod) => (urgency(pod) < urgency(worst) ? pod : worst), shown)?.key ?? "";
}

async function look() {
  const overview = await getOverview();
  const groups = groupPods(overview);
  const pods = groups.flatMap((group) => group.pods);
  const chosen = choose(pods);
  const listed = pods.find((pod) => pod.key === chosen);
  return { overview, groups, pods, chosen, listed, detail: listed && await getPod(listed) };
}

function draw() {
  if (!seen) return;
  const { overview, groups, chosen, listed, detail } = seen;
  const { node } = overview;
  setNow(node.now);
  document.title = `${node.name} · podloop`;
  $("node").textContent = node.name;
  show($("facts"), factsView(node));
  show($("glance"), glanceView(groups, overview.usage, chosen));
  show($("problems"), problemsView(overview));
  show($("groups"), groupsView(node, groups, $("filter").value.trim().toLowerCase(), chosen));
  show($("loop"), loopView(node));
  show($("detail"), detail ? detailView(detail, listed) : [chosen && absentView(chosen)]);
}

function drawLink(up) {
  $("link").className = `pill ${up ? "good" : "bad"}`;
  $("link").textContent = up ? "live" : "offline";
  $("outage").hidden = up;
  const asOf = seen ? ` This is how things stood at ${clock(seen.overview.node.now)}.` : "";
  const outage = `The agent does not answer.${asOf}`;
  if (!up && $("outage").textContent !== outage) $("outage").textContent = outage;
  document.body.classList.toggle("stale", !up);
}

// A hidden tab asks nothing of the agent.
async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const mine = ++round;
  const fresh = await look().catch((error) => console.warn(error));
  if (mine !== round) return;
  seen = fresh ?? seen;
  timer = setTimeout(refresh, pauseMs(seen?.pods ?? []));
  drawLink(Boolean(fresh));
  if (fresh) draw();
}

function followChoice() {
  document.body.classList.toggle("choice", location.hash.length > 1);
  $("detail").scrollTop = 0;
  refresh();
}

$("filter").addEventListener("input", draw);
$("groups").addEventListener("click", (event) => {
  const link = event.target.closest("tr.pod")?.querySelector("a");
  if (link) location.hash = link.hash;
});
$("detail").addEventListener("click", (event) => {
  if (event.target.id !== "close") return;
  // Setting an empty hash would scroll to the top.
  history.pushState(null, "", location.pathname);
  followChoice();
});
addEventListener("hashchange", followChoice);
document.addEventListener("visibilitychange", refresh);
followChoice();
