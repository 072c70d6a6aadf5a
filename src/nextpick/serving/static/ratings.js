// The front for a model of ratings: a user's picks, their profile and their ratings.
import { ask, get, list, post, remove } from "./api.js";
import { button, card, element, line, lines, nameOf, note, section, shelf } from "./dom.js";
import { act, openItem } from "./screen.js";
import { visitor } from "./visitor.js";

export const help = "Rate items, and watch the picks change.";
export const sideName = "Your ratings";
export const unrecorded = "Nothing is stored, so you can look but not rate.";

const PICKS = 10;
const SIMILAR = 6;
const GENRES = 10;
let opened; // the item whose similar items are shown, and the user who opened it

const can = (call) => visitor.health.calls.includes(call);
const percent = (share) => `${Math.round(100 * share)}%`;
const open = (user, row) => openItem(() => (opened = { ...row, user }));

/** The controls belong to the user whom they were drawn for, whoever is typed in later. */
async function currentRater() {
  const { user } = visitor;
  const [steps, ratings] = await Promise.all([get("rating-steps"), get("ratings", { user })]);
  return { user, steps, ratings };
}

const cards = ({ user, steps, ratings }) => (row) => {
  const given = ratings.find(({ item }) => item === row.item)?.rating;
  const step = (rating) =>
    button(String(rating), () => act(() => post("feedback", { user, item: row.item, rating, list_id: row.list_id })), {
      ariaLabel: `Rate ${nameOf(row)} ${rating}`,
      ariaPressed: rating === given,
      disabled: !visitor.records,
    });
  const controls = element("div", { className: "row rating" }, ...steps.map(step));
  return card(row, () => open(user, row), controls);
};

/** A genre has a weight only if the user's own likes have raised it. */
async function withReason(user, row) {
  const { reasons = [] } = await ask("explain", { user, item: row.item });
  const genres = reasons.filter(({ weight }) => weight > 0).slice(0, 3).map(({ genre }) => genre);
  return { ...row, reason: genres.length ? `Because you liked ${new Intl.ListFormat("en").format(genres)}` : "" };
}

async function picks(rater) {
  const best = await list("recommend", { user: rater.user, k: PICKS });
  if (can("explain") && !best.fallback) best.rows = await Promise.all(best.rows.map((row) => withReason(rater.user, row)));
  const why = best.fallback && note("These are popular items, until you rate something.");
  return shelf("picks", "Your picks", best, cards(rater), why);
}

async function similar(rater, row) {
  const alike = await list("similar", { user: rater.user, item: row.item, k: SIMILAR });
  return [
    shelf("opened", "You opened", { rows: [{ ...row, reason: "" }] }, cards(rater)),
    shelf("similar", `Similar to ${nameOf(row)}`, alike, cards(rater), button("Close", () => act(() => (opened = null)))),
  ];
}

async function profile({ user, ratings }) {
  const shares = Object.entries(await get("interests", { user })).sort((one, other) => other[1] - one[1]);
  const bar = ([genre, value]) =>
    line(genre, element("meter", { max: shares[0][1], value, ariaHidden: true }), element("span", { className: "share" }, percent(value)));
  const whose = !ratings.length && note("Every new user starts with these.");
  return shares.length && section("interests", "Your interests", whose, lines(shares.slice(0, GENRES).map(bar)));
}

function ratingsSection({ user, ratings }) {
  const rated = (row) => {
    const title = button(nameOf(row), () => open(user, row), { className: "title" });
    const takeBack = button("Remove", () => act(() => remove("ratings", { user, item: row.item })), {
      ariaLabel: `Remove ${nameOf(row)}`,
      disabled: !visitor.records,
    });
    return line(title, element("b", {}, String(row.rating)), takeBack);
  };
  return section("ratings", "Your ratings", ratings.length ? lines(ratings.map(rated)) : note("You have rated nothing yet."));
}

export async function areas() {
  if (opened && opened.user !== visitor.user) opened = null;
  const rater = await currentRater();
  const [interests, ...shelves] = await Promise.all([
    can("interests") && profile(rater),
    opened && similar(rater, opened),
    picks(rater),
  ]);
  return { shelves: shelves.flat(), side: [interests, ratingsSection(rater)] };
}

export async function found(rows) {
  return shelf("found", "Search results", { rows }, cards(await currentRater()));
}
