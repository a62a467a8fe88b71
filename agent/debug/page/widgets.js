// Small pieces that several views use.

import { el } from "./dom.js";

export const pill = (tone, text) => el(`span.pill.${tone}`, text);
export const prose = (text) => text.split("`").map((piece, index) => (index % 2 ? el("code", piece) : piece));

// Each layer is a class and the share of the bar that it covers.
export function bar(tone, ...layers) {
  return el(`span.bar.${tone}`, layers.map(([shape, share]) => {
    const layer = el(`i.${shape}`);
    layer.style.width = `${Math.round(100 * Math.min(1, Math.max(0, share || 0)))}%`;
    return layer;
  }));
}

// The first column is text, and the others are figures.
export function table(headings, rows) {
  const cell = (tag, value, index) => el(index ? `${tag}.number` : tag, value);
  return el("div.scroll", el("table",
    el("thead", el("tr", headings.map((heading, index) => cell("th", heading, index)))),
    el("tbody", rows.map((row) => el("tr", row.map((value, index) => cell("td", value, index)))))));
}

export function findingBox(finding) {
  return el(`div.finding.${finding.tone}`, { key: finding.reason },
    el("p", prose(finding.cause)),
    finding.evidence.length > 0 && el("ul", finding.evidence.map((line) => el("li", line))),
    finding.next && el("p", el("b", "Next: "), prose(finding.next)));
}
