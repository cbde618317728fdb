// Shows the receipt that is open, and ties each of its values to its outline on the picture.

import { balanceOf } from "./balance.js";
import { drawPages } from "./drawing.js";
import { byId, htmlElement } from "./elements.js";
import { fieldEntry } from "./fields.js";
import { TABLES } from "./receipt.js";
import { rowEditor } from "./rows.js";
import { curlCommand } from "./server.js";

/** Show a receipt that has an answer. `onCorrection` is called after each change to it. */
export function showAnswer(receipt, onCorrection) {
  function takeCorrection() {
    for (const { show } of entries) show(); // A currency that is typed changes all of the amounts.
    showSums(receipt);
    onCorrection();
  }

  const { fields, answer } = receipt;
  const entries = fields.names.map((name, at) => fieldEntry(fields, name, at, takeCorrection));
  const warnings = answer.warnings.map((text) => htmlElement("li", {}, [text]));
  byId("fields-title").textContent = receipt.file.name;
  byId("fields").replaceChildren(...entries.map(({ entry }) => entry));
  byId("warnings").replaceChildren(...warnings);
  byId("tables").hidden = !receipt.hasTables;
  for (const table of Object.keys(TABLES)) {
    byId(table).replaceChildren(...rowEditor(receipt, table, takeCorrection));
  }

  const { boxes, pictures, ...result } = answer;
  byId("json").textContent = JSON.stringify(result, null, 1);
  byId("curl").textContent = curlCommand(receipt, byId("key").value !== "");

  const pages = drawPages(answer);
  byId("pages").replaceChildren(...pages);
  byId("picture").hidden = pages.length === 0;
  showSums(receipt);
}

/** Say whether the receipt adds up, and take the outlines of removed rows off the picture. */
function showSums(receipt) {
  const { balanced, sentence } = balanceOf(receipt);
  // A screen reader speaks it whenever it is set.
  if (byId("balance").textContent !== sentence) byId("balance").textContent = sentence;
  byId("balance").classList.toggle("doubtful", balanced === false);
  for (const outline of outlines()) {
    const [table, index] = outline.dataset.outline.split("-");
    outline.classList.toggle("removed", Boolean(receipt.tables[table]?.[index].isRemoved));
  }
}

function outlines() {
  return [...byId("pages").querySelectorAll("[data-outline]")];
}

function keyOf(element) {
  return element.closest("[data-outline]")?.dataset.outline;
}

function highlight(key) {
  for (const outline of outlines()) outline.classList.toggle("active", keyOf(outline) === key);
  scrollToHighlight();
}

/** Scroll the picture to the highlighted outline. `scrollIntoView` would move the page too. */
function scrollToHighlight() {
  const pages = byId("pages");
  const box = pages.querySelector(".active rect")?.getBoundingClientRect();
  if (!box) return;
  const frame = pages.getBoundingClientRect();
  if (box.top < frame.top || box.bottom > frame.bottom) {
    pages.scrollTop += box.top - frame.top - frame.height / 2;
  }
  if (box.left < frame.left || box.right > frame.right) {
    pages.scrollLeft += box.left - frame.left - Math.max(frame.width - box.width, 0) / 2;
  }
}

byId("values").addEventListener("focusin", ({ target }) => highlight(keyOf(target)));
byId("pages").addEventListener("click", ({ target }) => {
  const entry = byId("values").querySelector(`[data-outline="${keyOf(target)}"]`);
  entry?.querySelector("input, [role=textbox]").focus();
});
byId("zoom").addEventListener("input", () => {
  byId("pages").style.setProperty("--zoom", byId("zoom").value);
  scrollToHighlight();
});
