// Text from pods, probes and files reaches the page only as text nodes: see el().

const REFRESH_MS = 1000;
const PATIENCE_MS = 15000;
const TONE_ORDER = ["bad", "busy", "good", "done"];
const TONE_WORDS = { good: "ready", bad: "in trouble", busy: "under way", done: "finished" };
const RUN_RESULTS = { s: "success", w: "warning", f: "failure", u: "unanswered", e: "error" };

const $ = (id) => document.getElementById(id);
let pods = [];
let clockSkew = 0;
let round = 0;
let timer;

// el("td.number", { title }, "text", child, ...). Strings become text nodes; false and null are left out.
function el(shape, ...children) {
  const [tag, ...classes] = shape.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(node, children.shift());
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

// Changes only what differs, so that a selection, the focus and the scroll position survive a refresh.
function show(parent, children) {
  const wanted = children.flat().filter(Boolean);
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (node.hasChildNodes() && old.cloneNode().isEqualNode(node.cloneNode())) show(old, [...node.childNodes]);
    else old.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function age(time) {
  if (!time) return "";
  const seconds = Math.max(0, Math.floor((Date.now() + clockSkew - Date.parse(time)) / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 3 * 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86400)}d`;
}

function took(seconds) {
  if (seconds >= 1) return `${seconds.toFixed(1)} s`;
  return `${(seconds * 1000).toFixed(seconds < 0.01 ? 2 : 0)} ms`;
}

const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
const fileName = (path) => path.split("/").pop();
const keyOf = (pod) => `${pod.namespace}/${pod.name}`;
const pill = (tone, text) => el(`span.pill.${tone}`, text);
const statusOf = (pod) => (pod.status === "Running" && !pod.ready ? "Not ready" : pod.status);
const prose = (text) => text.split("`").map((piece, index) => (index % 2 ? el("code", piece) : piece));
const toneOf = (pod) => TONE_ORDER.find((tone) => tone === pod.tone || pod.why.some((it) => it.tone === tone));
const collator = new Intl.Collator("en", { numeric: true });
const byName = (a, b) => collator.compare(keyOf(a), keyOf(b));
const byUrgency = (a, b) => TONE_ORDER.indexOf(toneOf(a)) - TONE_ORDER.indexOf(toneOf(b));
// With no pod chosen, the one that most needs a look is shown.
const chosenKey = () => location.hash.slice(1) || (pods.length ? keyOf([...pods].sort(byUrgency)[0]) : "");

function table(headings, rows) {
  const cell = (tag, value, index) => el(index ? `${tag}.number` : tag, value);
  return el("table",
    el("thead", el("tr", headings.map((heading, index) => cell("th", heading, index)))),
    el("tbody", rows.map((row) => el("tr", row.map((value, index) => cell("td", value, index))))));
}

function showNode(node) {
  document.title = `${node.name} · podloop`;
  $("node").textContent = node.name;
  show($("facts"), [
    node.runtime.name && el("span", `${node.runtime.name} ${node.runtime.version}`),
    el("span", node.cluster ? `cluster ${node.cluster.server}` : "standalone"),
    el("span", `podloop ${node.version}, up ${age(node.startedAt)}`),
  ]);
  show($("loop"), [
    el("div.heading", el("h2", "Sync loop")),
    el("div.scroll", table(["Channel", "Depth", "Sent", "Coalesced", "Last wait", "Longest wait"],
      node.channels.map((it) =>
        [it.name, it.depth, it.sent, it.coalesced, took(it.lastWaitSeconds), took(it.longestWaitSeconds)]))),
    node.calls.length && el("div.scroll", table(["Runtime call in flight", "Pod", "For"],
      node.calls.map((call) => [`${call.operation} ${call.target.slice(0, 40)}`, call.pod, took(call.seconds)]))),
  ]);
}

function showProblems(node, manifests) {
  const row = (tone, label, ...text) => el("div.problem", pill(tone, label), el("span", ...text));
  const name = (path) => el("span.mono", { title: path }, fileName(path));
  const rows = [
    ...node.problems.map((problem) => row("bad", "node", problem)),
    manifests.problem && row("bad", "manifests", manifests.problem),
    ...manifests.items.flatMap((file) => [
      ...file.problems.map((problem) => row(problem.severity === "error" ? "bad" : "busy", problem.severity,
        name(file.path + (problem.line ? `:${problem.line}` : "")), " ",
        problem.field && `${problem.field}: `, problem.message)),
      file.skipped && row("done", "skipped", name(file.path), ` ${file.skipped}`),
    ]),
    ...node.plugins.map((it) => it.error && row("bad", "plugin", name(it.socket), ` is not registered: ${it.error}`)),
    ...node.leftovers.map((it) => row("done", "left alone", `${it.name || it.uid}: ${it.why}`)),
  ].filter(Boolean);
  $("problems").hidden = !rows.length;
  show($("problems"), [el("h2", "Manifests and node"), rows]);
}

function podRow(pod, chosen) {
  const concern = pod.why.find((finding) => finding.tone === "bad" || finding.tone === "busy");
  const strips = pod.probes.filter((probe) => probe.strip).slice(0, 3).map((probe) =>
    el("div.strip", { title: `${probe.kind} of ${probe.container}` },
      [...probe.strip].map((letter) => el(`i.${RUN_RESULTS[letter]}`))));
  return el(keyOf(pod) === chosen ? "tr.chosen" : "tr",
    el("td",
      el("a", { href: `#${keyOf(pod)}` },
        pod.namespace !== "default" && el("span.quiet", `${pod.namespace}/`), pod.shortName),
      concern && el("div.cause", { title: concern.cause }, concern.cause)),
    el("td", pill(pod.tone, statusOf(pod))),
    el("td.number", `${pod.readyContainers}/${pod.containerCount}`),
    el(pod.restarts ? "td.number" : "td.number.quiet", pod.restarts),
    el("td.number", age(pod.createdAt)),
    el("td", strips));
}

function showPods() {
  const chosen = chosenKey();
  const total = (tone) => pods.filter((pod) => toneOf(pod) === tone).length;
  show($("totals"), [
    el("span", el("b", pods.length), pods.length === 1 ? "pod" : "pods"),
    Object.entries(TONE_WORDS).filter(([tone]) => total(tone))
      .map(([tone, words]) => el(`span.${tone}`, el("b", total(tone)), words)),
  ]);
  show($("tiles"), pods.map((pod) => el(`a.${toneOf(pod)}${keyOf(pod) === chosen ? ".chosen" : ""}`,
    { href: `#${keyOf(pod)}`, title: `${keyOf(pod)}: ${statusOf(pod)}`, tabIndex: -1 })));

  const filter = $("filter").value.trim().toLowerCase();
  const matching = pods.filter((pod) => `${keyOf(pod)} ${statusOf(pod)}`.toLowerCase().includes(filter));
  show($("pods").tBodies[0], matching.sort(byUrgency).map((pod) => podRow(pod, chosen)));
  $("empty").hidden = matching.length > 0;
  $("empty").textContent = pods.length ? "No pod matches." : "No pods yet. Put a Pod manifest in the manifest folder.";
}

function findingBox(finding) {
  return el(`div.finding.${finding.tone}`,
    el("p", finding.cause),
    finding.evidence.length > 0 && el("ul", finding.evidence.map((line) => el("li", line))),
    finding.next && el("p", el("b", "Next: "), prose(finding.next)));
}

// A bar's height shows the run's latency.
function probeBox(probe) {
  const slowest = Math.max(1e-6, ...probe.runs.map((run) => run.seconds));
  const bars = probe.runs.map((run) => {
    const bar = el(`i.${run.result}`, { title: `${clock(run.at)}: ${run.result} in ${took(run.seconds)}` });
    bar.style.height = `${Math.round(8 + 22 * run.seconds / slowest)}px`;
    return bar;
  });
  const tone = { passing: "good", failing: "bad" }[probe.health] ?? "busy";
  const last = probe.runs.at(-1);
  return el("div.probe",
    el("div", el("b", probe.kind), ` of ${probe.container} `, el("span.mono.quiet", probe.action), " ",
      pill(tone, probe.health)),
    el("div.strip", bars),
    el("div.quiet", last ? `last run ${took(last.seconds)}, slowest ${took(slowest)}` : "has not run yet"),
    probe.lastFailure && el("div.note.ink.bad", probe.lastFailure));
}

function timelineTable(events) {
  const tones = { Warning: "bad", Normal: "good", Probe: "busy" };
  return el("table.timeline", el("tbody", [...events].reverse().map((event) => el("tr",
    el("td", el("time", { title: event.at }, clock(event.at))),
    el("td", pill(tones[event.kind] ?? "done", event.kind)),
    el("td", el("b", event.reason), ` ${event.message}`,
      event.seconds > 0 && el("span.quiet", ` · ${took(event.seconds)}`),
      event.count > 1 && el("span.quiet", ` · ${event.count} times since ${clock(event.firstAt)}`))))));
}

function showDetail(pod) {
  if (!pod) {
    show($("detail"), [el("p.quiet", chosenKey() ? `${chosenKey()} is not on this node.` : "No pod to show.")]);
    return;
  }
  show($("detail"), [
    el("div.heading", el("h2", `${pod.namespace}/${pod.shortName}`), pill(pod.tone, statusOf(pod))),
    el("p.quiet.note", { title: pod.origin }, [
      pod.ips.join(", "), pod.qos, `from ${fileName(pod.origin) || "the cluster"}`,
      pod.release && `revision ${pod.release.runningRevision}`,
    ].filter(Boolean).join(" · ")),
    el("div", pod.why.map(findingBox)),
    el("h3", "Containers"),
    table(["Name", "State", "Restarts"], pod.containers.map((it) => [
      el("div.note", el("b", it.name), " ", el("span.quiet", it.role === "regular" ? it.image : `${it.role}, ${it.image}`)),
      it.state, it.restarts])),
    el("div", pod.probes.length > 0 && el("h3", "Probes"), pod.probes.map(probeBox)),
    el("h3", "Timeline"),
    timelineTable(pod.timeline),
  ]);
}

async function get(path) {
  const response = await fetch(`v1/${path}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}

function getChosen() {
  const [namespace, name] = chosenKey().split("/").map(encodeURIComponent);
  return name ? get(`pods/${name}?namespace=${namespace}`) : null;
}

function showLink(up) {
  $("link").className = `pill ${up ? "good" : "bad"}`;
  $("link").textContent = up ? "live" : "the agent does not answer";
  document.body.classList.toggle("stale", !up);
}

// A hidden tab asks nothing of the agent.
async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const mine = ++round;
  try {
    const [node, list, manifests] = await Promise.all(["node", "pods", "manifests"].map(get));
    pods = list.items.sort(byName);
    const detail = await getChosen();
    if (mine !== round) return;
    clockSkew = Date.parse(node.now) - Date.now();
    showNode(node);
    showProblems(node, manifests);
    showPods();
    showDetail(detail);
    showLink(true);
  } catch (error) {
    console.warn(error);
    showLink(false);
  }
  if (mine === round) timer = setTimeout(refresh, REFRESH_MS);
}

$("filter").addEventListener("input", showPods);
$("pods").addEventListener("click", (event) => {
  const link = event.target.closest("tr")?.querySelector("a");
  if (link) location.hash = link.hash;
});
addEventListener("hashchange", () => {
  $("detail").scrollTop = 0;
  $("detail").scrollIntoView({ block: "nearest" });
  refresh();
});
document.addEventListener("visibilitychange", refresh);
refresh();
