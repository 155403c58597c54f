// Requests to the server, with the token from the page's address.

const token = new URLSearchParams(location.search).get("token");

/** A request that the server refused, or that did not reach it. */
export class RequestError extends Error {
  /** @param {string} message @param {number} status @param {number} [position] the offset of a pattern's syntax error */
  constructor(message, status, position) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.status = status;
    this.position = position;
  }
}

/** Send a POST request if there is a `body`, and otherwise a GET. @param {string} path @param {object} [body] a file, or data for JSON */
export async function sendRequest(path, body) {
  const headers = new Headers(token ? { Authorization: `Bearer ${token}` } : {});
  /** @type {RequestInit} */
  const options = { headers, method: body ? "POST" : "GET" };
  if (body instanceof Blob) options.body = body;
  else if (body) {
    options.body = JSON.stringify(body);
    headers.set("Content-Type", "application/json");
  }
  const response = await fetch(path, options).catch(() => {
    throw new RequestError("the server does not answer; is it still running?", 0);
  });
  if (response.ok) return response;
  const { error, position } = await response
    .json()
    .catch(() => ({ error: `the server returned status ${response.status}` }));
  throw new RequestError(error, response.status, position);
}

/** @template T @param {string} path @param {object} [body] @returns {Promise<T>} */
export async function fetchJson(path, body) {
  return (await sendRequest(path, body)).json();
}

/** @type {Promise<Setup>} */
export const setup = fetchJson("/page/setup");
