// What is wrong with the node, its manifests or an app's folder. Errors come first, and only they never fold.

import { el } from "./dom.js";
import { fold } from "./folds.js";
import { pill } from "./widgets.js";
import { count, dotted, fileName } from "./words.js";

const place = (path, name = fileName(path)) => el("span.mono", { title: path }, name);
const problem = (tone, label, ...text) => ({ tone, row: el("div.problem", pill(tone, label), el("span", text)) });

function inFile(it, path, name) {
  return problem(it.severity === "error" ? "bad" : "warn", it.severity,
    place(path, name + (it.line ? `:${it.line}` : "")), " ", it.field && `${it.field}: `, it.message);
}

function list(key, problems) {
  const [errors, warnings, notes] =
    ["bad", "warn", "done"].map((tone) => problems.filter((it) => it.tone === tone).map((it) => it.row));
  const summary =
    dotted(warnings.length && count(warnings.length, "warning"), notes.length && count(notes.length, "note"));
  return [errors, summary && fold({ key }, el(warnings.length ? "span.ink.warn" : "span", summary), warnings, notes)];
}

export function folderProblems(app) {
  const name = (path) => (path.startsWith(`${app.folder}/`) ? path.slice(app.folder.length + 1) : path);
  return list(`warnings:${app.name}`, app.problems.map((it) => inFile(it, it.file, name(it.file))));
}

export function problemsView({ node, manifests, apps }) {
  const problems = [
    node.problems.map((text) => problem("bad", "node", text)),
    manifests.problem && problem("bad", "manifests", manifests.problem),
    apps?.problem && problem("bad", "apps", apps.problem),
    node.plugins.map((it) => it.error && problem("bad", "plugin", place(it.socket), ` is not registered: ${it.error}`)),
    manifests.items.map((file) => [
      file.problems.map((it) => inFile(it, file.path, fileName(file.path))),
      file.skipped && problem("done", "skipped", place(file.path), ` ${file.skipped}`),
    ]),
    node.leftovers.map((it) => problem("done", "left alone", `${it.name || it.uid}: ${it.why}`)),
  ].flat(Infinity).filter(Boolean);
  return problems.length ? [el("h2", "Manifests and node"), list("warnings", problems)] : [];
}
