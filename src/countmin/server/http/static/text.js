// Numbers, rates and lengths of time as the page writes them.

const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const small = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const short = new Intl.NumberFormat("en", { notation: "compact" });
const UNITS = [
  [1, "second", "a second"],
  [60, "minute", "a minute"],
  [3600, "hour", "an hour"],
  [86400, "day", "a day"],
];

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const sentences = (...parts) => parts.filter(Boolean).join(" ");

/** A count with all its digits. The server sends counts as text. */
export const whole = (count) => plain.format(BigInt(count));
export const rounded = (number) => (number < 10 ? small : plain).format(number);
export const compact = (number) => short.format(number);
export const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const megabytes = (bytes) => `${rounded(bytes / 1e6)} MB`;
export const between = (lower, upper) =>
  lower === upper ? `exactly ${whole(upper)}` : `${whole(lower)} to ${whole(upper)}`;

/** A rate's figure and its unit, which is the shortest that gives at least 1. */
export function rate(perSecond) {
  const [seconds, , unit] = UNITS.find(([seconds]) => perSecond * seconds >= 1 || !perSecond) ?? UNITS.at(-1);
  return [rounded(perSecond * seconds), unit];
}

/** "1 minute", "90 seconds". */
export function duration(seconds) {
  const [length, noun] = UNITS.findLast(([length]) => seconds % length === 0) ?? [];
  return noun ? plural(seconds / length, noun) : `${Number(seconds.toFixed(3))} seconds`;
}

/** How a count compares with the one that was expected. */
export const lift = (count, expected) => (expected < 1 ? "new" : `${rounded(Number(count) / expected)}×`);
