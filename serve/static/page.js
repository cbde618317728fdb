// Sends a receipt to the server and shows its fields.

import { fieldColour, htmlElement } from "./elements.js";
import { drawPage } from "./drawing.js";

const byId = (id) => document.getElementById(id);
let latestRequest = 0; // Only the answer to the newest request is shown.

function showStatus(message, isError = false) {
  byId("status").textContent = message;
  byId("status").className = isError ? "error" : "";
}

/** Return a route's JSON answer, or throw an error with the server's message. */
async function callServer(route, options = {}) {
  const key = byId("key").value;
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(route, { ...options, headers });
  if (response.status === 401) {
    byId("unlock").hidden = false;
    throw new Error("This server needs its API key.");
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function shellQuote(word) {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

/** Return the curl command that sends the same file, or the same pasted text. */
function curlCommand(file, pastedText) {
  const url = shellQuote(new URL("v1/receipts", location).href);
  const keyHeader = byId("key").value ? ' \\\n  -H "Authorization: Bearer $GNNSERVE_API_KEY"' : "";
  const start = `curl ${url}${keyHeader} \\\n  `;
  if (pastedText === undefined) {
    const upload = `file=@${JSON.stringify(file.name)}`;
    return `${start}-F ${shellQuote(upload)}`;
  }
  if (file.name.endsWith(".json")) return `${start}--data-raw ${shellQuote(pastedText)}`;
  return `printf %s ${shellQuote(pastedText)} |\n${start}-F 'file=@-;filename=${file.name}'`;
}

function fieldNotes(field) {
  const notes = [`${(100 * field.confidence).toFixed(1)}% confident`];
  if (field.value && field.value !== field.text) notes.push(`printed as ${field.text}`);
  if (field.value === null) notes.push("shown as printed: it cannot be read");
  if (field.ambiguous) notes.push("the order of day and month is a guess");
  return notes;
}

function fieldValue(field) {
  return [field.value ?? field.text, field.currency].filter(Boolean).join(" ");
}

/** Return a field's entry in the list. `field` is null if the receipt does not have it. */
function fieldEntry([name, field], fieldNumber) {
  const title = field ? [name, ...fieldNotes(field)].join(" · ") : name;
  return htmlElement("div", { style: fieldColour(fieldNumber) }, [
    htmlElement("dt", {}, [title]),
    htmlElement("dd", {}, [field ? fieldValue(field) : "not found"]),
  ]);
}

function showAnswer(answer) {
  const pageNumbers = new Set([...answer.boxes, ...answer.pictures].map(({ page }) => page));
  const pages = [...pageNumbers].sort((a, b) => a - b).map((page) => drawPage(page, answer));
  byId("fields").replaceChildren(...Object.entries(answer.fields).map(fieldEntry));
  byId("pages").replaceChildren(...pages);
  byId("pages").hidden = pages.length === 0;
  byId("result").hidden = false;
  showStatus(`Read ${answer.boxes.length} boxes.`);
}

async function readFile(file, pastedText) {
  latestRequest += 1;
  const thisRequest = latestRequest;
  const body = new FormData();
  body.append("file", file);
  showStatus("Reading…");
  try {
    const route = "v1/receipts?boxes=true&pictures=true";
    const answer = await callServer(route, { method: "POST", body });
    if (thisRequest !== latestRequest) return;
    byId("curl").textContent = curlCommand(file, pastedText);
    showAnswer(answer);
  } catch (error) {
    if (thisRequest !== latestRequest) return;
    byId("result").hidden = true;
    showStatus(error.message, true);
  }
}

function readText(text) {
  byId("text").value = text;
  const isJson = /^\s*[{[]/.test(text);
  return readFile(new File([text], isJson ? "pasted.json" : "pasted.txt"), text);
}

async function readExample() {
  const response = await fetch("static/example.json");
  return readText(await response.text());
}

function modelEntry({ name, task, device, route }) {
  return htmlElement("li", {}, [
    htmlElement("strong", {}, [name]),
    " ",
    htmlElement("small", {}, [`${task ?? "exported module"} on ${device}`]),
    "\n",
    htmlElement("code", {}, [`POST ${route}`]),
  ]);
}

async function listModels() {
  try {
    const { models } = await callServer("v1/models");
    byId("models").replaceChildren(...models.map(modelEntry));
    byId("unlock").hidden = true;
    showStatus("");
  } catch (error) {
    showStatus(error.message, true);
  }
}

/** Handle an event in place of what the browser would do. */
function handle(target, type, handler) {
  target.addEventListener(type, (event) => {
    event.preventDefault();
    handler(event);
  });
}

handle(byId("input"), "submit", () => readText(byId("text").value));
handle(byId("unlock"), "submit", listModels);
handle(byId("choose"), "click", () => byId("file").click());
handle(byId("example"), "click", readExample);
handle(byId("file"), "change", () => {
  if (byId("file").files.length) readFile(byId("file").files[0]);
  byId("file").value = ""; // So that choosing the same file again counts as a change.
});
handle(document, "dragover", () => document.body.classList.add("dropping"));
handle(document, "dragleave", () => document.body.classList.remove("dropping"));
handle(document, "drop", ({ dataTransfer }) => {
  document.body.classList.remove("dropping");
  if (dataTransfer.files.length) readFile(dataTransfer.files[0]);
  else readText(dataTransfer.getData("text"));
});
document.addEventListener("paste", ({ target, clipboardData }) => {
  if (clipboardData.files.length) {
    readFile(clipboardData.files[0]);
  } else if (target === byId("text")) {
    setTimeout(() => readText(byId("text").value)); // Once the browser has inserted the text.
  } else if (target !== byId("key")) {
    readText(clipboardData.getData("text"));
  }
});
listModels();
