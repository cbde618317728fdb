// Named values with the user's corrections: a receipt's fields, or the cells of one of its rows.

const MIN_SURE_CONFIDENCE = 0.8;
const DECIMAL_COMMA = /^(-?\d+),(\d\d?)$/;
export const NUMBER = /^[-+]?\d+(\.\d+)?$/;
const SUMS = ["subtotal", "discount", "tax", "tip", "total"];

export function title(name) {
  return name.replaceAll("_", " ");
}

export class Values {
  corrections = new Map();
  confirmed = new Set();

  /** `found` has what the server read for each name, which is a field or null. */
  constructor(found) {
    this.found = found;
  }

  get names() {
    return Object.keys(this.found);
  }

  /** Return the correction or else the value, which is "" if it was not found. */
  value(name) {
    return this.corrections.get(name) ?? this.#asRead(name);
  }

  /** Return the same with its currency, as the page shows it. */
  shownValue(name) {
    const value = this.value(name);
    return [value, value && this.found[name]?.currency].filter(Boolean).join(" ");
  }

  /** Take what the user typed as a value. The currency may still stand behind it. */
  correct(name, typed) {
    const currency = this.found[name]?.currency;
    const text = typed.replace(/\s+/g, " ").trim();
    const hasCurrency = currency && text.endsWith(currency);
    const bare = hasCurrency ? text.slice(0, -currency.length).trim() : text;
    const value = this.isNumeric(name) ? bare.replace(DECIMAL_COMMA, "$1.$2") : bare;
    if (value !== this.value(name)) this.corrections.set(name, value);
  }

  isNumeric(name) {
    return this.found[name]?.currency !== undefined || SUMS.includes(name);
  }

  isDoubtful(name) {
    const field = this.found[name];
    if (!field || this.corrections.has(name) || this.confirmed.has(name)) return false;
    return field.confidence < MIN_SURE_CONFIDENCE || Boolean(field.ambiguous);
  }

  get hasDoubts() {
    return this.names.some((name) => this.isDoubtful(name));
  }

  #asRead(name) {
    return this.found[name]?.value ?? this.found[name]?.text ?? "";
  }
}

/** An item or a line of tax. One that is removed stays on the page, so that it can be restored. */
export class Row extends Values {
  isRemoved = false;

  isNumeric(name) {
    return name !== "description";
  }

  correct(name, typed) {
    super.correct(name, name === "rate" ? typed.replace(/%\s*$/, "") : typed);
  }

  get isEmpty() {
    return this.names.every((name) => !this.value(name));
  }

  /** Return why `train fields` would refuse this cell, or "" if it would take it. */
  fault(name) {
    if (this.isRemoved || this.isEmpty || !this.isNumeric(name)) return "";
    if (!this.value(name)) return name === "amount" ? "needs an amount" : "";
    return NUMBER.test(this.value(name)) ? "" : `needs its ${title(name)} as a number, like 1234.50`;
  }

  get hasFaults() {
    return this.names.some((name) => this.fault(name));
  }
}
