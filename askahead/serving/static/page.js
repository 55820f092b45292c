// What the pages share. All from the server enters them as text nodes, so markup in it stays text.

export const find = (selector, within = document) => within.querySelector(selector);
export const session = { key: sessionStorage.key_ ?? "" };

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

let noticeTimer;

/** Shows a message. Where the notice has `data-seconds`, it then goes, and a bad one later. */
export function notify(message, isBad = false) {
  const notice = Object.assign(find("#notice"), { textContent: message, hidden: !message });
  notice.classList.toggle("bad", isBad);
  clearTimeout(noticeTimer);
  const seconds = notice.dataset.seconds * (isBad ? 3 : 1);
  if (message && seconds) noticeTimer = setTimeout(notify, 1000 * seconds, "");
}

/** An event handler that shows whatever goes wrong in it. */
export const guarded = (work) => async (event) => {
  event?.preventDefault();
  try {
    await work(event);
  } catch (error) {
    notify(error.message, true);
  }
};

export const button = (label, work) =>
  element("button", { type: "button", className: "plain", onclick: guarded(work) }, label);

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export async function call(path, method = "GET", body = undefined, options = {}) {
  const isJson = body !== undefined && !(body instanceof File);
  const headers = { ...(isJson && { "Content-Type": "application/json" }), ...options.headers };
  if (session.key) headers.Authorization = `Bearer ${session.key}`;
  const request = { ...options, method, headers, body: isJson ? JSON.stringify(body) : body };
  const response = await fetch(`v1/${path}`, request).catch(() => {
    throw new Error("The server cannot be reached. Try again.");
  });
  if (response.status === 401) {
    find("#key-field").hidden = false;
    throw Object.assign(new Error(session.key ? "That key is not valid." : "Enter your key."), { status: 401 });
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ error: `The server answered ${response.status}. Try again.` }));
  const message = problem.error.replace(/^(body|confirm|encoding|facts|id_column|sheet): (.)/, (_, __, first) => first.toUpperCase());
  throw Object.assign(new Error(message), { status: response.status, problem });
}
