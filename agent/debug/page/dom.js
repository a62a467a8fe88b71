// Builds and updates elements. Text from pods, probes and files reaches the page only as text nodes.

export const $ = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// el("td.number", { title }, "text", child, ...). Strings become text nodes; false and null are left out.
// `key` names an element among its siblings, for show().
export function el(shape, ...children) {
  const [tag, ...classes] = shape.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    const { key, ...properties } = children.shift();
    if (key) node.dataset.key = key;
    Object.assign(node, properties);
  }
  node.append(...present(children));
  return node;
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function update(old, node) {
  if (old.isEqualNode(node)) return;
  if (old.nodeType === Node.TEXT_NODE) {
    old.data = node.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    const value = node.getAttribute(name);
    // A fold is the user's to open. The content security policy refuses a style that is set as an attribute.
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  show(old, [...node.childNodes]);
}

// Changes only what differs, so that selected text, the focus and the scroll position survive a refresh.
export function show(parent, children) {
  const unused = new Map();
  for (const old of parent.childNodes) {
    if (!unused.has(identity(old))) unused.set(identity(old), []);
    unused.get(identity(old)).push(old);
  }
  const nodes = present(children).map((node) => {
    const old = unused.get(identity(node))?.shift();
    if (old) update(old, node);
    return old ?? node;
  });
  for (const old of [...unused.values()].flat()) old.remove();
  nodes.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}
