// The list of the open file's sentences, in file order or by expected bracket errors.

import {
  createElement,
  createErrorMessage,
  createPager,
  formatCount,
  getElement,
  loadContent,
  setChildren,
} from "./dom.js";
import { fetchJson } from "./http.js";

const list = getElement("div", "list");
const order = getElement("select", "order");
let currentIndex = 0;
let isRanking = false;

order.onchange = () => {
  showPage("page=0");
  order.blur(); // return keyboard focus to the editor
  if (!isRanking) rankSentences().catch((error) => setChildren(getElement("p", "ranking"), createErrorMessage(error)));
};

/** Show the file's progress, and the page that has the open sentence. @param {OpenSentence} open */
export function showList({ file, sentence }) {
  currentIndex = sentence.index;
  setChildren(getElement("h2", "file-name"), file.name);
  const progress = `${file.accepted.toLocaleString("en")} of ${formatCount(file.count, "tree")} accepted`;
  setChildren(
    getElement("p", "progress"),
    file.accepted ? `${progress}, and copied to ${file.acceptedName}` : progress,
  );
  showPage(`around=${currentIndex}`);
}

/** Fetch the index of the next unaccepted sentence after `index`, or null if there is none. @param {number} index */
export async function fetchNextUnaccepted(index) {
  return /** @type {{index: number | null}} */ (await fetchJson(`/file/next?after=${index}&order=${order.value}`))
    .index;
}

/** @param {string} query */
async function showPage(query) {
  await loadContent(list, async () => {
    /** @type {SentenceList} */
    const { page, pages, rows } = await fetchJson(`/file/sentences?order=${order.value}&${query}`);
    const links = rows.map(({ index, text, isAccepted }) => {
      const state = { className: isAccepted ? "accepted" : "", ariaCurrent: `${index === currentIndex}` };
      return createElement(
        "a",
        { href: `#correct/${index + 1}`, ...state },
        createElement("small", {}, `${index + 1}`),
        text,
      );
    });
    return [createElement("nav", {}, ...links), createPager(page, pages, (pageIndex) => showPage(`page=${pageIndex}`))];
  });
  const link = list.querySelector("a[aria-current=true]");
  if (link instanceof HTMLElement) link.parentElement?.scrollTo(0, link.offsetTop - 100);
}

/** Request the ranking in small batches, so that it does not block edits. */
async function rankSentences() {
  isRanking = true;
  try {
    for (let remaining = 1; remaining && order.value === "expected-errors"; ) {
      ({ remaining } = /** @type {{remaining: number}} */ (await fetchJson("/file/ranking", {})));
      setChildren(getElement("p", "ranking"), remaining > 0 && `${formatCount(remaining, "sentence")} still to rank`);
    }
    setChildren(getElement("p", "ranking"));
    await showPage("page=0");
  } finally {
    isRanking = false;
  }
}
