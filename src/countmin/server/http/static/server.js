// Requests to the server, and the token that they carry. A token is remembered once the server has taken it.

const PATIENCE = 5000;
const RETRY_PAUSE = 1000;
const STORED = "countmin-token";
const IN_ADDRESS = "#token=";

let offered = []; // the readings of the token that was last given to this page, until one of them is taken

const isSendable = (token) => /^[ -~]+$/.test(token);

export const token = () => offered[0] ?? localStorage.getItem(STORED);

export function offerToken(...readings) {
  offered = [...new Set(readings.map((reading) => reading.trim()))];
}

export function forgetToken() {
  offered = [];
  localStorage.removeItem(STORED);
}

/** A screen without a keyboard is given #token=…, which browsers send nowhere. A % in it may be an escape or itself. */
export function takeTokenFromAddress() {
  if (!location.hash.startsWith(IN_ADDRESS)) return;
  const given = location.hash.slice(IN_ADDRESS.length);
  const decoded = (escapes) => given.replace(escapes, (found) => String.fromCharCode(parseInt(found.slice(1), 16)));
  offerToken(decoded(/%[0-9a-f]{2}/gi), decoded(/%(20|22|3C|3E|60)/g), given); // a browser itself escapes those five
  history.replaceState(null, "", location.pathname + location.search);
}

/** Why the server did not take the token. */
export function tokenFault() {
  if (!token()) return "";
  if (isSendable(token())) return "That is not this server's token.";
  return "A token has plain ASCII characters only. Look for a curly quote or a long dash in this one.";
}

/** The reply's `status` and `answer`. Without a reply, the status is 0. */
export async function request(path, options = {}) {
  const sent = token();
  const headers = sent && isSendable(sent) ? { Authorization: `Bearer ${sent}` } : {};
  try {
    const reply = await fetch(path, { signal: AbortSignal.timeout(PATIENCE), ...options, headers });
    if (sent === offered[0] && reply.status === 401 && offered.length > 1) {
      offered.shift();
      return request(path, options);
    }
    if (sent === offered[0] && reply.ok) {
      localStorage.setItem(STORED, sent);
      offered = [];
    }
    const answer = reply.ok ? reply.json() : reply.json().catch(() => ({})); // a proxy's refusal need not be JSON
    return { status: reply.status, answer: await answer };
  } catch {
    return { status: 0, answer: {} };
  }
}

export const under = (board, path) => (board ? `boards/${encodeURIComponent(board)}/${path}` : path);

/**
 * Change a board's hidden terms, and give its `terms` then, or the `fault` for which the server refused.
 * A change that gets no answer may have been made, so it is sent again until the server says.
 */
export async function changeTerms(board, change) {
  const options = { method: "PATCH", body: JSON.stringify(change), signal: null };
  const { status, answer } = await request(under(board, "hidden"), options);
  if (status === 200) return { terms: answer };
  if (answer.error || (status >= 400 && status < 500)) return { fault: answer.error ?? `status ${status}` };
  await new Promise((resolve) => setTimeout(resolve, RETRY_PAUSE));
  return changeTerms(board, change);
}
