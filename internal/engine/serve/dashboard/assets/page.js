// Fetches the page again, and edits what has changed in place, so that focus, selection and
// scroll positions stay as they are. The server has escaped all text.

// update makes a node equal to its successor. Only the reader opens and closes details.
function update(node, next) {
  if (node.isEqualNode(next)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = next.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  updateChildren(node, next);
}

// updateChildren pairs children by their id, and those without one by their kind and order.
function updateChildren(parent, next) {
  const key = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const unpaired = Map.groupBy(parent.childNodes, key);
  const children = [...next.childNodes].map((wanted) => {
    const child = unpaired.get(key(wanted))?.shift();
    if (child) update(child, wanted);
    return child ?? wanted;
  });
  for (const child of [...unpaired.values()].flat()) child.remove();
  let place = parent.firstChild;
  for (const child of children) {
    if (child === place) place = place.nextSibling;
    else parent.insertBefore(child, place);
  }
}

function show(next) {
  const focused = document.activeElement;
  document.title = next.title;
  update(document.body, next.body);
  // An element loses the focus when it is moved among its siblings.
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function showLost() {
  const seen = document.getElementById("seen")?.textContent;
  const text = "slipway serve does not answer." + (seen ? ` What follows is from ${seen}.` : "");
  const warning = document.getElementById("warning");
  // A screen reader announces each change of an alert.
  if (warning.textContent !== text) warning.textContent = text;
  warning.hidden = false;
  Object.assign(document.getElementById("verdict"), { textContent: "unknown", className: "pill bad" });
  document.body.className = "stale";
}

// load returns nothing unless serve itself answers. A proxy may answer in its place.
async function load() {
  try {
    const answer = await fetch(location.pathname, { signal: AbortSignal.timeout(10000) });
    const next = new DOMParser().parseFromString(await answer.text(), "text/html");
    return answer.ok && next.getElementById("verdict") ? next : undefined;
  } catch {
    return undefined;
  }
}

async function refresh() {
  const next = await load();
  setTimeout(refresh, 2000);
  if (next) show(next);
  else showLost();
}

refresh();
