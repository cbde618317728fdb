// Lists the items or the taxes of the receipt that is open, to be corrected, added and removed.

import { asSentence, showChoices } from "./editing.js";
import { htmlElement, onEnter, rowStyle } from "./elements.js";
import { notesOn } from "./fields.js";
import { TABLES } from "./receipt.js";
import { title } from "./values.js";

/** Return the parts of one table's section. `onCorrection` is called after each change to it. */
export function rowEditor(receipt, table, onCorrection) {
  const { columns, noun } = TABLES[table];
  const entryAt = (index) => rowEntry(receipt.tables[table][index], table, index, onCorrection);
  const titles = columns.map((name) => htmlElement("small", { class: name }, [title(name)]));
  const head = htmlElement("div", { class: "row head", "aria-hidden": true }, titles);
  const list = htmlElement("ol", {}, receipt.tables[table].map((_, index) => entryAt(index)));
  const add = htmlElement("button", { type: "button" }, [`Add ${noun}`]);
  add.addEventListener("click", () => {
    receipt.addRow(table);
    list.append(entryAt(list.children.length));
    list.lastChild.querySelector("input").focus();
  });
  return [head, list, add];
}

function rowEntry(row, table, index, onCorrection) {
  const { columns, noun, mark } = TABLES[table];
  const rowName = `${noun} ${index + 1}`;
  const remark = htmlElement("small", { class: "remark", id: `remark-${table}-${index}` });
  const choices = htmlElement("div", { class: "choices" });
  const remove = htmlElement("button", { type: "button" });
  const inputs = new Map(columns.map((name) => [name, cellInput(name)]));

  function cellInput(name) {
    const input = htmlElement("input", {
      class: name,
      value: row.text(name),
      autocomplete: "off",
      spellcheck: false,
      "aria-label": `${rowName} ${title(name)}`,
      "aria-describedby": remark.id,
    });
    input.addEventListener("input", () => change(() => row.correct(name, input.value)));
    input.addEventListener("blur", () => showPlainValue(name));
    onEnter(input, () => {
      showPlainValue(name);
      change(() => row.confirmed.add(name));
    });
    return input;
  }

  function showPlainValue(name) {
    inputs.get(name).value = row.text(name);
  }

  function takeChoice(name) {
    inputs.get(name).focus();
    change(() => showPlainValue(name));
  }

  function show() {
    const isDoubtful = (name) => !row.isRemoved && row.isDoubtful(name);
    for (const [name, input] of inputs) {
      input.disabled = row.isRemoved;
      input.title = notesOn(row, name).join(" · ");
      input.classList.toggle("doubtful", isDoubtful(name));
      input.setAttribute("aria-invalid", Boolean(row.fault(name)));
    }
    const faults = row.faults.map(asSentence).join(" ");
    const doubts = columns.filter(isDoubtful).map(title).join(", ");
    remark.textContent = faults || (doubts && `Please check: ${doubts}.`);
    remark.classList.toggle("fault", Boolean(faults));
    showChoices(choices, row, row.isRemoved ? [] : columns, takeChoice);
    remove.textContent = row.isRemoved ? "↺" : "×";
    remove.title = `${row.isRemoved ? "Restore" : "Remove"} ${rowName}`;
    remove.setAttribute("aria-label", remove.title);
  }

  function change(action) {
    action();
    show();
    onCorrection();
  }

  remove.addEventListener("click", () => change(() => (row.isRemoved = !row.isRemoved)));
  show();
  const number = htmlElement("small", { class: "number" }, [`${mark}${index + 1}`]);
  const style = rowStyle(table, index);
  const attributes = { class: "row", style, "data-outline": `${table}-${index}` };
  return htmlElement("li", attributes, [number, ...inputs.values(), remove, remark, choices]);
}
