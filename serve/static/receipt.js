// One file that the user gave: how far it has come, its answer, and the user's corrections.

import { Row, Values } from "./values.js";

/** Each table's columns, what a row is called, and what marks its number on the picture. */
export const TABLES = {
  items: { columns: ["description", "quantity", "unit_price", "amount"], noun: "item", mark: "" },
  taxes: { columns: ["rate", "amount"], noun: "tax line", mark: "T" },
};

export class Receipt {
  /** Whether the server's model reads items and taxes. If not, its empty lists say nothing. */
  static modelReadsTables = false;

  /** "waiting", "reading", "read", "failed" or "cancelled". */
  state = "waiting";
  answer = null;
  error = null;
  fields = new Values({});
  tables = { items: [], taxes: [] };

  constructor(file, pastedText) {
    this.file = file;
    this.pastedText = pastedText;
  }

  takeAnswer(answer) {
    this.answer = answer;
    this.state = "read";
    this.fields = new Values(answer.fields);
    for (const table of Object.keys(TABLES)) {
      this.tables[table] = answer[table].map((cells) => new Row(cells));
    }
  }

  get isPending() {
    return this.state === "waiting" || this.state === "reading";
  }

  get hasTables() {
    const hasRows = Object.values(this.tables).some((rows) => rows.length > 0);
    return this.answer !== null && (Receipt.modelReadsTables || hasRows);
  }

  get hasNoValues() {
    return this.fields.names.every((name) => !this.fields.value(name)) && !this.rows("items").length;
  }

  /** Return a table's rows, without those that are removed or empty. */
  rows(table) {
    return this.tables[table].filter((row) => !row.isRemoved && !row.isEmpty);
  }

  addRow(table) {
    const row = new Row(Object.fromEntries(TABLES[table].columns.map((name) => [name, null])));
    this.tables[table].push(row);
  }

  hasDoubtsIn(table) {
    return this.rows(table).some((row) => row.hasDoubts || row.hasFaults);
  }
}
