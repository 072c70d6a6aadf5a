// Calls to the service. A failure becomes an error whose message a person can read.
import { visitor } from "./visitor.js";

const PATIENCE_MS = 30_000;

async function call(method, path, body) {
  // The server compares the token's UTF-8 bytes, and a header takes one byte to a character.
  const token = String.fromCharCode(...new TextEncoder().encode(visitor.token));
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The server cannot be reached. Check your connection, and that it is running.");
  });
  const { ok, status } = response;
  const answer = await response.json().catch(() => null); // a proxy's error page is not JSON
  if (ok && answer) return answer;
  const asksForToken = token ? "That token is wrong." : "This server needs its token. Type it in the Token field.";
  const message = status === 401 ? asksForToken : (answer?.detail ?? `The server failed (status ${status}).`);
  throw Object.assign(new Error(message), { status });
}

export const get = (path, query) => call("GET", `${path}?${new URLSearchParams(query)}`);
export const remove = (path, query) => call("DELETE", `${path}?${new URLSearchParams(query)}`);
export const post = (path, body) => call("POST", path, body);

/** For a question that some models cannot answer: the answer, or else `{refusal}` with the reason. */
export async function ask(path, body) {
  try {
    return await post(path, body);
  } catch (error) {
    if (error.status === 422) return { refusal: error.message };
    throw error;
  }
}

/** Each row carries its `list_id`, to be sent back with what the visitor does with it. */
export async function list(path, body) {
  const { items = [], list_id, fallback, refusal } = await ask(path, { ...body, preview: !visitor.records });
  return { rows: items.map((row) => ({ ...row, list_id })), fallback, refusal };
}
