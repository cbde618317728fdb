// Named values with the user's corrections: a receipt's fields, or the cells of one of its rows.

import { readDate } from "./typed_dates.js";
import { readAmount, readQuantity } from "./typed_numbers.js";

/**
 * What a text means. It has either a `value` or a `fault`.
 *
 * @typedef {object} Reading
 * @property {string} [value] The text itself, a decimal string or an ISO date.
 * @property {string} [fault] Why there is no value, as the end of a sentence about the text.
 * @property {string[]} [choices] The values that an ambiguous text may stand for.
 * @property {string} [currency] The code of the currency that the text names.
 */

const MIN_SURE_CONFIDENCE = 0.8;
const USUAL_KINDS = {
  ...{ date: "date", due_date: "date" },
  ...{ subtotal: "amount", discount: "amount", tax: "amount", tip: "amount", total: "amount" },
};
const CELL_KINDS = { quantity: "quantity", unit_price: "amount", amount: "amount", rate: "rate" };

export function title(name) {
  return name.replaceAll("_", " ");
}

export class Values {
  /** For each name that the user changed, a `Reading` with the `text` that was typed. */
  corrections = new Map();
  confirmed = new Set();

  /**
   * `found` has what the server read for each name, which is a field or null. `kinds` has the kinds
   * that the model declares. A currency that is typed goes to the `receipt`, which has only one.
   */
  constructor(found, receipt, kinds = {}) {
    this.found = found;
    this.receipt = receipt;
    this.kinds = kinds;
  }

  get names() {
    return Object.keys(this.found);
  }

  kind(name) {
    return this.kinds[name] ?? USUAL_KINDS[name] ?? "text";
  }

  /** Return the plain value, which is "" if it was not found or cannot be read. */
  value(name) {
    return this.#reading(name).value ?? "";
  }

  /** Return the plain value, or else the text that cannot be read. It is not for downloads. */
  text(name) {
    const { value, text } = this.#reading(name);
    return value ?? text;
  }

  /** Return the same, with the currency of an amount. */
  shownValue(name) {
    const hasCurrency = this.value(name) && this.kind(name) === "amount";
    const currency = hasCurrency && this.#currency(name);
    return currency ? `${this.value(name)} ${currency}` : this.text(name);
  }

  /** Return a message that names the value and says why it cannot be used, or "" if it can. */
  fault(name) {
    const { fault, text } = this.#reading(name);
    return fault ? `${title(name)} "${text}" ${fault}` : "";
  }

  choices(name) {
    return this.#reading(name).choices ?? [];
  }

  /** Take what the user typed. */
  correct(name, typed) {
    const text = typed.replace(/\s+/g, " ").trim();
    const reading = this.#read(name, text);
    if (reading.currency && reading.currency !== this.#currency(name)) {
      this.receipt.typedCurrency = reading.currency;
    }
    // A value such as 1.459 that is settled does not become ambiguous by being typed again.
    const settled = [this.value(name), this.found[name]?.value].find((value) => {
      return reading.choices?.includes(value) && text.includes(value);
    });
    const value = settled ?? reading.value;
    if (value === undefined) this.corrections.set(name, { ...reading, text });
    else this.setValue(name, value);
  }

  /** Take a plain value, such as one of the `choices`. */
  setValue(name, value) {
    // A discount is never negative in the server's answers, however it is printed.
    const isDiscount = name === "discount" && this.kind(name) === "amount";
    const plain = isDiscount ? value.replace(/^-/, "") : value;
    if (plain !== this.#reading(name).value) this.corrections.set(name, { value: plain });
  }

  isDoubtful(name) {
    const field = this.found[name];
    if (!field || this.corrections.has(name) || this.confirmed.has(name)) return false;
    return field.confidence < MIN_SURE_CONFIDENCE || Boolean(field.ambiguous);
  }

  get hasDoubts() {
    return this.names.some((name) => this.isDoubtful(name));
  }

  get faults() {
    return this.names.map((name) => this.fault(name)).filter(Boolean);
  }

  #currency(name) {
    return this.receipt.typedCurrency ?? this.found[name]?.currency ?? this.receipt.currency;
  }

  #reading(name) {
    if (this.corrections.has(name)) return this.corrections.get(name);
    const field = this.found[name];
    if (field?.value === null) return { text: field.text, fault: "cannot be read" };
    return { value: field?.value ?? "" };
  }

  #read(name, text) {
    switch (text && this.kind(name)) {
      case "amount":
        return readAmount(text, this.#currency(name));
      case "quantity":
        return readQuantity(text);
      case "rate":
        return readQuantity(text, "%");
      case "date":
        return readDate(text);
      default:
        return { value: text };
    }
  }
}

/** An item or a line of tax. One that is removed stays on the page, so that it can be restored. */
export class Row extends Values {
  isRemoved = false;

  constructor(cells, receipt) {
    super(cells, receipt, CELL_KINDS);
  }

  get isEmpty() {
    return this.names.every((name) => !this.text(name));
  }

  /** Training finds a row by its amount, so a missing amount is a fault too. */
  fault(name) {
    if (this.isRemoved || this.isEmpty) return "";
    return name === "amount" && !this.text(name) ? "amount is missing" : super.fault(name);
  }
}
