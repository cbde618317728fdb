// The files to download, with the user's corrections: two tables, and the answers for training.

import { balanceOf } from "./balance.js";
import { htmlElement } from "./elements.js";
import { TABLES } from "./receipt.js";
import { fieldNamesOf, stateOf } from "./table.js";
import { NUMBER } from "./typed_numbers.js";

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

function taxAsText(row) {
  return row.value("rate") ? `${row.value("rate")}%: ${row.value("amount")}` : row.value("amount");
}

/** Return the table with a row for each file. What cannot be read is only in the notes. */
export function tableAsCsv(receipts) {
  const hasTables = receipts.some((receipt) => receipt.hasTables);
  const names = fieldNamesOf(receipts);
  const early = names.filter((name) => !hasTables || FIRST_FIELDS.includes(name));
  const late = names.filter((name) => !early.includes(name));
  const summaryNames = hasTables ? ["balanced", "item_count", "taxes"] : [];

  function row(receipt) {
    const values = (some) => some.map((name) => receipt.fields.value(name));
    const warnings = receipt.error ? [receipt.error.message] : (receipt.answer?.warnings ?? []);
    const summary = {
      balanced: balanceOf(receipt).balanced,
      item_count: receipt.answer && receipt.rows("items").length,
      taxes: receipt.rows("taxes").map(taxAsText).join("; "),
    };
    return [
      receipt.file.name,
      stateOf(receipt),
      ...values(early),
      receipt.currency,
      [...warnings, ...receipt.faults].join("; "),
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
    return receipt.rows("items").map((row, index) => {
      const cells = columns.map((name) => row.value(name));
      return [receipt.file.name, index + 1, ...cells, receipt.currency, row.faults.join("; ")];
    });
  });
  return asCsv([["file", "item", ...columns, "currency", "notes"], ...rows]);
}

function valuesOf(values) {
  const readable = values.names.filter((name) => !values.fault(name));
  return Object.fromEntries(readable.map((name) => [name, values.value(name)]));
}

/** Return the lines of the discount, or null if the field itself is all that is known of them. */
function discountsOf(fields) {
  if (!fields.names.includes("discount") || fields.fault("discount")) return null;
  const [value, found] = [fields.value("discount"), fields.found.discount];
  if (!value) return [];
  const parts = value === found?.value ? found.text.split(" + ") : [];
  return parts.length > 1 ? parts.map((text) => ({ amount: text.replace(SIGNS, "").trim() })) : null;
}

/**
 * Return the answers in the form that `gnnserve train fields` reads, and notes on what is left out.
 *
 * A field that cannot be read is listed as unlabelled, and a table with a bad row is left out whole.
 * An empty field or a missing row would teach that it is not on the receipt.
 */
export function answersAsJsonLines(receipts) {
  const answered = receipts.filter((receipt) => receipt.answer);
  const files = answered.filter((receipt) => receipt.pastedText === undefined);
  const latestByName = new Map(files.map((receipt) => [receipt.file.name, receipt]));
  const leftOut = [];
  if (files.length < answered.length) leftOut.push("pasted text, which has no file");
  if (latestByName.size < files.length) leftOut.push("all but the last of files that share a name");

  const lines = [...latestByName].map(([file, receipt]) => {
    const { fields } = receipt;
    const answers = { ...valuesOf(fields), file };
    const unlabelled = fields.names.filter((name) => fields.fault(name));
    if (unlabelled.length) answers.unlabelled = unlabelled;
    leftOut.push(...fields.faults.map((fault) => `a field of ${file}, as the ${fault}`));
    for (const table of receipt.hasTables ? Object.keys(TABLES) : []) {
      const [fault] = receipt.faultsIn(table);
      if (fault) leftOut.push(`the ${table} of ${file}, as ${fault}`);
      else answers[table] = receipt.rows(table).map(valuesOf);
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
