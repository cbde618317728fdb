// Lists the fields of the receipt that is open, and lets the user correct them.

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
  if (field.value === null) notes.push("shown as printed: it cannot be read");
  if (field.ambiguous) notes.push("the order of day and month is a guess");
  if (field.currency_inferred) notes.push("the currency is a guess from the country");
  return notes;
}

/** Return a field's entry in the list. `onCorrection` is called after each change to it. */
export function fieldEntry(fields, name, fieldNumber, onCorrection) {
  const notes = htmlElement("span", { id: `notes-${fieldNumber}` });
  const term = htmlElement("dt", {}, [notes]);
  const editable = {
    contenteditable: "plaintext-only",
    role: "textbox",
    spellcheck: false,
    "aria-label": title(name),
    "aria-describedby": notes.id,
  };
  const value = htmlElement("span", editable, [fields.shownValue(name)]);
  const attributes = { style: fieldStyle(fieldNumber), "data-outline": `field-${fieldNumber}` };
  const entry = htmlElement("div", attributes, [term, htmlElement("dd", {}, [value])]);

  function showNotes() {
    notes.textContent = [title(name), ...notesOn(fields, name)].join(" · ");
    entry.classList.toggle("doubtful", fields.isDoubtful(name));
  }

  function takeCorrection() {
    fields.correct(name, value.textContent);
    showNotes();
    onCorrection();
  }

  value.addEventListener("input", takeCorrection);
  onEnter(value, () => {
    fields.confirmed.add(name);
    takeCorrection();
  });
  if (fields.found[name]?.ambiguous) {
    const swap = htmlElement("button", { type: "button" }, ["Swap day and month"]);
    swap.addEventListener("click", () => {
      value.textContent = fields.value(name).replace(ISO_DATE, "$1-$3-$2");
      takeCorrection();
    });
    term.append(" ", swap);
  }
  showNotes();
  return entry;
}
