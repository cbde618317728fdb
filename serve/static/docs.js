// Shows the API reference, and first asks for the API key if the server has one.

import { callServer } from "./server.js";

const keyForm = document.getElementById("unlock");

async function showReference(key) {
  let spec;
  try {
    spec = await callServer("docs.json", key);
  } catch (error) {
    keyForm.hidden = false;
    document.getElementById("status").textContent = error.message;
    return;
  }
  keyForm.hidden = true;
  const reference = SwaggerUIBundle({
    spec,
    dom_id: "#reference",
    validatorUrl: null, // Otherwise Swagger UI sends the spec's address to its makers' validator.
    onComplete: () => {
      if (key) reference.preauthorizeApiKey("key", key);
    },
  });
}

keyForm.addEventListener("submit", (event) => {
  event.preventDefault();
  showReference(document.getElementById("key").value);
});
showReference("");
