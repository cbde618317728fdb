// The table on the page, with a row for each file.

import { balanceOf } from "./balance.js";
import { htmlElement } from "./elements.js";
import { title } from "./values.js";

const LEADING_FIELDS = ["total", "date", "company"]; // A phone shows only the first columns.
const VERDICTS = new Map([
  [true, "yes"],
  [false, "no"],
  [null, ""],
]);

export function fieldNamesOf(receipts) {
  return receipts.find((receipt) => receipt.answer)?.fields.names ?? [];
}

export function stateOf(receipt) {
  if (receipt.state !== "read") return receipt.state;
  if (receipt.hasNoValues) return "no receipt";
  const hasDoubts =
    receipt.fields.hasDoubts ||
    receipt.faults.length > 0 ||
    receipt.answer.warnings.length > 0 ||
    receipt.hasDoubtsIn("items") ||
    receipt.hasDoubtsIn("taxes") ||
    balanceOf(receipt).balanced === false;
  return hasDoubts ? "please check" : "read";
}

/** Return the columns after `state`. A field that no receipt has gets none. */
function columnsOf(receipts) {
  const fieldColumn = (name) => ({
    name,
    text: (receipt) => receipt.fields.shownValue(name),
    isDoubtful: (receipt) => receipt.fields.isDoubtful(name) || receipt.fields.fault(name) !== "",
  });
  const items = {
    name: "items",
    text: (receipt) => (receipt.answer ? String(receipt.rows("items").length) : ""),
    isDoubtful: (receipt) => receipt.hasDoubtsIn("items"),
  };
  const balance = {
    name: "adds up",
    text: (receipt) => VERDICTS.get(balanceOf(receipt).balanced),
    isDoubtful: (receipt) => balanceOf(receipt).balanced === false,
  };
  const isUsed = (name) => receipts.some((receipt) => receipt.fields.text(name));
  const names = fieldNamesOf(receipts).filter(isUsed);
  return [
    ...LEADING_FIELDS.filter((name) => names.includes(name)).map(fieldColumn),
    ...(receipts.some((receipt) => receipt.hasTables) ? [items, balance] : []),
    ...names.filter((name) => !LEADING_FIELDS.includes(name)).map(fieldColumn),
  ];
}

/** Return the table's head and body. A click on a file's name calls `onOpen` with its receipt. */
export function tableParts(receipts, openReceipt, onOpen) {
  const columns = columnsOf(receipts);

  function row(receipt) {
    const name = receipt.file.name;
    const attributes = { type: "button", title: name, "aria-current": receipt === openReceipt };
    const opener = htmlElement("button", attributes, [name]);
    opener.addEventListener("click", () => onOpen(receipt));
    const cells = columns.map((column) => {
      const look = column.isDoubtful(receipt) ? { class: "doubtful" } : {};
      return htmlElement("td", look, [column.text(receipt)]);
    });
    const state = htmlElement("td", {}, [stateOf(receipt)]);
    return htmlElement("tr", {}, [htmlElement("th", { scope: "row" }, [opener]), state, ...cells]);
  }

  const names = ["file", "state", ...columns.map(({ name }) => title(name))];
  const titles = names.map((name) => htmlElement("th", { scope: "col" }, [name]));
  return [
    htmlElement("thead", {}, [htmlElement("tr", {}, titles)]),
    htmlElement("tbody", {}, receipts.map(row)),
  ];
}
