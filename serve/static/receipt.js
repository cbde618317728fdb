// One file that the user gave: how far it has come, its answer, and the user's corrections.

const MIN_SURE_CONFIDENCE = 0.8;

export class Receipt {
  /** "waiting", "reading", "read", "failed" or "cancelled". */
  state = "waiting";
  answer = null;
  error = null;
  corrections = new Map();

  constructor(file, pastedText) {
    this.file = file;
    this.pastedText = pastedText;
  }

  get isPending() {
    return this.state === "waiting" || this.state === "reading";
  }

  get fieldNames() {
    return Object.keys(this.answer?.fields ?? {});
  }

  get hasNoFields() {
    return Object.values(this.answer.fields).every((field) => field === null);
  }

  /** Return a field's correction or else its value, which is "" if it was not found. */
  value(name) {
    const field = this.answer?.fields[name];
    return this.corrections.get(name) ?? field?.value ?? field?.text ?? "";
  }

  /** Return the same with its currency, as the page shows it. */
  shownValue(name) {
    const value = this.value(name);
    return [value, value && this.answer.fields[name]?.currency].filter(Boolean).join(" ");
  }

  /** Take what the user typed as a field's value. The currency may still stand behind it. */
  correct(name, typed) {
    const currency = this.answer.fields[name]?.currency;
    const text = typed.replace(/\s+/g, " ").trim();
    const hasCurrency = currency && text.endsWith(currency);
    const value = hasCurrency ? text.slice(0, -currency.length).trim() : text;
    if (value !== this.value(name)) this.corrections.set(name, value);
  }

  isDoubtful(name) {
    const field = this.answer?.fields[name];
    if (!field || this.corrections.has(name)) return false;
    return field.confidence < MIN_SURE_CONFIDENCE || Boolean(field.ambiguous);
  }
}
