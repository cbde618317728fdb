// The table with a row for each file, on the page and as files to download.

import { htmlElement } from "./elements.js";

const FORMULA = /^\s*[=+\-@\t\r]/;
const NUMBER = /^[-+]?\d+(\.\d+)?$/;

function fieldNamesOf(receipts) {
  return receipts.find((receipt) => receipt.answer)?.fieldNames ?? [];
}

function stateOf(receipt) {
  if (receipt.state !== "read") return receipt.state;
  if (receipt.hasNoFields) return "no receipt";
  const hasDoubts = receipt.fieldNames.some((name) => receipt.isDoubtful(name));
  return hasDoubts || receipt.answer.warnings.length ? "please check" : "read";
}

/** Return the table's head and body. A click on a file's name calls `onOpen` with its receipt. */
export function tableParts(receipts, openReceipt, onOpen) {
  const names = fieldNamesOf(receipts);

  function row(receipt) {
    const attributes = { type: "button", "aria-current": receipt === openReceipt };
    const opener = htmlElement("button", attributes, [receipt.file.name]);
    opener.addEventListener("click", () => onOpen(receipt));
    const cells = names.map((name) => {
      const look = receipt.isDoubtful(name) ? { class: "doubtful" } : {};
      return htmlElement("td", look, [receipt.shownValue(name)]);
    });
    const state = htmlElement("td", {}, [stateOf(receipt)]);
    return htmlElement("tr", {}, [htmlElement("th", { scope: "row" }, [opener]), state, ...cells]);
  }

  const titles = ["file", "state", ...names].map((name) => htmlElement("th", {}, [name]));
  return [
    htmlElement("thead", {}, [htmlElement("tr", {}, titles)]),
    htmlElement("tbody", {}, receipts.map(row)),
  ];
}

/** Quote a cell, and put an apostrophe before one that a spreadsheet would run as a formula. */
function csvCell(text) {
  const safe = FORMULA.test(text) && !NUMBER.test(text) ? `'${text}` : text;
  return `"${safe.replaceAll('"', '""')}"`;
}

/** Return the table with its corrections as CSV, with the BOM that spreadsheets need. */
export function tableAsCsv(receipts) {
  const names = fieldNamesOf(receipts);
  const rows = receipts.map((receipt) => {
    const fields = Object.values(receipt.answer?.fields ?? {});
    const currency = fields.find((field) => field?.currency)?.currency ?? "";
    const notes = receipt.error ? [receipt.error.message] : (receipt.answer?.warnings ?? []);
    const values = names.map((name) => receipt.value(name));
    return [receipt.file.name, stateOf(receipt), ...values, currency, notes.join("; ")];
  });
  const header = ["file", "state", ...names, "currency", "notes"];
  return `\ufeff${[header, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`).join("")}`;
}

/** Return the answers in the form that `gnnserve train fields` reads: a line for each file. */
export function answersAsJsonLines(receipts) {
  const files = receipts.filter((receipt) => receipt.answer && receipt.pastedText === undefined);
  const latestByName = new Map(files.map((receipt) => [receipt.file.name, receipt]));
  const lines = [...latestByName].map(([file, receipt]) => {
    const values = receipt.fieldNames.map((name) => [name, receipt.value(name)]);
    return `${JSON.stringify({ ...Object.fromEntries(values), file })}\n`;
  });
  return lines.join("");
}

export function download(name, text) {
  const url = URL.createObjectURL(new Blob([text]));
  htmlElement("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000); // By then the browser has read it.
}
