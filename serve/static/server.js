// Talks to the server, and turns each way in which that can fail into a plain sentence.

/** The server wants its API key, or another one. */
export class KeyError extends Error {}

/** Return a route's JSON answer. An abort through `options.signal` is thrown as it is. */
export async function callServer(route, key, options = {}) {
  if (/[^ -~]/.test(key)) throw new KeyError("That key is wrong."); // No header could hold it.
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  let response;
  let body;
  try {
    response = await fetch(route, { ...options, headers });
    body = await response.text();
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new Error("The server cannot be reached. Check that it is running, and try again.");
  }
  if (response.status === 401) {
    throw new KeyError(key ? "That key is wrong." : "This server needs its API key.");
  }
  const answer = parsedOrNull(body);
  if (response.ok && answer) return answer;
  const fromProxy =
    response.status === 413
      ? "The file is too large for the proxy in front of gnnserve."
      : `Something other than gnnserve answered, with status ${response.status}.`;
  throw new Error(typeof answer?.error === "string" ? answer.error : fromProxy);
}

function parsedOrNull(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function shellQuote(word) {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

/** Return the curl command that sends the same file, or the same pasted text. */
export function curlCommand({ file, pastedText }, hasKey) {
  const url = shellQuote(new URL("v1/receipts", location).href);
  const keyHeader = hasKey ? ' \\\n  -H "Authorization: Bearer $GNNSERVE_API_KEY"' : "";
  const start = `curl ${url}${keyHeader} \\\n  `;
  if (pastedText === undefined) {
    const upload = `file=@${JSON.stringify(file.name)}`;
    return `${start}-F ${shellQuote(upload)}`;
  }
  if (file.name.endsWith(".json")) return `${start}--data-raw ${shellQuote(pastedText)}`;
  return `printf %s ${shellQuote(pastedText)} |\n${start}-F 'file=@-;filename=${file.name}'`;
}
