// Calls to the server. The key lives in this tab alone, and travels only as a header.

const STORED_KEY = "betahat-key";

export const key = {
  get: () => sessionStorage.getItem(STORED_KEY),
  set: (value) => sessionStorage.setItem(STORED_KEY, value),
  forget: () => sessionStorage.removeItem(STORED_KEY),
};

export class Problem extends Error {
  constructor({ detail, status, code }) {
    super(detail);
    Object.assign(this, { status, code });
  }
}

export async function call(url, { json, file, ...options } = {}) {
  const headers = new Headers(options.headers);
  if (key.get()) headers.set("Authorization", `Bearer ${key.get()}`);
  if (json) {
    headers.set("Content-Type", "application/json");
    options.body = JSON.stringify(json);
  } else if (file) {
    options.body = new FormData();
    options.body.append("file", file);
  }
  const reply = await fetch(url, { method: options.body ? "POST" : "GET", ...options, headers }).catch(() => {
    throw new Problem({ detail: "The server does not answer. Check that it is running, and try again." });
  });
  if (reply.ok) return reply;
  const fallback = { status: reply.status, detail: `The server answered with status ${reply.status}.` };
  throw new Problem({ ...fallback, ...(await reply.json().catch(() => ({}))) });
}

// A plain link could not carry the key.
export async function save(reply, name) {
  const href = URL.createObjectURL(await reply.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
