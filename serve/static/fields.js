// Lists the fields of the receipt that is open, and lets the user correct them.

import { asSentence, showChoices } from "./editing.js";
import { fieldStyle, htmlElement, onEnter } from "./elements.js";
import { title } from "./values.js";

const ISO_DATE = /^(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|1[0-2])$/; // One whose day could be a month.

/** Return what the user should know about one of `values`. */
export function notesOn(values, name) {
  const field = values.found[name];
  if (values.corrections.has(name)) return ["corrected"];
  if (!field) return ["not found"];
  if (values.confirmed.has(name)) return ["confirmed"];
  const notes = [`${(100 * field.confidence).toFixed(1)}% confident`];
  if (values.isDoubtful(name)) notes.unshift("please check");
  if (field.value && field.value !== field.text) notes.push(`printed as ${field.text}`);
  if (field.value === null) notes.push("shown as printed");
  if (field.ambiguous) notes.push("the order of day and month is a guess");
  if (field.currency_inferred && !values.receipt.typedCurrency) {
    notes.push("the currency is a guess from the country");
  }
  return notes;
}

/**
 * Return a field's `entry` in the list, and a function to `show` it anew.
 * `onCorrection` is called after each change to it.
 */
export function fieldEntry(fields, name, fieldNumber, onCorrection) {
  const notes = htmlElement("span", { id: `notes-${fieldNumber}` });
  const fault = htmlElement("small", { class: "fault", id: `fault-${fieldNumber}` });
  const choices = htmlElement("div", { class: "choices" });
  const term = htmlElement("dt", {}, [notes]);
  const editable = {
    contenteditable: "plaintext-only",
    role: "textbox",
    spellcheck: false,
    "aria-label": title(name),
    "aria-describedby": `${notes.id} ${fault.id}`,
  };
  const value = htmlElement("span", editable, [fields.shownValue(name)]);
  const attributes = { style: fieldStyle(fieldNumber), "data-outline": `field-${fieldNumber}` };
  const definition = htmlElement("dd", {}, [value, fault, choices]);
  const entry = htmlElement("div", attributes, [term, definition]);

  function showPlainValue() {
    if (value.textContent !== fields.shownValue(name)) value.textContent = fields.shownValue(name);
  }

  function show() {
    if (document.activeElement !== value) showPlainValue(); // Never under the user's fingers.
    notes.textContent = [title(name), ...notesOn(fields, name)].join(" · ");
    entry.classList.toggle("doubtful", fields.isDoubtful(name));
    value.setAttribute("aria-invalid", Boolean(fields.fault(name)));
    fault.textContent = fields.fault(name) && asSentence(fields.fault(name));
    showChoices(choices, fields, [name], () => {
      showPlainValue();
      value.focus();
      onCorrection();
    });
  }

  value.addEventListener("input", () => {
    fields.correct(name, value.textContent);
    onCorrection();
  });
  value.addEventListener("blur", showPlainValue);
  onEnter(value, () => {
    fields.confirmed.add(name);
    showPlainValue();
    onCorrection();
  });
  if (fields.found[name]?.ambiguous) {
    const swap = htmlElement("button", { type: "button" }, ["Swap day and month"]);
    swap.addEventListener("click", () => {
      if (fields.fault(name)) return;
      fields.setValue(name, fields.value(name).replace(ISO_DATE, "$1-$3-$2"));
      showPlainValue();
      onCorrection();
    });
    term.append(" ", swap);
  }
  show();
  return { entry, show };
}
