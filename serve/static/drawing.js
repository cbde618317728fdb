// Draws the pages of a receipt as SVG, with its fields and rows outlined.

import { svgElement } from "./elements.js";
import { drawOutlines, drawRectangle } from "./outlines.js";

export function drawPages(answer) {
  const numbers = new Set([...answer.boxes, ...answer.pictures].map(({ page }) => page));
  return [...numbers].sort((a, b) => a - b).map((page) => drawPage(page, answer));
}

/** Draw the page's picture, or its text boxes if it has no picture. */
function drawPage(page, answer) {
  const { boxes, pictures } = answer;
  const picture = pictures.find((candidate) => candidate.page === page);
  const pageBoxes = boxes.filter((box) => box.page === page);
  const pageView = picture ? [0, 0, ...picture.size] : viewAround(pageBoxes);
  const content = picture ? [drawPicture(picture)] : pageBoxes.flatMap(drawTextBox);
  const { groups, view } = drawOutlines(answer, page, pageView);
  const attributes = { viewBox: view.join(" "), role: "img", "aria-label": `Page ${page}` };
  return svgElement("svg", attributes, [...content, ...groups]);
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

/** Return the x, y, width and height of a view that holds all the boxes, with a margin. */
function viewAround(boxes) {
  const left = Math.min(...boxes.map(({ box }) => box[0]));
  const top = Math.min(...boxes.map(({ box }) => box[1]));
  const right = Math.max(...boxes.map(({ box }) => box[2]));
  const bottom = Math.max(...boxes.map(({ box }) => box[3]));
  const margin = 0.04 * (right - left) || 1;
  return [left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin];
}
