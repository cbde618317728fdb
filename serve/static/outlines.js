// Outlines a receipt's fields and rows on one page. Their names go in the margins, off the text.

import { fieldStyle, rowStyle, svgElement } from "./elements.js";
import { TABLES } from "./receipt.js";
import { title } from "./values.js";

const OUTLINE_MARGIN = 0.1; // Of a box's height, at each end. Above and below are other lines.
const MAX_FONT_SHARE = 0.05; // Of the page's width.
const MIN_FONT_SHARE = 0.012;
const CHARACTER_WIDTH = 0.62; // Of the size of a monospaced font.
const MAX_LABEL_CHARACTERS = 12;

export function drawRectangle([left, top, right, bottom], attributes = {}, children = []) {
  const bounds = { x: left, y: top, width: right - left, height: bottom - top };
  return svgElement("rect", { ...bounds, ...attributes }, children);
}

/** Return an SVG group for each outline, and the view widened by the margins that they need. */
export function drawOutlines(answer, page, [x, y, width, height]) {
  const rows = Object.keys(TABLES).flatMap((table) => rowOutlines(answer, table, page));
  const fields = fieldOutlines(answer, page);
  const boxes = [...rows, ...fields].flatMap((outline) => outline.boxes);
  const heights = boxes.map((box) => box[3] - box[1]).sort((a, b) => a - b);
  const lineHeight = heights[Math.floor(heights.length / 2)] ?? 0;
  const fontSize = Math.max(Math.min(lineHeight, MAX_FONT_SHARE * width), MIN_FONT_SHARE * width);
  const marginFor = (outlines) => {
    const longest = Math.max(-1, ...outlines.map(({ label }) => label.length));
    return (longest + 1) * CHARACTER_WIDTH * fontSize;
  };
  const [left, right] = [marginFor(rows), marginFor(fields)];
  const gap = 0.3 * fontSize;
  const placed = [
    ...withLabelPositions(rows, x - left + gap, fontSize),
    ...withLabelPositions(fields, x + width + gap, fontSize),
  ];
  const bottom = Math.max(y + height, ...placed.map(({ labelY }) => labelY + fontSize));
  return {
    groups: placed.map((outline) => drawOutline(outline, fontSize)),
    view: [x - left, y, left + width + right, bottom - y],
  };
}

function boxesOn(page, fields) {
  return fields.flatMap((field) => field?.boxes.filter((_, at) => field.pages[at] === page) ?? []);
}

function fieldOutlines(answer, page) {
  const outlines = Object.entries(answer.fields).map(([name, field], fieldNumber) => ({
    key: `field-${fieldNumber}`,
    kind: "field",
    name: title(name),
    label: title(name).slice(0, MAX_LABEL_CHARACTERS),
    style: fieldStyle(fieldNumber),
    boxes: boxesOn(page, [field]),
  }));
  return outlines.filter(({ boxes }) => boxes.length > 0);
}

function rowOutlines(answer, table, page) {
  const outlines = answer[table].map((cells, index) => ({
    key: `${table}-${index}`,
    kind: "cell",
    name: `${TABLES[table].noun} ${index + 1}`,
    label: `${TABLES[table].mark}${index + 1}`,
    style: rowStyle(table, index),
    boxes: boxesOn(page, Object.values(cells)),
  }));
  return outlines.filter(({ boxes }) => boxes.length > 0);
}

/** Put each label level with its first box, or else just below the label before it. */
function withLabelPositions(outlines, labelX, fontSize) {
  const middle = ({ boxes: [box] }) => (box[1] + box[3]) / 2;
  let labelY = -Infinity;
  return [...outlines]
    .sort((a, b) => middle(a) - middle(b))
    .map((outline) => {
      labelY = Math.max(middle(outline), labelY + fontSize);
      return { ...outline, labelX, labelY };
    });
}

function withMargin([left, top, right, bottom]) {
  const margin = OUTLINE_MARGIN * Math.min(bottom - top, right - left);
  return [left - margin, top, right + margin, bottom];
}

function drawOutline({ key, kind, name, label, style, boxes, labelX, labelY }, fontSize) {
  // Textract's pages are 1 wide, and browsers set text badly at such a size, so it is scaled.
  const transform = `translate(${labelX} ${labelY}) scale(${fontSize / 16})`;
  return svgElement("g", { style, "data-outline": key }, [
    svgElement("title", {}, [name]),
    ...boxes.map((box) => drawRectangle(withMargin(box), { class: kind })),
    svgElement("text", { class: "label", "font-size": 16, transform }, [label]),
  ]);
}
