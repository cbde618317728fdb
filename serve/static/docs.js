const form = document.getElementById("unlock");

async function show(key) {
  const response = await fetch("docs.json", { headers: key ? { Authorization: `Bearer ${key}` } : {} });
  form.hidden = response.ok;
  if (!response.ok) return;
  const reference = SwaggerUIBundle({
    spec: await response.json(),
    dom_id: "#reference",
    validatorUrl: null,
    onComplete: () => key && reference.preauthorizeApiKey("key", key),
  });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  show(document.getElementById("key").value);
});
show();
