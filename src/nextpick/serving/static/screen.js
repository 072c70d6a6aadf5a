// Keeps the screen true: only the latest answers are drawn, and a failure leaves no data behind.
import { get } from "./api.js";
import { byId, fill, note, section } from "./dom.js";

let front; // shop.js or ratings.js
let actions = Promise.resolve();
const turns = { lists: 0, search: 0 };

export function use(chosen) {
  front = chosen;
}

/** Empty the screen, and drop any answers that are on their way. */
export function wipe() {
  turns.lists++;
  turns.search++;
  for (const area of ["results", "shelves", "side"]) fill(area, []);
}

export function fail(error) {
  wipe();
  byId("problem").hidden = false;
  byId("problem").firstElementChild.textContent = error.message;
  if (error.status === 401) byId("token-field").hidden = false;
}

async function update(part, load) {
  const turn = ++turns[part];
  try {
    const areas = await load();
    if (turn !== turns[part]) return;
    for (const [area, sections] of Object.entries(areas)) fill(area, sections);
    if (part === "lists") byId("problem").hidden = true;
  } catch (error) {
    if (turn === turns[part]) fail(error);
  }
}

async function searchResults() {
  const search = byId("search").value.trim();
  if (!search) return [];
  const rows = await get("items", { search });
  if (rows.length) return [await front.found(rows, search)];
  return [section("found", "Search results", note(`No matches for “${search}”.`))];
}

export const search = () => update("search", async () => ({ results: await searchResults() }));
export const refresh = () => Promise.all([update("lists", front.areas), search()]);

/** Make a change, after any that are still on their way, and then show its effect. */
export function act(change) {
  const done = actions.then(change);
  actions = done.catch(() => {});
  return done.then(refresh, fail);
}

/** `act`, for a change that puts an item at the top of the shelves. */
export async function openItem(change) {
  byId("search").value = "";
  await act(change);
  byId("shelves").firstElementChild?.scrollIntoView({ block: "nearest" });
}
