// Reads a date as a person types it. See `Reading` in values.js for the result.

const LANGUAGES = ["en", "de", "fr", "es", "it", "nl", "pt", navigator.language];
const MIN_MONTH_LETTERS = 3;
const FIRST_SHORT_YEAR = 1970; // "70" is 1970, and "69" is 2069.
const YEARS = { min: 1900, max: 2199 }; // As the server takes them.
const ORDINAL_ENDING = /(?<=\d)(st|nd|rd|th|er)\b/g;
const FILLERS = /\b(of|de|del)\b|[年月日]/g;
const NOT_A_DATE = { fault: "is not a date like 2026-12-31" };

const MONTH_NAMES = LANGUAGES.flatMap((language) => {
  const format = new Intl.DateTimeFormat(language, { month: "long", calendar: "gregory" });
  return Array.from({ length: 12 }, (_, index) => {
    return { name: plainLetters(format.format(new Date(2000, index, 15))), month: index + 1 };
  });
});

export function readDate(text) {
  const tidy = plainLetters(text)
    .replace(ORDINAL_ENDING, " ")
    .replace(FILLERS, " ")
    .replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3");
  const parts = tidy.match(/\d+|[^\d\s.,/'-]+/g) ?? [];
  const orders = parts.length === 3 ? ordersOf(parts) : [];
  if (!orders.length) return NOT_A_DATE;
  const dates = [...new Set(orders.map(isoDate).filter(Boolean))];
  if (!dates.length) return { fault: "is no day of the calendar" };
  if (dates.length === 1) return { value: dates[0] };
  return { fault: `may be ${dates.join(" or ")}`, choices: dates };
}

function plainLetters(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

/** Return each [year, month, day] that three parts can mean. */
function ordersOf([first, second, third]) {
  const isWord = (part) => /\D/.test(part);
  let orders = [[third, second, first]];
  if (/^\d{4}$/.test(first)) orders = [[first, second, third]];
  else if (isWord(first)) orders = [[third, first, second]];
  else if (!isWord(second)) orders.push([third, first, second]);
  return orders
    .filter(([year, , day]) => /^(\d\d|\d{4})$/.test(year) && /^\d\d?$/.test(day))
    .flatMap(([year, month, day]) => {
      const months = isWord(month) ? monthsNamed(month) : [Number(month)];
      return months.map((number) => [fullYear(year), number, Number(day)]);
    });
}

function monthsNamed(word) {
  if (word.length < MIN_MONTH_LETTERS) return [];
  return MONTH_NAMES.filter(({ name }) => name.startsWith(word)).map(({ month }) => month);
}

function fullYear(digits) {
  const year = Number(digits);
  if (digits.length === 4) return year;
  return 1900 + year >= FIRST_SHORT_YEAR ? 1900 + year : 2000 + year;
}

/** Return the date as ISO 8601, or null if there is no such day. */
function isoDate([year, month, day]) {
  const date = new Date(Date.UTC(year, month - 1, day));
  const exists = date.getUTCMonth() === month - 1 && date.getUTCDate() === day;
  return exists && year >= YEARS.min && year <= YEARS.max ? date.toISOString().slice(0, 10) : null;
}
