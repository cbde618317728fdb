// The receipts page: it takes files, sends them to the server one at a time, and shows the answers.

import { answersAsJsonLines, download, itemsAsCsv, tableAsCsv } from "./downloads.js";
import { byId, htmlElement } from "./elements.js";
import { showAnswer } from "./open_receipt.js";
import { Receipt } from "./receipt.js";
import { KeyError, callServer } from "./server.js";
import { tableParts } from "./table.js";

const receipts = [];
let openReceipt = null;
let request = null; // The AbortController of the one request that is under way.
let hasUnreadText = false;

function showStatus(message, isError = false) {
  byId("status").textContent = message;
  byId("status").className = isError ? "error" : "";
}

function showError(error) {
  if (error instanceof KeyError) byId("unlock").hidden = false;
  showStatus(error.message, true);
}

function showTable() {
  const openers = () => [...byId("table").querySelectorAll("button")];
  const focused = openers().indexOf(document.activeElement);
  byId("table").replaceChildren(...tableParts(receipts, openReceipt, reopen));
  openers()[focused]?.focus();
  byId("files").hidden = false;
  byId("save-items").hidden = !receipts.some((receipt) => receipt.hasTables);
  byId("cancel").hidden = !receipts.some((receipt) => receipt.isPending);
}

/** Show a receipt's answer, or why it has none yet. An earlier answer never stays in its place. */
function open(receipt) {
  openReceipt = receipt;
  const name = receipt.file.name;
  byId("result").hidden = !receipt.answer;
  if (receipt.answer) {
    showAnswer(receipt, showTable);
    showStatus(receipt.hasNoValues ? `${name} does not look like a receipt.` : `Read ${name}.`);
  } else if (receipt.error) {
    showError(receipt.error);
  } else {
    showStatus(receipt.isPending ? `Reading ${name}…` : `${name} was cancelled.`);
  }
  showTable();
}

/** Open a receipt, and send it again if it failed or was cancelled. */
function reopen(receipt) {
  if (!receipt.answer && !receipt.isPending) sendAgain(receipt);
  open(receipt);
  readWaiting();
}

function sendAgain(receipt) {
  receipt.state = "waiting";
  receipt.error = null;
}

async function read(receipt, signal) {
  const body = new FormData();
  body.append("file", receipt.file);
  try {
    const route = "v1/receipts?boxes=true&pictures=true";
    const options = { method: "POST", body, signal };
    receipt.takeAnswer(await callServer(route, byId("key").value, options));
  } catch (error) {
    if (signal.aborted) return;
    receipt.error = error;
    receipt.state = "failed";
  }
}

async function readWaiting() {
  const receipt = receipts.find(({ state }) => state === "waiting");
  if (request || !receipt) return;
  request = new AbortController();
  receipt.state = "reading";
  showTable();
  await read(receipt, request.signal);
  request = null;
  if (receipt === openReceipt) open(receipt);
  else showTable();
  readWaiting();
}

function cancel() {
  for (const receipt of receipts) if (receipt.isPending) receipt.state = "cancelled";
  request?.abort();
  open(openReceipt);
}

function add(newReceipts) {
  hasUnreadText = false;
  receipts.push(...newReceipts);
  reopen(newReceipts[0]);
}

function addFiles(files) {
  if (files.length) add([...files].map((file) => new Receipt(file)));
}

function addText(text) {
  const isJson = /^\s*[{[]/.test(text);
  add([new Receipt(new File([text], isJson ? "pasted.json" : "pasted.txt"), text)]);
}

/** Read whatever the user gave last: the text in the box, or a file. */
function readLatest() {
  const text = byId("text").value;
  if (text.trim() && (hasUnreadText || !openReceipt)) addText(text);
  else if (openReceipt) reopen(openReceipt);
  else showStatus("Choose a file, or paste some text first.", true);
}

async function addExample() {
  try {
    addText(JSON.stringify(await callServer("static/example.json", "")));
  } catch (error) {
    showError(error);
  }
}

async function addSamplePhoto() {
  const response = await fetch("static/sample.jpg").catch(() => null);
  if (response?.ok) addFiles([new File([await response.blob()], "sample.jpg")]);
  else showStatus("The sample cannot be fetched. Check that the server is running.", true);
}

function saveAnswers() {
  const { text, leftOut } = answersAsJsonLines(receipts);
  download("answers.jsonl", text);
  byId("left-out").textContent = leftOut.length ? `Left out: ${leftOut.join("; ")}.` : "";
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

/** List the server's models. That also tries the key, so the files that lacked it go again. */
async function listModels() {
  const key = byId("key").value;
  try {
    const { models } = await callServer("v1/models", key);
    byId("models").replaceChildren(...models.map(modelEntry));
    Receipt.modelReadsTables = models.some(({ details }) => details?.reads_tables);
    Object.assign(Receipt.fieldKinds, ...models.map(({ details }) => details?.fields));
  } catch (error) {
    if (key === byId("key").value) showError(error);
    return;
  }
  byId("unlock").hidden = true;
  receipts.filter(({ error }) => error instanceof KeyError).forEach(sendAgain);
  if (!openReceipt) showStatus("");
  else if (!openReceipt.answer) open(openReceipt);
  readWaiting();
}

/** Handle an event in place of what the browser would do. */
function handle(target, type, handler) {
  target.addEventListener(type, (event) => {
    event.preventDefault();
    handler(event);
  });
}

/** Handle a drag of files. A drag of text is left to the browser. */
function handleFileDrag(type, handler) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    handler?.(event.dataTransfer.files);
  });
}

handle(byId("input"), "submit", readLatest);
handle(byId("unlock"), "submit", listModels);
handle(byId("choose"), "click", () => byId("file").click());
handle(byId("sample"), "click", addSamplePhoto);
handle(byId("example"), "click", addExample);
handle(byId("cancel"), "click", cancel);
handle(byId("save-table"), "click", () => download("receipts.csv", tableAsCsv(receipts)));
handle(byId("save-items"), "click", () => download("items.csv", itemsAsCsv(receipts)));
handle(byId("save-answers"), "click", saveAnswers);
handle(byId("text"), "input", () => {
  hasUnreadText = true;
});
handle(byId("file"), "change", () => {
  addFiles(byId("file").files);
  byId("file").value = ""; // So that choosing the same file again counts as a change.
});
handleFileDrag("dragover");
handleFileDrag("dragleave");
handleFileDrag("drop", addFiles);
document.addEventListener("paste", ({ clipboardData }) => addFiles(clipboardData.files));
listModels();
