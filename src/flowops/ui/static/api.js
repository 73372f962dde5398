// The API client. The token arrives in the URL fragment and is stored for this origin only: unlike a cookie, it
// is never sent to other ports.

import { parseJson } from "./json.js";

const TOKEN = "flowops-token";

class ApiError extends Error {
  constructor(status, details) {
    super(details.message);
    this.status = status;
    this.reason = details.reason;
    this.findings = details.findings ?? [];
  }
}

export async function authenticate() {
  const params = new URLSearchParams(location.hash.slice(1));
  if (!params.has("token") && !params.has("ticket")) return;
  history.replaceState(null, "", "#/");
  localStorage.setItem(
    TOKEN,
    params.get("token") ?? (await postJson("/ticket", { ticket: params.get("ticket") })).token,
  );
}

async function sendRequest(path, body, signal) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${localStorage.getItem(TOKEN)}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal,
  });
  if (response.ok) return response;
  throw new ApiError(response.status, await response.json().catch(() => ({ message: response.statusText })));
}

export const getJson = async (path, query = {}, signal) =>
  parseJson(await (await sendRequest(`${path}?${new URLSearchParams(query)}`, undefined, signal)).text());
export const postJson = async (path, body) => (await sendRequest(path, body)).json();

/** Yield the values of a JSON Lines response. */
export async function* streamJson(path, body, signal) {
  const reader = (await sendRequest(path, body, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = chunk.value.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop();
    for (const line of lines) yield parseJson(line);
  }
}
