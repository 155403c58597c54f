// The view in which text or a file is parsed, and each sentence is shown.

import {
  createButton,
  createElement,
  createErrorMessage,
  createHint,
  createPager,
  createRow,
  formatCount,
  getElement,
  loadContent,
  setChildren,
  setSubmitHandler,
} from "./dom.js";
import { createSaveMenu, fetchFile, toPng } from "./downloads.js";
import { createDrawing, TreeDrawing } from "./drawings.js";
import { fetchJson } from "./http.js";

const PAGE_SIZE = 10;
const EXAMPLE = "The old ferry, which was built in 1931, still crosses the river. I saw a man with a telescope.";
const FORMATS = { tex: "LaTeX", mrg: "Brackets", conllu: "CoNLL-U", csv: "Table (CSV)", xlsx: "Table (Excel)" };
const LEGEND =
  "A heavy line leads to a phrase's head, and a dashed one to a doubtful phrase. Point at a label for its meaning.";

const results = getElement("div", "parses");
const text = getElement("textarea", "text");
const model = getElement("select", "model");

/** The text that was parsed last, for the search. @type {ParsedText | undefined} */
export let parsedText;

/** @param {Setup} setup */
export function initParseView({ models, maxBytes }) {
  const form = getElement("form", "parse-form");
  const upload = getElement("input", "upload");

  /** @param {File | undefined} file */
  function parseFile(file) {
    if (!file) return;
    location.hash = "parse";
    const sizeError = `${file.name} is over the limit of ${formatCount(maxBytes, "byte")}; headspan parse takes larger files`;
    if (file.size > maxBytes) setChildren(results, createErrorMessage(sizeError));
    else submitParse(`/page/uploads?${new URLSearchParams({ name: file.name, model: model.value })}`, file);
    upload.value = "";
  }

  setChildren(model, ...models.map((name) => new Option(name)));
  setSubmitHandler(form, () => submitParse("/page/texts", { text: text.value, model: model.value }));
  getElement("button", "open").onclick = () => upload.click();
  getElement("button", "example").onclick = () => {
    text.value = EXAMPLE;
    form.requestSubmit();
  };
  upload.onchange = () => parseFile(upload.files?.[0]);
  document.ondragover = (event) => event.preventDefault();
  document.ondrop = (event) => {
    if (event.dataTransfer?.files.length) event.preventDefault();
    parseFile(event.dataTransfer?.files[0]);
  };
}

/** @param {string} path @param {object} body */
function submitParse(path, body) {
  loadContent(results, async () => {
    parsedText = /** @type {ParsedText} */ (await fetchJson(path, body));
    return parsedText.count
      ? renderPage(parsedText, 0)
      : [createElement("p", { className: "empty" }, "There are no words to parse.")];
  });
}

/** @param {ParsedText} parsed @param {number} page @returns {Promise<import("./dom.js").Child[]>} */
async function renderPage(parsed, page) {
  const path = `/page/texts/${parsed.id}`;
  /** @type {ParsedSentence[]} */
  const sentences = await fetchJson(`${path}/sentences?start=${page * PAGE_SIZE}`);
  const failed = parsed.failed ? `, of which ${parsed.failed} could not be parsed` : "";
  const allFormats = { ...FORMATS, html: "Web page", jsonl: "JSON lines" };
  return [
    createRow(
      createElement("h2", {}, formatCount(parsed.count, "sentence") + failed),
      createSaveMenu("Save all as", allFormats, (suffix) => fetchFile(`${path}/download?suffix=${suffix}`)),
    ),
    createHint(LEGEND),
    ...sentences.map((sentence) => renderSentence(path, sentence)),
    createPager(page, Math.ceil(parsed.count / PAGE_SIZE), (pageIndex) =>
      loadContent(results, () => renderPage(parsed, pageIndex)).then(() => results.scrollIntoView()),
    ),
  ];
}

/** Render a sentence, with a tab for each representation. @param {string} path of its text @param {ParsedSentence} sentence */
function renderSentence(path, { index, text, error, tree, arcs, brackets }) {
  if (!tree)
    return createElement("article", { className: "card" }, createElement("p", {}, text), createErrorMessage(error));
  /** @type {Record<string, () => Promise<Node[]>>} */
  const panes = {
    Tree: async () => [new TreeDrawing(tree).element],
    Dependencies: async () => arcs.flatMap(({ title, svg }) => [createElement("h3", {}, title), createDrawing(svg)]),
    "Other trees": async () => renderAlternatives(await fetchJson(`${path}/sentences/${index}/alternatives`)),
    Brackets: async () => [createElement("pre", {}, brackets)],
  };
  if (!arcs.length) delete panes.Dependencies;
  const pane = createElement("div");
  const tabs = Object.entries(panes).map(([name, render]) =>
    createButton(name, () => {
      for (const tab of tabs) tab.ariaPressed = `${tab.textContent === name}`;
      loadContent(pane, render);
    }),
  );
  tabs[0]?.click();
  const file = (/** @type {string} */ suffix) => fetchFile(`${path}/download?suffix=${suffix}&index=${index}`);
  const menu = createSaveMenu("Save as", { svg: "SVG", png: "PNG", ...FORMATS }, (suffix) =>
    suffix === "png" ? file("svg").then(toPng) : file(suffix),
  );
  const heading = createRow(
    createElement("h3", {}, `${index + 1}`),
    createElement("span", { className: "row tabs" }, ...tabs),
    menu,
  );
  return createElement("article", { className: "card" }, heading, pane);
}

/** @param {AlternativeTree[]} ranked */
function renderAlternatives(ranked) {
  const children = ranked.flatMap(({ probability, isShown, trees: [view] }) => {
    const percent = probability < 0.001 ? "Under 0.1" : (100 * probability).toFixed(1);
    const title = createElement("h3", {}, `${percent}% probable${isShown ? ": the tree that was chosen" : ""}`);
    return isShown ? [title] : [title, new TreeDrawing(view).element];
  });
  return [createHint("A pink phrase is one that the chosen tree lacks."), ...children];
}
