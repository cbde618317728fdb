// Lists the fields of the receipt that is open, and lets the user correct them.

import { fieldStyle, htmlElement } from "./elements.js";

const ISO_DATE = /^(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|1[0-2])$/; // One whose day could be a month.

function notesOn(receipt, name) {
  const field = receipt.answer.fields[name];
  if (receipt.corrections.has(name)) return ["corrected"];
  if (!field) return ["not found"];
  const notes = [`${(100 * field.confidence).toFixed(1)}% confident`];
  if (receipt.isDoubtful(name)) notes.unshift("please check");
  if (field.value && field.value !== field.text) notes.push(`printed as ${field.text}`);
  if (field.value === null) notes.push("shown as printed: it cannot be read");
  if (field.ambiguous) notes.push("the order of day and month is a guess");
  if (field.currency_inferred) notes.push("the currency is a guess from the country");
  return notes;
}

/** Return a field's entry in the list. `onCorrection` is called after each change to it. */
export function fieldEntry(receipt, name, fieldNumber, onCorrection) {
  const title = htmlElement("span", {});
  const term = htmlElement("dt", {}, [title]);
  const editable = { contenteditable: "plaintext-only", role: "textbox", "aria-label": name };
  const value = htmlElement("span", editable, [receipt.shownValue(name)]);
  const entry = htmlElement("div", { style: fieldStyle(fieldNumber) }, [
    term,
    htmlElement("dd", {}, [value]),
  ]);

  function showNotes() {
    title.textContent = [name, ...notesOn(receipt, name)].join(" · ");
    entry.classList.toggle("doubtful", receipt.isDoubtful(name));
  }

  function takeCorrection() {
    receipt.correct(name, value.textContent);
    showNotes();
    onCorrection();
  }

  value.addEventListener("input", takeCorrection);
  if (receipt.answer.fields[name]?.ambiguous) {
    const swap = htmlElement("button", { type: "button" }, ["Swap day and month"]);
    swap.addEventListener("click", () => {
      value.textContent = receipt.value(name).replace(ISO_DATE, "$1-$3-$2");
      takeCorrection();
    });
    term.append(" ", swap);
  }
  showNotes();
  return entry;
}
