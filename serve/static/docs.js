// Shows the API reference, and first asks for the API key if the server has one.

const keyForm = document.getElementById("unlock");

async function showReference(key) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch("docs.json", { headers });
  keyForm.hidden = response.ok;
  if (!response.ok) return;
  const reference = SwaggerUIBundle({
    spec: await response.json(),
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
showReference();
