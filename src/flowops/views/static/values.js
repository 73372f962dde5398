// Format and parse values in the host's locale and time zone.

const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/i;
const DECIMAL = /^[+-]?\d+(\.\d+)?$/;
// The years 1 to 9999. A number outside this range is not a timestamp and is displayed unchanged.
const [MIN_TIMESTAMP, MAX_TIMESTAMP] = [-62135596800, 253402300799];
const TONES = {
  success: /^(ok|active|done|paid|passed|success(ful)?|healthy|delivered|completed?|approved|resolved|yes|true)$/i,
  warning: /^(pending|waiting|warning|degraded|delayed|paused|on hold|medium|low stock)$/i,
  danger: /^(error|failed|failing|down|overdue|blocked|rejected|cancell?ed|critical|urgent|high)$/i,
  info: /^(new|open|running|shipped|in progress|in review|scheduled)$/i,
};

let formats = createFormats({});

function createFormats({ locale, timeZone }) {
  try {
    return {
      locale,
      number: new Intl.NumberFormat(locale, { maximumSignificantDigits: 15 }),
      integer: new Intl.NumberFormat(locale),
      day: new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeZone: "UTC" }),
      dateTime: new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short", timeZone }),
      collator: new Intl.Collator(locale, { numeric: true }),
    };
  } catch {
    return createFormats({});
  }
}

const isBlank = (value) => value == null || value === "";
const isNested = (value) => value !== null && typeof value === "object";

function asText(value) {
  if (Array.isArray(value) && !value.some(isNested)) return value.map(asText).join(", ");
  return isNested(value) ? JSON.stringify(value) : String(value ?? "");
}

/** Format a number for the locale. A numeric string such as "12.50" is unchanged. */
function formatNumber(value) {
  if (typeof value !== "number") return asText(value);
  return (Number.isInteger(value) ? formats.integer : formats.number).format(value);
}

/** Return a formatter that pads fractions to a common length (57.8 to 57.80) without rounding. */
function createAlignedFormatter(values) {
  const fractionDigits = [0, 1, 2, 3, 4].find((n) =>
    values.every((v) => typeof v !== "number" || Number(v.toFixed(n)) === v),
  );
  if (fractionDigits === undefined) return formatNumber;
  const aligned = new Intl.NumberFormat(formats.locale, { minimumFractionDigits: fractionDigits });
  return (value) => (typeof value === "number" ? aligned.format(value) : asText(value));
}

function parseNumber(value) {
  if (typeof value !== "string") return typeof value === "number" ? value : NaN;
  if (!DECIMAL.test(value)) return NaN;
  return value.includes(".") ? Number(value) : BigInt(value); // long ids differ in digits that a Number drops
}

/** Parse an ISO 8601 string or a Unix timestamp. The default zone is UTC, as in expressions. */
function parseDate(value) {
  if (typeof value === "number") return MIN_TIMESTAMP <= value && value <= MAX_TIMESTAMP ? value * 1000 : NaN;
  const [, day, time, zone] = ISO_DATE.exec(asText(value)) ?? [];
  // Date.parse would read 30 February as a day in March.
  if (!day || new Date(day).getUTCDate() !== Number(day.slice(-2))) return NaN;
  return Date.parse(`${day}T${time ?? "00:00"}${zone ?? "Z"}`);
}

function formatDate(value) {
  const dateTime = parseDate(value);
  if (Number.isNaN(dateTime)) return asText(value);
  return (value.length === "2026-01-01".length ? formats.day : formats.dateTime).format(dateTime);
}

function drawBadges(value, { toned = true } = {}) {
  const labels = [value].flat().map(asText).filter(Boolean);
  const getTone = (label) => toned && Object.keys(TONES).find((tone) => TONES[tone].test(label.replaceAll("_", " ")));
  return labels.map((label) => createNode(`span.badge.${getTone(label) || "plain"}`, {}, label));
}
