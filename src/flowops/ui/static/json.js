// JSON helpers. Parsing preserves integers beyond Number.MAX_SAFE_INTEGER, such as ids.

function reviveLongInteger(_, value, context) {
  if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
  if (!JSON.rawJSON) throw new Error("This browser would round a long number. Use a newer one.");
  return JSON.rawJSON(context.source);
}

// Most input has no such integer, and parses several times faster without a reviver.
export const parseJson = (text) =>
  JSON.parse(text, /[:,[\s-]\d{16}|^\d{16}/.test(text) ? reviveLongInteger : undefined);

export const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** Drop the keys whose value is undefined or an empty string. */
export const dropEmpty = (entry) =>
  Object.fromEntries(Object.entries(entry).filter(([, value]) => value !== undefined && value !== ""));

/** Expand a scalar shorthand to `{[key]: raw}`. */
export const expand = (raw, key) => (raw === null || typeof raw !== "object" ? { [key]: raw } : raw);

/** Return the scalar shorthand if `key` is the only key and `raw` is not an object. */
export function toShorthand(entry, key, raw) {
  return Object.keys(entry).join() === key && typeof raw !== "object" ? entry[key] : entry;
}
