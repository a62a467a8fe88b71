// Asks the agent.

const PATIENCE_MS = 15000;
// A reading has the runtime look at every container, so it is taken far less often than the rest.
const USAGE_MS = 10000;

let usage = null;
let usageDue = 0;

async function get(path) {
  const response = await fetch(`v1/${path}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}

// Nothing waits for it, since the page matters most when the runtime hangs.
async function renewUsage() {
  if (performance.now() < usageDue) return;
  usageDue = Infinity;
  usage = await get("usage").catch(() => null);
  usageDue = performance.now() + USAGE_MS;
}

export async function getOverview() {
  const node = await get("node");
  renewUsage();
  const [pods, manifests, apps] = await Promise.all([get("pods"), get("manifests"), node.runsApps && get("apps")]);
  return { node, pods, manifests, apps: apps || null, usage };
}

export function getPod(pod) {
  return get(`pods/${encodeURIComponent(pod.name)}?namespace=${encodeURIComponent(pod.namespace)}`);
}
