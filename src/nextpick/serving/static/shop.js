// The shop front, for a model of clicks or orders.
import { list } from "./api.js";
import { button, card, element, line, lines, nameOf, note, section, shelf } from "./dom.js";
import { act, openItem } from "./screen.js";
import { cartOf, currentVisit, report, startVisit } from "./visit.js";
import { visitor } from "./visitor.js";

export const help = "Open items, fill a cart, and watch the lists change.";
export const sideName = "Your cart";
export const unrecorded = "Nothing is stored, and the shop's figures stay as they are.";

const SHELF = { k: 6, reasons: true };
const GOALS = { click: "Likely to view", cart: "Likely to put in the cart", purchase: "Likely to buy" };
const DEEDS = { click: "viewed", cart: "carted", purchase: "bought", undo: "removed" };
let goal = "click";

const has = (slot) => visitor.health.slots.includes(slot);
const idsOf = (rows) => rows.map((row) => row.item);
const who = (visit) => ({ user: visit.user, session_id: visit.id });
const soFar = (visit) => ({ ...who(visit), session: idsOf(visit.events), events: visit.events.map((row) => row.event) });

function cartButton(visit, row, properties) {
  const isInCart = () => idsOf(cartOf(visit)).includes(row.item);
  const add = () => act(() => isInCart() || report(visit, "cart", [row]));
  return button(isInCart() ? "In the cart" : "Add to cart", add, { disabled: isInCart(), ...properties });
}

const cards = (visit) => (row) => card(row, () => openItem(() => report(visit, "click", [row])), cartButton(visit, row));

async function whatNext(visit) {
  const goals = Object.keys(GOALS).filter((kind) => kind === "click" || has(kind));
  const options = goals.map((kind) => new Option(GOALS[kind], kind, false, kind === goal));
  const onchange = ({ target }) => act(() => (goal = target.value));
  const choice = element("select", { ariaLabel: "What to predict", onchange }, ...options);
  const next = await list("recommend", { ...soFar(visit), ...SHELF, goal, exclude_seen: goal === "click" });
  return shelf("next", "What next", next, cards(visit), choice);
}

async function similar(visit, viewed) {
  const alike = await list("similar", { ...who(visit), item: viewed.item, k: SHELF.k });
  return shelf("similar", `Similar to ${nameOf(viewed)}`, alike, cards(visit));
}

async function boughtTogether(visit, viewed) {
  const cart = cartOf(visit);
  if (!cart.length && !viewed) return null;
  const rest = await list("complete", { ...who(visit), ...SHELF, basket: idsOf(cart.length ? cart : [viewed]) });
  return shelf("together", `Bought together with ${cart.length ? "your cart" : nameOf(viewed)}`, rest, cards(visit));
}

async function homePage(visit) {
  const asker = { ...who(visit), ...SHELF, session: [] };
  const home = await list("recommend", asker);
  const trendingShelf = (trending) => shelf("trending", "Trending", trending, cards(visit));
  if (home.fallback) {
    const why = note("This user has no history yet. Type a user from your log to see their home page.");
    return [trendingShelf(home), section("home", "For you", why)];
  }
  const [unseen, trending] = await Promise.all([
    list("recommend", { ...asker, exclude_history: true }),
    list("recommend", SHELF),
  ]);
  return [shelf("home", "For you", home, cards(visit)), shelf("new", "New to you", unseen, cards(visit)), trendingShelf(trending)];
}

function cartSection(visit) {
  const cart = cartOf(visit);
  if (!cart.length) return section("cart", "Your cart", note("It is empty."));
  // An undo of an item that has already left the cart would cancel an earlier purchase of it.
  const takeOut = (row) => () => act(() => cartOf(visit).includes(row) && report(visit, "undo", [row]));
  const rows = cart.map((row) => line(nameOf(row), button("Remove", takeOut(row), { ariaLabel: `Remove ${nameOf(row)}` })));
  const buy = button("Buy", () => act(() => report(visit, "purchase", cartOf(visit))), { className: "main" });
  return section("cart", "Your cart", lines(rows), buy);
}

function visitSection({ events }) {
  if (!events.length) return section("visit", "This visit", note("You have done nothing yet."));
  const rows = events.map((row) => line(nameOf(row), note(DEEDS[row.event]))).reverse();
  return section("visit", "This visit", lines(rows), button("Start a new visit", () => act(startVisit)));
}

export async function areas() {
  const visit = currentVisit();
  const viewed = visit.events.findLast((row) => row.event === "click");
  const shelves = await Promise.all([
    viewed && section("viewed", nameOf(viewed), viewed.title && note(`#${viewed.item}`), cartButton(visit, viewed, { className: "main" })),
    visit.events.length && has("next") && whatNext(visit),
    has("complete") && boughtTogether(visit, viewed),
    viewed && has("similar") && similar(visit, viewed),
    has("home") && homePage(visit),
  ]);
  return { shelves: shelves.flat(), side: [cartSection(visit), visitSection(visit)] };
}

/** The matches, in the order that suits the visit. An item that was asked for by its id or title stays first. */
export async function found(matches, search) {
  const visit = currentVisit();
  const ranked = await list("rerank", { ...soFar(visit), items: idsOf(matches), reasons: true });
  const isNamed = (row) => [row.item, row.title].some((name) => name?.toLowerCase() === search.toLowerCase());
  const place = (row) => (isNamed(row) ? idsOf(matches).indexOf(row.item) : matches.length);
  ranked.rows.sort((one, other) => place(one) - place(other));
  return shelf("found", "Search results, in your order", ranked, cards(visit));
}
