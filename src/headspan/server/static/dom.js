// DOM helpers for all views. A string child becomes a text node, and is never parsed as HTML.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {Child[]} children
 */
export function createElement(tag, properties = {}, ...children) {
  const result = document.createElement(tag);
  Object.assign(result, properties);
  return setChildren(result, ...children);
}

/** @template {Element} Parent @param {Parent} parent @param {Child[]} children */
export function setChildren(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
  return parent;
}

/** @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag @param {string} id */
export function getElement(tag, id) {
  const element = /** @type {HTMLElementTagNameMap[Tag] | null} */ (document.querySelector(`${tag}#${id}`));
  if (!element) throw new Error(`the page has no element ${tag}#${id}`);
  return element;
}

/** @param {Child[]} children */
export const createRow = (...children) => createElement("div", { className: "row" }, ...children);

/** @param {string} text */
export const createHint = (text) => createElement("p", { className: "hint" }, text);

/** @param {unknown} error */
export const createErrorMessage = (error) =>
  createElement("p", { className: "error", role: "alert" }, error instanceof Error ? error.message : String(error));

/** @param {string} name @param {() => unknown} onclick */
export const createButton = (name, onclick, disabled = false) =>
  createElement("button", { type: "button", onclick, disabled }, name);

/** @param {number} number @param {string} singular */
export const formatCount = (number, singular, plural = `${singular}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? singular : plural}`;

/** @param {HTMLFormElement} form @param {() => unknown} handler called on submit, which Ctrl+Enter also triggers */
export function setSubmitHandler(form, handler) {
  form.onsubmit = (event) => {
    event.preventDefault();
    handler();
  };
  form.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
}

/** @type {WeakMap<Element, unknown>} */
const latestResults = new WeakMap();

/**
 * Fill `container` with the result of `render`, or with its error. A result is dropped if a later call has started.
 * @param {Element} container @param {() => Promise<Child[]>} render
 */
export async function loadContent(container, render) {
  const result = render().catch((error) => [createErrorMessage(error)]);
  latestResults.set(container, result);
  container.ariaBusy = "true";
  const children = await result;
  if (latestResults.get(container) === result) setChildren(container, ...children).ariaBusy = "false";
}

/** @param {number} page from 0 @param {number} pageCount @param {(page: number) => unknown} showPage */
export function createPager(page, pageCount, showPage) {
  const number = createElement("input", {
    type: "number",
    min: "1",
    max: `${pageCount}`,
    value: `${page + 1}`,
    ariaLabel: "Page",
  });
  number.onchange = () => number.reportValidity() && number.value && showPage(number.valueAsNumber - 1);
  const previousButton = createButton("Back", () => showPage(page - 1), page === 0);
  const nextButton = createButton("More", () => showPage(page + 1), page + 1 >= pageCount);
  return (
    pageCount > 1 &&
    createElement(
      "div",
      { className: "row pager" },
      previousButton,
      number,
      `of ${pageCount.toLocaleString("en")}`,
      nextButton,
    )
  );
}

/** Prompt for a line of text. Returns "" if the user cancels. @param {string} question @param {string[]} choices */
export function promptUser(question, value = "", choices = []) {
  const dialog = getElement("dialog", "prompt");
  const input = Object.assign(getElement("input", "prompt-input"), { value });
  setChildren(getElement("span", "prompt-label"), question);
  setChildren(getElement("datalist", "choices"), ...choices.map((choice) => new Option(choice)));
  dialog.returnValue = "";
  dialog.showModal();
  input.select();
  return /** @type {Promise<string>} */ (
    new Promise((resolve) => {
      dialog.onclose = () => resolve(dialog.returnValue && input.value.trim());
    })
  );
}
