// File downloads.

import { createElement, createErrorMessage } from "./dom.js";
import { sendRequest } from "./http.js";

const PNG_SCALE = 3;
const MAX_CANVAS_WIDTH = 16_000; // pixels; every browser supports this width

/**
 * Create a menu that downloads a file in the selected format, and shows any error inline.
 * @param {string} title @param {Record<string, string>} formats a name for each suffix
 * @param {(suffix: string) => Promise<File>} createFile
 */
export function createSaveMenu(title, formats, createFile) {
  const options = Object.entries(formats).map(([suffix, name]) => new Option(name, suffix));
  const menu = createElement("select", { ariaLabel: title }, new Option(title, ""), ...options);
  const container = createElement("span", { className: "row end" }, menu);
  menu.onchange = async () => {
    container.querySelector(".error")?.remove();
    await createFile(menu.value).then(saveFile, (error) => container.append(createErrorMessage(error)));
    menu.value = "";
  };
  return container;
}

/** Fetch an attachment as a `File`. @param {string} path @param {object} [body] */
export async function fetchFile(path, body) {
  const response = await sendRequest(path, body);
  const name = response.headers.get("Content-Disposition")?.match(/filename="(.+)"/)?.[1];
  return new File([await response.blob()], name ?? "download");
}

/** @param {File} svg */
export async function toPng(svg) {
  const image = createElement("img", { src: URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" })) });
  await image.decode().finally(() => URL.revokeObjectURL(image.src));
  const scale = Math.min(PNG_SCALE, MAX_CANVAS_WIDTH / image.width);
  const canvas = new OffscreenCanvas(Math.floor(scale * image.width), Math.floor(scale * image.height));
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return new File([await canvas.convertToBlob()], svg.name.replace(/svg$/, "png"));
}

/** @param {File} file */
function saveFile(file) {
  const link = createElement("a", { href: URL.createObjectURL(file), download: file.name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
