// Makes elements. Whatever comes from a receipt or the server goes in as text, never as markup.

const FIELD_COLOURS = ["#d1495b", "#e08e0b", "#1d7fc4", "#2a9d5c", "#8a5cc2"];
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
