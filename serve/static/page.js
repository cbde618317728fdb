// Everything from a receipt or the server goes into the page as text, never as markup.

const COLOURS = ["#d1495b", "#e08e0b", "#1d7fc4", "#2a9d5c", "#8a5cc2"];
const $ = (id) => document.getElementById(id);
const colour = (number) => `--colour: ${COLOURS[number % COLOURS.length]}`;
let latest = 0;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, children = []) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function say(message, failed = false) {
  $("status").textContent = message;
  $("status").className = failed ? "error" : "";
}

async function call(route, options = {}) {
  const headers = $("key").value ? { Authorization: `Bearer ${$("key").value}` } : {};
  const response = await fetch(route, { ...options, headers });
  if (response.status === 401) {
    $("unlock").hidden = false;
    throw new Error("This server needs its API key.");
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function curl(file, text) {
  const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;
  const key = $("key").value ? ' \\\n  -H "Authorization: Bearer $GNNSERVE_API_KEY"' : "";
  const start = `curl ${quote(new URL("v1/receipts", location).href)}${key} \\\n  `;
  if (text === undefined) return `${start}-F ${quote(`file=@${JSON.stringify(file.name)}`)}`;
  if (file.name.endsWith(".json")) return `${start}--data-raw ${quote(text)}`;
  return `printf %s ${quote(text)} |\n${start}-F 'file=@-;filename=${file.name}'`;
}

function describe([name, field], number) {
  const notes = field ? [`${(100 * field.confidence).toFixed(1)}% confident`] : [];
  if (field?.value && field.value !== field.text) notes.push(`printed as ${field.text}`);
  if (field && field.value === null) notes.push("shown as printed: it cannot be read");
  if (field?.ambiguous) notes.push("the order of day and month is a guess");
  const value = field && [field.value ?? field.text, field.currency].filter(Boolean).join(" ");
  return html("div", { style: colour(number) },
    html("dt", {}, [name, ...notes].join(" · ")), html("dd", {}, value ?? "not found"));
}

function drawPage(page, { boxes, fields, pictures }) {
  const picture = pictures.find((one) => one.page === page);
  const rectangle = ([x, y, right, bottom], more) =>
    svg("rect", { x, y, width: right - x, height: bottom - y, ...more });
  const here = picture ? [] : boxes.filter((box) => box.page === page);
  const shapes = here.flatMap(({ text, box }) => {
    const [x, top, right, bottom] = box;
    const look = { "font-size": 0.85 * (bottom - top), textLength: right - x, lengthAdjust: "spacingAndGlyphs" };
    return [rectangle(box), svg("text", { x, y: bottom - 0.2 * (bottom - top), ...look }, [text])];
  });
  Object.values(fields).forEach((field, number) => {
    for (const box of field?.boxes.filter((_, at) => field.pages[at] === page) ?? []) {
      shapes.push(rectangle(box, { class: "field", style: colour(number) }));
    }
  });
  const about = { role: "img", "aria-label": `Page ${page}` };
  if (picture) {
    const [width, height] = picture.size;
    const image = svg("image", { href: picture.url, width, height, preserveAspectRatio: "none" });
    return svg("svg", { viewBox: `0 0 ${width} ${height}`, ...about }, [image, ...shapes]);
  }
  const [left, top, right, bottom] = [Math.min, Math.min, Math.max, Math.max].map(
    (extreme, side) => extreme(...here.map(({ box }) => box[side])));
  const margin = 0.04 * (right - left) || 1;
  const view = [left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin];
  return svg("svg", { viewBox: view.join(" "), ...about }, shapes);
}

async function read(file, text) {
  const mine = ++latest;
  const body = new FormData();
  body.append("file", file);
  say("Reading…");
  try {
    const answer = await call("v1/receipts?boxes=true&pictures=true", { method: "POST", body });
    if (mine !== latest) return;
    const pages = [...new Set([...answer.boxes, ...answer.pictures].map(({ page }) => page))].sort((a, b) => a - b);
    $("fields").replaceChildren(...Object.entries(answer.fields).map(describe));
    $("pages").replaceChildren(...pages.map((page) => drawPage(page, answer)));
    $("pages").hidden = !pages.length;
    $("curl").textContent = curl(file, text);
    $("result").hidden = false;
    say(`Read ${answer.boxes.length} boxes.`);
  } catch (error) {
    if (mine !== latest) return;
    $("result").hidden = true;
    say(error.message, true);
  }
}

function readText(text) {
  $("text").value = text;
  return read(new File([text], /^\s*[{[]/.test(text) ? "pasted.json" : "pasted.txt"), text);
}

async function listModels() {
  try {
    const { models } = await call("v1/models");
    $("models").replaceChildren(...models.map(({ name, task, device, route }) =>
      html("li", {}, html("strong", {}, name), " ",
        html("small", {}, `${task ?? "exported module"} on ${device}`), "\n", html("code", {}, `POST ${route}`))));
    $("unlock").hidden = true;
    say("");
  } catch (error) {
    say(error.message, true);
  }
}

function on(target, type, handle) {
  target.addEventListener(type, (event) => {
    event.preventDefault();
    handle(event);
  });
}

on($("input"), "submit", () => readText($("text").value));
on($("unlock"), "submit", listModels);
on($("choose"), "click", () => $("file").click());
on($("example"), "click", async () => readText(await (await fetch("static/example.json")).text()));
on($("file"), "change", () => {
  if ($("file").files.length) read($("file").files[0]);
  $("file").value = "";
});
on(document, "dragover", () => document.body.classList.add("dropping"));
on(document, "dragleave", () => document.body.classList.remove("dropping"));
on(document, "drop", ({ dataTransfer }) => {
  document.body.classList.remove("dropping");
  if (dataTransfer.files.length) read(dataTransfer.files[0]);
  else readText(dataTransfer.getData("text"));
});
document.addEventListener("paste", ({ target, clipboardData }) => {
  if (clipboardData.files.length) read(clipboardData.files[0]);
  else if (target === $("text")) setTimeout(() => readText($("text").value));
  else if (target !== $("key")) readText(clipboardData.getData("text"));
});
listModels();
