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
  /** The kind of each field, such as "date" or "amount", as the server's model declares it. */
  static fieldKinds = {};

  /** "waiting", "reading", "read", "failed" or "cancelled". */
  state = "waiting";
  answer = null;
  error = null;
  /** The currency that the user typed beside an amount. It holds for all of the amounts. */
  typedCurrency = null;
  fields = new Values({}, this);
  tables = { items: [], taxes: [] };

  constructor(file, pastedText) {
    this.file = file;
    this.pastedText = pastedText;
  }

  takeAnswer(answer) {
    this.answer = answer;
    this.state = "read";
    this.fields = new Values(answer.fields, this, Receipt.fieldKinds);
    for (const table of Object.keys(TABLES)) {
      this.tables[table] = answer[table].map((cells) => new Row(cells, this));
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
    return this.fields.names.every((name) => !this.fields.text(name)) && !this.rows("items").length;
  }

  /** Return a table's rows, without those that are removed or empty. */
  rows(table) {
    return this.tables[table].filter((row) => !row.isRemoved && !row.isEmpty);
  }

  addRow(table) {
    const cells = Object.fromEntries(TABLES[table].columns.map((name) => [name, null]));
    this.tables[table].push(new Row(cells, this));
  }

  hasDoubtsIn(table) {
    return this.rows(table).some((row) => row.hasDoubts || row.faults.length > 0);
  }

  get currency() {
    const found = [this.fields, ...this.tables.items].flatMap(({ found }) => Object.values(found));
    return this.typedCurrency ?? found.find((field) => field?.currency)?.currency;
  }

  /** Return the faults of a table's cells, each with the number that its row has on the page. */
  faultsIn(table) {
    return this.tables[table].flatMap((row, index) => {
      return row.faults.map((fault) => `${TABLES[table].noun} ${index + 1} ${fault}`);
    });
  }

  get faults() {
    return [...this.fields.faults, ...Object.keys(TABLES).flatMap((table) => this.faultsIn(table))];
  }
}
