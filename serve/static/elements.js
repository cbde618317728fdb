// Makes elements. Whatever comes from a receipt or the server goes in as text, never as markup.

const FIELD_COLOURS = [
  ...["#d1495b", "#e08e0b", "#1d7fc4", "#2a9d5c", "#8a5cc2"],
  ...["#b5359c", "#7a7a00", "#c2500f", "#3f51b5", "#8d5a3b"],
];
const ROW_COLOURS = { items: ["#00838f", "#5c6b7a"], taxes: ["#7b1f5e"] };
// Each field also has a line of its own, as a border and as SVG's dashes, so colour is not needed.
const FIELD_LINES = [
  ["solid", "none"],
  ["dashed", "8 4"],
  ["dotted", "2 3"],
  ["double", "12 2 2 2"],
];
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** Return the style that gives a field the same look in the list and on the receipt. */
export function fieldStyle(fieldNumber) {
  const colour = FIELD_COLOURS[fieldNumber % FIELD_COLOURS.length];
  const [border, dashes] = FIELD_LINES[fieldNumber % FIELD_LINES.length];
  return `--colour: ${colour}; --border: ${border}; --dashes: ${dashes}`;
}

/** Return the same for a row. Neighbouring items take turns in their colours. */
export function rowStyle(table, index) {
  const colours = ROW_COLOURS[table];
  return `--colour: ${colours[index % colours.length]}`;
}

export function byId(id) {
  return document.getElementById(id);
}

export function onEnter(element, handler) {
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    handler();
  });
}

export function htmlElement(tag, attributes, children = []) {
  return fill(document.createElement(tag), attributes, children);
}

export function svgElement(tag, attributes, children = []) {
  return fill(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) element.append(child);
  return element;
}
