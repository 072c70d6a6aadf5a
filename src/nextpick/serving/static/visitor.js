// Who is using the page. The user outlasts the tab, and the token and the choice to record do not.

// crypto.randomUUID is missing on a page that comes over plain HTTP from another machine.
export function randomId(bytes = 16) {
  const random = crypto.getRandomValues(new Uint8Array(bytes));
  return Array.from(random, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

const guest = (localStorage.nextpickGuest ??= `guest-${randomId(4)}`);
let typed = localStorage.nextpickUser;

export const visitor = {
  health: null, // the server's answer to /health

  get user() {
    return typed || guest;
  },
  set user(name) {
    typed = localStorage.nextpickUser = name.trim();
  },

  get token() {
    return sessionStorage.nextpickToken ?? "";
  },
  set token(text) {
    sessionStorage.nextpickToken = text.trim();
  },

  get canRecord() {
    return this.health.journal !== "off";
  },
  /** A token or a challenger marks a real shop's server, whose figures a trial visit must not change. */
  get records() {
    const chosen = JSON.parse(sessionStorage.nextpickRecords ?? "null");
    return this.canRecord && (chosen ?? !(this.token || this.health.challenger));
  },
  set records(isOn) {
    sessionStorage.nextpickRecords = isOn;
  },
};
