// The files to download, with the user's corrections: two tables, and the answers for training.

import { balanceOf } from "./balance.js";
import { htmlElement } from "./elements.js";
import { TABLES } from "./receipt.js";
import { fieldNamesOf, stateOf } from "./table.js";
import { NUMBER } from "./values.js";

const FORMULA = /^\s*[=+\-@\t\r]/;
const SIGNS = /[-−–()]|CR$/g;
const FIRST_FIELDS = ["company", "date", "address", "total"]; // Their columns keep their positions.

/** Quote a cell, and put an apostrophe before one that a spreadsheet would run as a formula. */
function csvCell(value) {
  const text = String(value ?? "");
  const safe = FORMULA.test(text) && !NUMBER.test(text) ? `'${text}` : text;
  return `"${safe.replaceAll('"', '""')}"`;
}

/** Return the rows as CSV, with the BOM that spreadsheets need. */
function asCsv(rows) {
  return `\ufeff${rows.map((row) => `${row.map(csvCell).join(",")}\r\n`).join("")}`;
}

function currencyOf(receipt) {
  const values = [receipt.fields, ...receipt.tables.items];
  const fields = values.flatMap(({ found }) => Object.values(found));
  return fields.find((field) => field?.currency)?.currency;
}

function taxAsText(row) {
  return row.value("rate") ? `${row.value("rate")}%: ${row.value("amount")}` : row.value("amount");
}

/** Return the table with a row for each file. */
export function tableAsCsv(receipts) {
  const hasTables = receipts.some((receipt) => receipt.hasTables);
  const names = fieldNamesOf(receipts);
  const early = names.filter((name) => !hasTables || FIRST_FIELDS.includes(name));
  const late = names.filter((name) => !early.includes(name));
  const summaryNames = hasTables ? ["balanced", "item_count", "taxes"] : [];

  function row(receipt) {
    const values = (some) => some.map((name) => receipt.fields.value(name));
    const notes = receipt.error ? [receipt.error.message] : (receipt.answer?.warnings ?? []);
    const summary = {
      balanced: balanceOf(receipt).balanced,
      item_count: receipt.answer && receipt.rows("items").length,
      taxes: receipt.rows("taxes").map(taxAsText).join("; "),
    };
    return [
      receipt.file.name,
      stateOf(receipt),
      ...values(early),
      currencyOf(receipt),
      notes.join("; "),
      ...values(late),
      ...summaryNames.map((name) => summary[name]),
    ];
  }

  const header = ["file", "state", ...early, "currency", "notes", ...late, ...summaryNames];
  return asCsv([header, ...receipts.map(row)]);
}

/** Return the table with a row for each item. */
export function itemsAsCsv(receipts) {
  const { columns } = TABLES.items;
  const rows = receipts.flatMap((receipt) => {
    const currency = currencyOf(receipt);
    return receipt.rows("items").map((row, index) => {
      return [receipt.file.name, index + 1, ...columns.map((name) => row.value(name)), currency];
    });
  });
  return asCsv([["file", "item", ...columns, "currency"], ...rows]);
}

function valuesOf(values) {
  return Object.fromEntries(values.names.map((name) => [name, values.value(name)]));
}

/** Return the lines of the discount, or null if the field itself is all that is known of them. */
function discountsOf(fields) {
  if (!fields.names.includes("discount")) return null;
  const [value, found] = [fields.value("discount"), fields.found.discount];
  if (!value) return [];
  const parts = value === found?.value ? found.text.split(" + ") : [];
  return parts.length > 1 ? parts.map((text) => ({ amount: text.replace(SIGNS, "").trim() })) : null;
}

/**
 * Return the answers in the form that `gnnserve train fields` reads, and notes on what is left out.
 *
 * A table with a bad row is left out whole. Without that row alone, it would teach that the row is
 * not on the receipt.
 */
export function answersAsJsonLines(receipts) {
  const answered = receipts.filter((receipt) => receipt.answer);
  const files = answered.filter((receipt) => receipt.pastedText === undefined);
  const latestByName = new Map(files.map((receipt) => [receipt.file.name, receipt]));
  const leftOut = [];
  if (files.length < answered.length) leftOut.push("pasted text, which has no file");
  if (latestByName.size < files.length) leftOut.push("all but the last of files that share a name");

  const lines = [...latestByName].map(([file, receipt]) => {
    const answers = { ...valuesOf(receipt.fields), file };
    for (const table of receipt.hasTables ? Object.keys(TABLES) : []) {
      const rows = receipt.rows(table);
      if (!rows.some((row) => row.hasFaults)) answers[table] = rows.map(valuesOf);
      else leftOut.push(`the ${table} of ${file}, as one lacks a number`);
    }
    const discounts = receipt.hasTables && discountsOf(receipt.fields);
    if (discounts) answers.discounts = discounts;
    return `${JSON.stringify(answers)}\n`;
  });
  return { text: lines.join(""), leftOut };
}

export function download(name, text) {
  const url = URL.createObjectURL(new Blob([text]));
  htmlElement("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000); // By then the browser has read it.
}
