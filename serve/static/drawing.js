// Draws the pages of a receipt as SVG, with its fields outlined.

import { fieldStyle, svgElement } from "./elements.js";

const OUTLINE_MARGIN = 0.1; // Of a box's height, at each end. Above and below are other lines.

export function drawPages(answer) {
  const numbers = new Set([...answer.boxes, ...answer.pictures].map(({ page }) => page));
  return [...numbers].sort((a, b) => a - b).map((page) => drawPage(page, answer));
}

/** Draw the page's picture, or its text boxes if it has no picture. */
function drawPage(page, { boxes, fields, pictures }) {
  const picture = pictures.find((candidate) => candidate.page === page);
  const pageBoxes = boxes.filter((box) => box.page === page);
  const view = picture ? [0, 0, ...picture.size] : viewAround(pageBoxes);
  const content = picture ? [drawPicture(picture)] : pageBoxes.flatMap(drawTextBox);
  const attributes = { viewBox: view.join(" "), role: "img", "aria-label": `Page ${page}` };
  return svgElement("svg", attributes, [...content, ...outlineFields(fields, page)]);
}

function drawRectangle([left, top, right, bottom], attributes = {}, children = []) {
  const bounds = { x: left, y: top, width: right - left, height: bottom - top };
  return svgElement("rect", { ...bounds, ...attributes }, children);
}

function drawPicture({ url, size: [width, height] }) {
  return svgElement("image", { href: url, width, height, preserveAspectRatio: "none" });
}

/** Draw a box, and its text stretched to fill it. */
function drawTextBox({ text, box }) {
  const [left, top, right, bottom] = box;
  const height = bottom - top;
  const attributes = {
    x: left,
    y: bottom - 0.2 * height,
    "font-size": 0.85 * height,
    textLength: right - left,
    lengthAdjust: "spacingAndGlyphs",
  };
  return [drawRectangle(box), svgElement("text", attributes, [text])];
}

function withMargin([left, top, right, bottom]) {
  const margin = OUTLINE_MARGIN * Math.min(bottom - top, right - left);
  return [left - margin, top, right + margin, bottom];
}

function outlineFields(fields, page) {
  return Object.entries(fields).flatMap(([name, field], fieldNumber) => {
    if (!field) return [];
    const attributes = { class: "field", style: fieldStyle(fieldNumber) };
    return field.boxes
      .filter((_, boxNumber) => field.pages[boxNumber] === page)
      .map((box) => drawRectangle(withMargin(box), attributes, [svgElement("title", {}, [name])]));
  });
}

/** Return the x, y, width and height of a view that holds all the boxes, with a margin. */
function viewAround(boxes) {
  const left = Math.min(...boxes.map(({ box }) => box[0]));
  const top = Math.min(...boxes.map(({ box }) => box[1]));
  const right = Math.max(...boxes.map(({ box }) => box[2]));
  const bottom = Math.max(...boxes.map(({ box }) => box[3]));
  const margin = 0.04 * (right - left) || 1;
  return [left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin];
}
