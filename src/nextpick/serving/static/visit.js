// The visit to the shop: its events so far, which outlast a reload.
import { post } from "./api.js";
import { randomId, visitor } from "./visitor.js";

let visit = JSON.parse(sessionStorage.nextpickVisit ?? "null");

const keep = () => (sessionStorage.nextpickVisit = JSON.stringify(visit));

export function startVisit() {
  visit = { id: `page-${randomId()}`, user: visitor.user, isRecorded: visitor.records, events: [] };
  keep();
}

/** A visit has one user, and is recorded whole or not at all. */
export function currentVisit() {
  if (visit?.user !== visitor.user || visit.isRecorded !== visitor.records) startVisit();
  return visit;
}

/** Add an event of this kind for each row, once the server has stored it. */
export async function report(of, event, rows) {
  if (of.isRecorded) {
    const asSent = ({ item, list_id }) => ({ session_id: of.id, user: of.user, item, event, list_id, event_id: randomId() });
    await post("events", { events: rows.map(asSent) });
  }
  of.events.push(...rows.map(({ item, title, list_id }) => ({ item, title, list_id, event })));
  keep();
}

export function cartOf({ events }) {
  const latest = new Map(events.filter((row) => row.event !== "click").map((row) => [row.item, row]));
  return [...latest.values()].filter((row) => row.event === "cart");
}
