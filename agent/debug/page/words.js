// Times, amounts and names as text.

let agentNow = Date.now();

// Ages count from the agent's clock, which may differ from the browser's.
export function setNow(time) {
  agentNow = Date.parse(time);
}

export function roughly(span) {
  const seconds = Math.max(0, Math.floor(span));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 3 * 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86400)}d`;
}

export const age = (time) => (time ? roughly((agentNow - Date.parse(time)) / 1000) : "");
export const until = (time) => roughly((Date.parse(time) - agentNow) / 1000);

export function clock(time) {
  const then = new Date(time);
  const today = then.toDateString() === new Date(agentNow).toDateString();
  const day = today ? "" : `${then.toLocaleDateString("en-GB", { day: "numeric", month: "short" })} `;
  return day + then.toLocaleTimeString("en-GB");
}

export function took(seconds) {
  if (seconds >= 1) return `${seconds.toFixed(1)} s`;
  return `${(seconds * 1000).toFixed(seconds < 0.01 ? 2 : 0)} ms`;
}

export const millicores = (nanocores) => `${Math.ceil(nanocores / 1e6)}m`;

export function bytes(amount) {
  const [scaled, unit] = amount >= 2 ** 30 ? [amount / 2 ** 30, "Gi"] : [amount / 2 ** 20, "Mi"];
  return scaled.toFixed(scaled < 10 ? 1 : 0) + unit;
}

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
export const fileName = (path) => path.split("/").pop();
export const keyOf = (thing) => `${thing.namespace}/${thing.name}`;
export const inOrder = new Intl.Collator("en", { numeric: true }).compare;
