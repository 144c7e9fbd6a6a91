// Keys as the page shows them. What cannot be seen is written as an escape, and what is shown can be typed back.
// The server writes a byte that is not UTF-8 as a lone surrogate.

const UNSEEN = /[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/u;
const EMOJI = /^\p{RGI_Emoji}$/v;
const CODE = String.raw`x[0-9a-f]{2}|u[0-9a-f]{4}|u\{(?:10|[0-9a-f])[0-9a-f]{4}\}`;
const STARTS_WITH_CODE = new RegExp(`^(?:${CODE})`);
const ESCAPE = new RegExp(String.raw`(?<!\\)(\\+)(${CODE})`, "g");
const LONGEST_CODE = 9;
const LONGEST_CHARACTER = 8; // code points; a longer run that counts as one character is no real letter
const HEAD = 28; // characters that a shortened key keeps of its start,
const TAIL = 16; // of its end,
const AROUND = 10; // and on both sides of a place where it differs from another
const LEAST_CUT = 16;
const REMEMBERED = 1000;

const segmenter = new Intl.Segmenter();
const known = new Map();

export const isEscape = (piece) => /^\\[xu]/.test(piece);

/** Whether two pieces would be one character together, between which a browser does not break a line by itself. */
export const clings = (piece, next) => segmenter.segment(piece + next).containing(piece.length).index === 0;

function escape(character) {
  const code = character.codePointAt(0);
  const hex = (number, digits) => number.toString(16).padStart(digits, "0");
  if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) return `\\x${hex(code & 0xff, 2)}`;
  return code > 0xffff ? `\\u{${hex(code, 5)}}` : `\\u${hex(code, 4)}`;
}

function cut(key) {
  const pieces = [];
  for (const { segment, index } of segmenter.segment(key)) {
    const hasTwin = segment !== segment.normalize(); // such as an e with a separate accent
    if (segment === " ") {
      pieces.push(index === 0 || index === key.length - 1 || key[index - 1] === " " ? escape(segment) : segment);
    } else if (EMOJI.test(segment)) {
      pieces.push(segment);
    } else if (!(hasTwin || UNSEEN.test(segment))) {
      pieces.push(...([...segment].length > LONGEST_CHARACTER ? segment : [segment]));
    } else {
      const isPlain = (each) => (hasTwin ? /[!-~]/.test(each) : !UNSEEN.test(each));
      pieces.push(...[...segment].map((each) => (isPlain(each) ? each : escape(each))));
    }
  }
  // The key's own backslashes are doubled where they would be read as part of an escape.
  for (let at = pieces.length - 2; at >= 0; at--) {
    if (pieces[at] !== "\\") continue;
    const next = pieces.slice(at + 1, at + 1 + LONGEST_CODE);
    if (next[0] === "\\\\" || isEscape(next[0]) || STARTS_WITH_CODE.test(next.join(""))) pieces[at] = "\\\\";
  }
  return pieces;
}

/** The key's characters as they are shown, each one itself or an escape. */
export function piecesOf(key) {
  if (known.size > REMEMBERED) known.clear();
  if (!known.has(key)) known.set(key, cut(key));
  return known.get(key);
}

export const shown = (key) => piecesOf(key).join("");

/** The key that is shown as this text. */
export function typed(text) {
  return text.replace(ESCAPE, (_, slashes, code) => {
    const number = parseInt(code.replace(/[xu{}]/g, ""), 16);
    const character = String.fromCodePoint(code[0] === "x" && number >= 0x80 ? 0xdc00 + number : number);
    return "\\".repeat(slashes.length >> 1) + (slashes.length % 2 ? character : code);
  });
}

/** The key's pieces, with … for long stretches. Its ends stay, and where it first differs from each of `others`. */
export function shortened(key, others = []) {
  const pieces = piecesOf(key);
  if (pieces.length < HEAD + TAIL + LEAST_CUT) return pieces;
  const kept = [[pieces.length - TAIL, pieces.length]];
  for (const other of others.map(piecesOf)) {
    const at = other === pieces ? -1 : pieces.findIndex((piece, index) => piece !== other[index]);
    if (at >= HEAD) kept.push([at - AROUND, at + AROUND]);
  }
  const result = pieces.slice(0, HEAD);
  let done = HEAD;
  for (const [start, end] of kept.sort(([a], [b]) => a - b)) {
    if (start - done >= LEAST_CUT) {
      result.push("…");
      done = start;
    }
    result.push(...pieces.slice(done, end));
    done = Math.max(done, end);
  }
  return result;
}

/** Text for a query string. */
export function quoted(text) {
  const byte = (surrogate) => `%${(surrogate.charCodeAt(0) & 0xff).toString(16).padStart(2, "0")}`;
  return [...text].map((each) => (/\p{Cs}/u.test(each) ? byte(each) : encodeURIComponent(each))).join("");
}
