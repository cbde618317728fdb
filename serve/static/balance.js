// Says whether a receipt adds up: the server's verdict, until the user changes an amount.

const SUMS = ["discount", "tax", "tip", "total"];
const MAX_ROUNDING = 0.0201; // Two cents, and room for the error of floating point.

/** Return `balanced`, which is true, false or null, and a sentence that says the same. */
export function balanceOf(receipt) {
  const amounts = receipt.rows("items").map((row) => row.value("amount"));
  const sums = SUMS.map((name) => receipt.fields.value(name));
  const texts = [...amounts, ...sums.filter(Boolean)];
  const fault = firstFault(receipt);
  if (fault) return { balanced: null, sentence: `The sums cannot be checked: ${fault}.` };
  const printedTotal = receipt.fields.value("total");
  if (!amounts.length || !printedTotal) {
    return { balanced: null, sentence: "With no item or no total, the sums cannot be checked." };
  }

  const [discount, tax, tip, total] = sums.map(Number);
  const withoutTax = amounts.reduce((sum, text) => sum + Number(text), 0) - Math.abs(discount) + tip;
  const withTax = withoutTax + tax; // Prices may include the tax or not, so both are tried.
  const owed = Math.abs(withTax - total) < Math.abs(withoutTax - total) ? withTax : withoutTax;
  const verdict = hasChangedAmounts(receipt) ? null : receipt.answer.balanced;
  const balanced = verdict ?? Math.abs(owed - total) <= MAX_ROUNDING;
  if (balanced) return { balanced, sentence: "It adds up: the items and sums come to the total." };

  const decimals = Math.min(Math.max(...texts.map((text) => text.split(".")[1]?.length ?? 0)), 4);
  const figures = `come to ${owed.toFixed(decimals)}, but the total is ${printedTotal}`;
  return { balanced, sentence: `It does not add up: the items and sums ${figures}.` };
}

/** Return the fault of the first amount that the sums need and that has one. */
function firstFault({ fields, tables }) {
  const ofItems = tables.items.map((row, index) => {
    return row.fault("amount") && `item ${index + 1} ${row.fault("amount")}`;
  });
  return [...ofItems, ...SUMS.map((name) => fields.fault(name))].find(Boolean);
}

function hasChangedAmounts({ fields, tables }) {
  const isChanged = (values, name) => values.value(name) !== (values.found[name]?.value ?? "");
  const hasChangedItem = tables.items.some((row) => row.isRemoved || isChanged(row, "amount"));
  return hasChangedItem || SUMS.some((name) => isChanged(fields, name));
}
