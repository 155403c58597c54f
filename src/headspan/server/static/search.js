// The view in which the open file or the parsed text is searched.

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
import { createSaveMenu, fetchFile } from "./downloads.js";
import { TreeDrawing } from "./drawings.js";
import { fetchJson, RequestError } from "./http.js";
import { parsedText } from "./parse.js";

const PAGE_SIZE = 50;
const FILE_SEARCH_PATH = "/file/search";
const FORMATS = { xlsx: "Table (Excel)", csv: "Table (CSV)", html: "Web page", jsonl: "JSON lines" };

const form = getElement("form", "search-form");
const pattern = getElement("input", "pattern");
const source = getElement("select", "source");
const patternError = getElement("div", "pattern-error");
const results = getElement("div", "matches");

/** @param {Setup} setup */
export function initSearchView({ patterns, hasFile }) {
  const named = getElement("select", "named");
  named.append(...patterns.map(({ name, description }) => new Option(`${name}: ${description}`, name)));
  named.onchange = () => {
    pattern.value = named.value;
    named.value = "";
    form.requestSubmit();
  };
  setChildren(source, hasFile && new Option("the open file", FILE_SEARCH_PATH), new Option("the parsed text", ""));
  setSubmitHandler(form, () => loadContent(results, runSearch));
}

async function runSearch() {
  const path = source.value || (parsedText && `/page/texts/${parsedText.id}/search`);
  const query = {
    pattern: pattern.value,
    min_confidence: getElement("input", "confidence").valueAsNumber || 0,
    keep_function_tags: getElement("input", "search-functions").checked,
    heads: getElement("input", "stored-heads").checked ? "stored" : null,
  };
  setChildren(patternError);
  if (!path) return [createElement("p", { className: "empty" }, "Parse some text first, and then search it here.")];
  return renderPage(path, query, 0).catch((error) => {
    if (!(error instanceof RequestError) || error.position === undefined) throw error;
    const characters = [...query.pattern, " "];
    const [before, [at, ...after]] = [characters.slice(0, error.position), characters.slice(error.position)];
    setChildren(
      patternError,
      createElement("pre", {}, before.join(""), createElement("mark", {}, at), after.join("")),
      createErrorMessage(error),
    );
    return [];
  });
}

/** @param {string} path @param {object} query @param {number} page @returns {Promise<import("./dom.js").Child[]>} */
async function renderPage(path, query, page) {
  const offset = page * PAGE_SIZE;
  /** @type {Concordance} */
  const { count, sentences, mostFrequent, warnings, hits } = await fetchJson(path, { ...query, offset });
  const notices = warnings.map((warning) => createElement("p", { className: "warning" }, `Warning: ${warning}`));
  if (!count) return [...notices, createElement("p", { className: "empty" }, "Nothing matches this pattern.")];
  const repeated = mostFrequent
    .filter(([, frequency]) => frequency > 1)
    .map(([words, frequency]) => `${words} (${frequency})`);
  return [
    ...notices,
    createRow(
      createElement("h2", {}, `${formatCount(count, "match", "matches")} in ${formatCount(sentences, "sentence")}`),
      createSaveMenu("Save all as", FORMATS, (suffix) => fetchFile(path, { ...query, download: suffix })),
    ),
    repeated.length > 0 && createHint(`Most frequent: ${repeated.join(" · ")}`),
    createElement("div", { className: "card hits" }, ...hits.map((hit) => renderHit(hit, path === FILE_SEARCH_PATH))),
    createPager(page, Math.ceil(count / PAGE_SIZE), (pageIndex) =>
      loadContent(results, () => renderPage(path, query, pageIndex)).then(() => results.scrollIntoView()),
    ),
  ];
}

/** Render a match in context, as a line that expands to its tree. @param {Hit} hit @param {boolean} isInFile */
function renderHit({ index, context: [before, match, after], tree }, isInFile) {
  const text = createElement("span", {}, before, createElement("mark", {}, match), after);
  const details = createElement(
    "details",
    {},
    createElement("summary", {}, createElement("small", {}, `${index + 1}`), text),
  );
  const correctButton = isInFile && createButton("Correct this tree", () => location.assign(`#correct/${index + 1}`));
  details.addEventListener("toggle", () => details.append(new TreeDrawing(tree).drawing, createRow(correctButton)), {
    once: true,
  });
  return details;
}
