// Fetches the page again, and replaces the parts that have changed. The server has escaped all text.
const shown = new Map();

async function refresh() {
  let next;
  try {
    const answer = await fetch(location.pathname, { signal: AbortSignal.timeout(10000) });
    if (answer.ok) next = new DOMParser().parseFromString(await answer.text(), "text/html");
  } catch {
    // The banner says so.
  }
  document.getElementById("lost").hidden = Boolean(next);
  for (const part of next?.querySelectorAll("header, section") ?? []) {
    if (shown.get(part.id) === part.innerHTML) continue;
    shown.set(part.id, part.innerHTML);
    for (const details of part.querySelectorAll("details")) {
      details.open = Boolean(document.getElementById(details.id)?.open);
    }
    document.getElementById(part.id).replaceChildren(...part.childNodes);
  }
  setTimeout(refresh, 2000);
}

refresh();
