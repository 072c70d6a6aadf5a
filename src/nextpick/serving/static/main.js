// Connects the header's fields to the front that suits the served model.
import { get } from "./api.js";
import { byId } from "./dom.js";
import { afterPause, ignoreSecondClicks } from "./gestures.js";
import * as ratings from "./ratings.js";
import { fail, refresh, search, use, wipe } from "./screen.js";
import * as shop from "./shop.js";
import { visitor } from "./visitor.js";

function describe(front) {
  const { canRecord, records, health } = visitor;
  const unrecorded = canRecord ? front.unrecorded : `This server has no journal. ${front.unrecorded}`;
  byId("help").textContent = `This is ${health.name}. ${front.help}`;
  byId("jump").textContent = front.sideName;
  Object.assign(byId("recording"), { checked: records, disabled: !canRecord });
  byId("recording-note").textContent = records ? "It goes into the journal, as a real visitor's would." : unrecorded;
}

async function start() {
  try {
    visitor.health = await get("health");
  } catch (error) {
    return fail(error);
  }
  const front = visitor.health.calls.includes("ratings") ? ratings : shop;
  describe(front);
  use(front);
  await refresh();
}

const startAfterPause = afterPause(start);
for (const name of ["user", "token"]) {
  byId(name).value = visitor[name];
  byId(name).oninput = ({ target }) => {
    visitor[name] = target.value;
    wipe();
    startAfterPause();
  };
}
byId("user").onblur = ({ target }) => (target.value = visitor.user);
byId("token-field").hidden = !visitor.token;
byId("recording").onchange = ({ target }) => {
  visitor.records = target.checked;
  wipe();
  start();
};
byId("search").oninput = afterPause(() => (visitor.health && byId("problem").hidden ? search() : start()));
byId("retry").onclick = start;
ignoreSecondClicks(document.querySelector("main"));
start();
