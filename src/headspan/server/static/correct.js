// The view for correcting the open file. It renders a change only after the server has saved it.

import { compareTrees } from "./compare.js";
import { createButton, createElement, createErrorMessage, createHint, getElement, setChildren } from "./dom.js";
import { describeNode, TreeDrawing } from "./drawings.js";
import { EDITS } from "./edits.js";
import { fetchJson, RequestError } from "./http.js";
import { listEditableNodes, moveSelection, restoreSelection, selectNode, selectWords } from "./selection.js";
import { fetchNextUnaccepted, showList } from "./sentences.js";

const HTTP_CONFLICT = 409;

const editor = getElement("div", "editor");
const notice = getElement("div", "notice");
const saveStatus = getElement("span", "save-status");

/** @type {OpenSentence} */
let current;
/** @type {TreeDrawing} */
let tree;
/** @type {TreeSelection} */
let selected;
/** @type {Map<string, HTMLButtonElement>} */
const buttonsByKey = new Map();

/** Open sentence `number`. The default is the current sentence, or else the first unaccepted one. @param {string} [number] */
export function showCorrectView(number) {
  getElement("p", "no-file").hidden = true;
  getElement("div", "workspace").hidden = false;
  document.onkeydown = handleKeyDown;
  window.onfocus = () => current && enqueueTask(reloadIfChanged);
  enqueueTask(async () =>
    openSentence(number ? Number(number) - 1 : (current?.sentence.index ?? (await fetchNextUnaccepted(-1)) ?? 0)),
  );
}

let queue = Promise.resolve();

/** Run tasks sequentially, so that each sees the state after the previous one. @param {() => Promise<unknown>} task */
function enqueueTask(task) {
  editor.ariaBusy = "true";
  const result = queue
    .then(task)
    .catch((error) => setChildren(notice, createErrorMessage(error)))
    .then(() => {
      if (queue === result) editor.ariaBusy = "false";
    });
  queue = result;
}

/** @param {number} index */
async function openSentence(index) {
  renderSentence(await fetchJson(`/file/sentences/${index}`));
  setChildren(saveStatus);
}

async function reloadIfChanged() {
  /** @type {FileSummary} */
  const { revision, count } = await fetchJson("/file");
  if (revision === current.file.revision) return;
  await openSentence(Math.min(current.sentence.index, count - 1));
  setChildren(notice, createHint("The file was changed in another tab or program. This is the tree as it is now."));
}

/** @param {Action | ""} action */
async function submitAction(action) {
  if (!action) return;
  const body = { action, revision: current.file.revision, reparse: getElement("input", "reparse").checked };
  setChildren(saveStatus, "Saving…");
  try {
    renderSentence(await fetchJson(`/file/sentences/${current.sentence.index}`, body));
    setChildren(saveStatus, "Saved");
  } catch (error) {
    setChildren(saveStatus);
    if (error instanceof RequestError && error.status === HTTP_CONFLICT) await reloadIfChanged();
    throw error;
  }
}

async function acceptSentence() {
  await submitAction("accept");
  const next = await fetchNextUnaccepted(current.sentence.index);
  if (next === null)
    setChildren(notice, createHint(`All trees are accepted. They are in ${current.file.acceptedName}.`));
  else await openSentence(next);
}

/** @param {OpenSentence} response */
function renderSentence(response) {
  const { file, sentence } = response;
  const isSameSentence = current?.sentence.index === sentence.index;
  const scrollPosition = isSameSentence ? { left: tree.drawing.scrollLeft, top: tree.drawing.scrollTop } : {};
  current = response;
  tree = new TreeDrawing(sentence);
  if (!getElement("section", "correct").hidden) history.replaceState(null, "", `#correct/${sentence.index + 1}`);
  const position = `Sentence ${(sentence.index + 1).toLocaleString("en")} of ${file.count.toLocaleString("en")}`;
  setChildren(
    getElement("h2", "position"),
    position,
    sentence.isAccepted && createElement("small", { className: "accepted" }, "accepted"),
  );
  setChildren(notice, sentence.error && createHint(`The model can't parse this sentence: ${sentence.error}`));
  setChildren(getElement("div", "draft"), tree.element);
  setChildren(getElement("div", "constraints"), ...sentence.constraints.map(createConstraintButton));
  addPointerHandlers();
  setSelection(isSameSentence ? restoreSelection(sentence, selected) : selectWords(sentence, 0, 0));
  tree.drawing.scrollTo({ left: 0, top: 0, ...scrollPosition });
  showList(response);
}

