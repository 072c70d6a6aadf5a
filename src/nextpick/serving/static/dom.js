// The parts of the page. Ids and titles enter it only as text nodes, so markup in them is shown and never run.

export const byId = (id) => document.getElementById(id);
export const nameOf = (row) => row.title || row.item;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (label, onclick, properties) => element("button", { onclick, ...properties }, label);
export const note = (text) => element("p", { className: "quiet" }, text);
export const line = (text, ...more) => element("li", {}, element("span", {}, text), ...more);
export const lines = (rows) => element("ul", { className: "lines" }, ...rows);

export function section(id, heading, ...children) {
  return element("section", { id, tabIndex: -1 }, element("h2", {}, heading), ...children);
}

export function card(row, open, controls) {
  const title = button(nameOf(row), open, { className: "title" });
  if (row.title) title.dataset.id = row.item;
  const why = row.reason && element("p", { className: "quiet why" }, row.reason);
  const made = element("li", { className: "card" }, title, why, controls);
  made.style.setProperty("--hue", (nameOf(row).codePointAt(0) * 47) % 360);
  return made;
}

/** A section with a card for each of the list's rows, or with the reason why it has none. */
export function shelf(id, heading, list, cardOf, ...more) {
  const cards = element("ul", { className: "cards" }, ...list.rows.map(cardOf));
  return section(id, heading, ...more, list.rows.length ? cards : note(list.refusal ?? "Nothing to show."));
}

/** Replace an area's sections. The keyboard stays in its section, and a long list stays where it was scrolled. */
export function fill(id, sections) {
  const focused = byId(id).querySelector("section:focus-within")?.id;
  const scrolled = Array.from(byId(id).querySelectorAll(".lines"), (old) => [old.parentElement.id, old.scrollTop]);
  byId(id).replaceChildren(...sections.filter(Boolean));
  for (const [owner, top] of scrolled) byId(owner)?.querySelector(".lines")?.scrollTo({ top });
  if (focused) byId(focused)?.focus({ preventScroll: true });
}
