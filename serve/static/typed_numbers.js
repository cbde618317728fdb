// Reads an amount or a quantity as a person types it. See `Reading` in values.js for the result.

export const NUMBER = /^[-+]?\d+(\.\d+)?$/;

// What each sign may stand for, as in receipts/decoding/currencies.py. ISO 4217 codes also count.
const CODES_OF_SIGN = new Map(
  Object.entries({
    ...{ US$: "USD", CA$: "CAD", C$: "CAD", AU$: "AUD", A$: "AUD", NZ$: "NZD", S$: "SGD" },
    ...{ HK$: "HKD", NT$: "TWD", R$: "BRL", RM: "MYR", RP: "IDR", ZŁ: "PLN", ZL: "PLN" },
    ...{ KČ: "CZK", KC: "CZK", KN: "HRK", FT: "HUF", LEI: "RON", RMB: "CNY", 元: "CNY" },
    ...{ "€": "EUR", EURO: "EUR", EUROS: "EUR", "£": "GBP", "₹": "INR", "฿": "THB" },
    ...{ "₺": "TRY", "₩": "KRW", "₱": "PHP", "₪": "ILS", "₫": "VND", "₴": "UAH" },
    $: "USD CAD AUD NZD SGD HKD TWD MXN",
    KR: "SEK NOK DKK ISK",
    "¥": "JPY CNY",
    RS: "INR PKR LKR NPR",
  }).map(([sign, codes]) => [sign, codes.split(" ")]),
);
for (const code of Intl.supportedValuesOf("currency")) CODES_OF_SIGN.set(code, [code]);

const AROUND_DIGITS = /^(?<before>\D*?)(?<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?<after>\D*)$/;
const NEGATIVE_MARKS = /-|\bCR\b|\((?=.*\))/g;
// An integer part with or without groups, which may be Indian (1,23,456), and then the decimals.
const NOTATIONS = [
  /^(\d*|[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3}|(?:[,' ]\d{3})+))(?:\.(\d+))?$/,
  /^(\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d+))?$/,
];
const NOT_A_NUMBER = { fault: "is not a number like 1234.50" };

/** Read an amount on a receipt whose `currency` so far is a code, or is not known. */
export function readAmount(text, currency) {
  const { reading, unit } = readNumber(text);
  if (!unit) return reading;
  const codes = CODES_OF_SIGN.get(unit);
  if (!codes) return { fault: "is not an amount like 1234.50 or 1234.50 EUR" };
  if (codes.length === 1) return { ...reading, currency: codes[0] };
  if (!currency || codes.includes(currency)) return reading;
  return { fault: `has a sign of several currencies: type a code, like ${codes[0]}` };
}

/** Read a quantity, or a rate if its `allowedUnit` is "%". */
export function readQuantity(text, allowedUnit = "") {
  const { reading, unit } = readNumber(text);
  return !unit || unit === allowedUnit ? reading : NOT_A_NUMBER;
}

/** Return the `reading` of the signed number, and the `unit`: whatever else stands beside it. */
function readNumber(text) {
  const tidy = text
    .normalize("NFKC")
    .toUpperCase()
    .replace(/[−–—]/g, "-")
    .replaceAll("’", "'")
    .replace(/(?<=\p{L})\./gu, " ") // The stop in "Rs.50" is no decimal point.
    .replace(/(?<=\d)([.,])-+/, (_, mark) => `${mark}00`) // "14,-" is 14.00.
    .replace(/(?<=\d)[.,]$/, ""); // The decimals are about to be typed.
  const parts = AROUND_DIGITS.exec(tidy)?.groups;
  if (!parts) return { reading: NOT_A_NUMBER };

  const beside = `${parts.before} ${parts.after}`;
  const negativeMarks = beside.match(NEGATIVE_MARKS) ?? [];
  const otherMarks = negativeMarks.includes("(") ? /[+)]/g : /\+/g;
  const unit = beside.replace(NEGATIVE_MARKS, "").replace(otherMarks, "").trim();
  const sign = negativeMarks.length && /[1-9]/.test(parts.digits) ? "-" : "";
  const values = decimalsOf(parts.digits).map((decimal) => sign + decimal);
  if (!values.length || negativeMarks.length > 1) return { reading: NOT_A_NUMBER };
  if (values.length === 1) return { reading: { value: values[0] }, unit };
  return { reading: { fault: `may be ${values.join(" or ")}`, choices: values }, unit };
}

/** Return each decimal string that the digits can mean. "2,500" has two, and "1,2,3" has none. */
function decimalsOf(digits) {
  const matches = NOTATIONS.map((notation) => notation.exec(digits)).filter(Boolean);
  const decimals = matches.map(([, grouped, fraction]) => {
    const integer = BigInt(grouped.replace(/\D/g, ""));
    return fraction ? `${integer}.${fraction}` : `${integer}`;
  });
  return [...new Set(decimals)];
}