/** @param {Constraint} constraint */
function createConstraintButton({ kind, label, start, end }) {
  const words = current.sentence.words.slice(start, end);
  const text = (words.length > 4 ? [...words.slice(0, 2), "…", ...words.slice(-2)] : words).join(" ");
  const selectSpan = () => setSelection(selectWords(current.sentence, start, end - 1));
  return Object.assign(createButton(`${kind} ${label ?? ""} “${text}”`, selectSpan), { className: kind });
}

function addPointerHandlers() {
  for (const [index, word] of tree.words.entries()) {
    word.onpointerdown = (event) => {
      const extend =
        event.shiftKey || (event.pointerType === "touch" && selected.end === selected.start + 1 && hasTapped);
      hasTapped = event.pointerType === "touch" && !extend;
      setSelection(selectWords(current.sentence, extend ? selected.anchor : index, index));
    };
    word.onpointerenter = (event) => {
      if (event.buttons && event.pointerType === "mouse")
        setSelection(selectWords(current.sentence, selected.anchor, index));
    };
  }
  let hasTapped = false; // a touch drag scrolls, so a span is selected by tapping its first and last word
  for (const node of listEditableNodes(current.sentence)) {
    tree.groups.get(node)?.addEventListener("click", (event) => {
      setSelection(event.shiftKey ? selectWords(current.sentence, selected.anchor, node.end - 1) : selectNode(node));
    });
  }
}

/** @param {TreeSelection} selection */
function setSelection(selection) {
  const { file, sentence } = current;
  selected = selection;
  tree.highlight("selected", selection, selection.node);
  tree.scrollToNode(selection.node);
  if (selection.node) describeNode(selection.node, sentence);

  const edits = EDITS.map(({ name, key, help, isApplicable, action }) =>
    createCommandButton(name, key, help, isApplicable ? isApplicable(selection, sentence) : true, () =>
      action(selection, sentence).then(submitAction),
    ),
  );
  const showDifferences = async () => compareTrees(sentence.brackets, sentence.parsed);
  const compareButton = createCommandButton(
    "Compare",
    "d",
    "Compare with the model's parse",
    !sentence.error,
    showDifferences,
  );
  const acceptButton = sentence.isAccepted
    ? createCommandButton("Reopen", "a", "Take back the acceptance", true, () => submitAction("reopen"))
    : Object.assign(createCommandButton("Accept", "a", "Accept this tree, and go to the next", true, acceptSentence), {
        className: "primary",
      });
  setChildren(getElement("div", "tools"), ...edits, compareButton);
  setChildren(
    getElement("span", "navigation"),
    createCommandButton("Undo", "z", "Take back the last change", file.canUndo, () => submitAction("undo")),
    createCommandButton("Redo", "y", "Make it again", file.canRedo, () => submitAction("redo")),
    createCommandButton("Previous", "b", "The sentence before", sentence.index > 0, () =>
      openSentence(sentence.index - 1),
    ),
    createCommandButton("Next", "n", "The sentence after", sentence.index + 1 < file.count, () =>
      openSentence(sentence.index + 1),
    ),
    acceptButton,
  );
}

/**
 * Create a button with a keyboard shortcut. It ignores clicks while a task is pending.
 * @param {string} name @param {string} key @param {string} help @param {unknown} isApplicable @param {() => Promise<unknown>} task
 */
function createCommandButton(name, key, help, isApplicable, task) {
  const button = createButton(name, () => editor.ariaBusy !== "true" && enqueueTask(task), !isApplicable);
  Object.assign(button, { title: help, ariaKeyShortcuts: key, ariaLabel: name }).append(createElement("kbd", {}, key));
  buttonsByKey.set(key, button);
  return button;
}

/** @param {KeyboardEvent} event */
function handleKeyDown(event) {
  const isTyping = event.target instanceof Element && event.target.closest("dialog, select, input[type=number]");
  if (!current || isTyping || getElement("section", "correct").hidden || event.altKey) return;
  const key = event.key.toLowerCase() === "z" && event.shiftKey ? "y" : event.key.toLowerCase();
  if ((event.ctrlKey || event.metaKey) && key !== "z" && key !== "y") return;
  if (event.key.startsWith("Arrow")) setSelection(moveSelection(current.sentence, selected, event.key, event.shiftKey));
  else if (buttonsByKey.has(key)) buttonsByKey.get(key)?.click();
  else return;
  event.preventDefault();
}
