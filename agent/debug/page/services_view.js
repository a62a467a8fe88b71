// An app's Services: where to call each, and who answers.

import { el } from "./dom.js";
import { count, keyOf } from "./words.js";

const ENDPOINTS_SHOWN = 3;

function endpoints(app, { endpoints: all }) {
  if (!all.length) return el(app.state === "Stopped" ? "span.quiet" : "span.ink.warn", "no endpoints");
  return el("span.quiet", { title: all.join(", ") },
    all.length > ENDPOINTS_SHOWN ? count(all.length, "endpoint") : el("span.mono", all.join(", ")));
}

function portLine(app, service, port) {
  const host = service.address.includes(":") ? `[${service.address}]` : service.address;
  const address = `${host ? `${host}:` : "port "}${port.port}${port.protocol === "TCP" ? "" : `/${port.protocol}`}`;
  return el("div", el("span.mono", { title: port.name }, [address, ...port.nodeAddresses].join(", ")),
    el("span.quiet", " → "), endpoints(app, port));
}

export function servicesView(app) {
  return app.services.length > 0 && el("div", { key: "services" },
    el("h3", "Services"),
    el("div.services", app.services.map((service) => el("div.service", { key: keyOf(service) },
      el("div", el("b", service.name), el("span.quiet", `.${service.namespace}`)),
      el("div.quiet", service.address || service.problem ? service.type : "Headless"),
      el("div", service.ports.map((port) => portLine(app, service, port)),
        service.problem && el("div.ink.bad", service.problem))))));
}
