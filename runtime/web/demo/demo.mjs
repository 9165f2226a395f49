// Written by Ingot.
import { create } from "./model.mjs";

const SHOWN_SIDE = 900; // pixels of the canvas, along the picture's longer side
const MOST_BOXES = 100;

const find = (selector) => document.querySelector(selector);
const settings = JSON.parse(find("#settings").textContent);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const colourOf = (index) => `hsl(${(index * 137.5 + 25) % 360} 75% 42%)`;

function say(text, isFault = false) {
  find("#status").textContent = text;
  find("#status").classList.toggle("fault", isFault);
}

/** Each row has a name and a text, and may have a share for a bar and its colour. */
function list(heading, rows, note) {
  find("h2").textContent = heading;
  find("#note").textContent = note;
  const element = (tag, textContent = "") => Object.assign(document.createElement(tag), { textContent });
  const items = rows.map(({ name, text, share, colour = "" }) => {
    const item = element("li");
    item.append(element("span", name), element("span", text), ...(share === undefined ? [] : [element("div")]));
    item.style.setProperty("--share", percent(share ?? 0));
    item.style.setProperty("--colour", colour);
    return item;
  });
  find("#results").replaceChildren(...items);
}

function draw(bitmap, canvas, scale) {
  canvas.width = Math.max(1, Math.round(bitmap.width * scale));
  canvas.height = Math.max(1, Math.round(bitmap.height * scale));
  const context = canvas.getContext("2d");
  context.fillStyle = `rgb(${settings.background.join(" ")})`;
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingEnabled = scale < 4;
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return context;
}

/** For each axis, from a box's coordinates to the picture's pixels. A model's own boxes lie on what it was given. */
function placementOf({ width, height }) {
  const { fit } = settings;
  const [across, down] = [fit.width / width || 1, fit.height / height || 1];
  const byShortSide = fit.shortSide / Math.min(width, height);
  const even = {
    none: 1,
    cover: Math.max(across, down),
    contain: Math.min(across, down),
    shortSide: Math.min(byShortSide, fit.longestSide / Math.max(width, height) || Infinity),
  }[fit.scaling];
  const along = (own, scale, canvas) => (at) => (at - (canvas > 0 ? (canvas - own * scale) / 2 : 0)) / scale;
  return [along(width, even ?? across, fit.canvasWidth), along(height, even ?? down, fit.canvasHeight)];
}

function showBoxes(model, { boxes, scores, classes }, bitmap, context) {
  const scale = context.canvas.width / bitmap.width;
  const placement = placementOf(bitmap);
  const rows = model.top(scores.data, MOST_BOXES).map(({ score, index }) => {
    const number = Number(classes.data[index]);
    const corners = Array.from(boxes.data.subarray(4 * index, 4 * index + 4), (at, side) => placement[side % 2](at));
    const name = model.labels[number] ?? `class ${number}`;
    return { name, text: percent(score), share: score, colour: colourOf(number), corners };
  });
  Object.assign(context, { font: "600 20px system-ui, sans-serif", lineWidth: 3, textBaseline: "middle" });
  for (const { name, text, colour, corners } of [...rows].reverse()) {
    const [left, top, right, bottom] = corners.map((at) => at * scale);
    const caption = `${name} ${text}`;
    const width = context.measureText(caption).width + 12;
    const [x, y] = [Math.max(0, Math.min(left - 1.5, context.canvas.width - width)), Math.max(0, top - 28)];
    context.strokeStyle = context.fillStyle = colour;
    context.strokeRect(left, top, right - left, bottom - top);
    context.fillRect(x, y, width, 28);
    context.fillStyle = "white";
    context.fillText(caption, x + 6, y + 15);
  }
  const found = scores.data.length;
  list("Objects", rows, found > rows.length ? `The best ${rows.length} of ${found}.` : `${found} found.`);
}

function showClasses(model, scores) {
  const [best] = model.top(scores, 1);
  const areShares = scores.every((score) => score >= 0 && score <= 1);
  const total = scores.reduce((sum, score) => sum + Math.exp(score - best.score), 0);
  const rows = model.top(scores).map(({ label, score, index }) => {
    const share = areShares ? score : Math.exp(score - best.score) / total;
    return { name: label ?? `class ${index}`, text: percent(share), share };
  });
  list("Classes", rows, areShares ? "" : "After a softmax of the model's scores.");
}

function show(model, outputs, bitmap, context) {
  const named = (...names) => outputs[model.outputs.findIndex(({ name }) => names.includes(name))];
  const detections = { boxes: named("boxes"), scores: named("scores"), classes: named("classes", "labels") };
  const isRow = (output) =>
    ["float32", "float64"].includes(output?.dtype) && output.data.length === Math.max(2, ...output.shape);
  const { boxes, scores, classes } = detections;
  if (boxes?.dtype === "float32" && scores && classes && boxes.data.length === 4 * scores.data.length) {
    showBoxes(model, detections, bitmap, context);
  } else if (outputs.some(isRow)) {
    showClasses(model, outputs.find(isRow).data);
  } else {
    const rows = model.outputs.map(({ name, dtype }, at) => ({ name, text: `${dtype} [${outputs[at]?.shape ?? ""}]` }));
    list("Outputs", rows, "These are neither classes nor boxes. For YOLO or DETR, make the page with --detect.");
  }
}

async function look(file) {
  try {
    const bitmap = await createImageBitmap(file).catch(() => {
      throw new Error(`This browser cannot read ${file.name} as a picture.`);
    });
    const context = draw(bitmap, find("canvas"), SHOWN_SIDE / Math.max(bitmap.width, bitmap.height));
    find("canvas").hidden = false;
    list("Results", [], "");
    const model = await loading;
    say("Running…");
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    const pixels = draw(bitmap, document.createElement("canvas"), 1).getImageData(0, 0, bitmap.width, bitmap.height);
    const start = performance.now();
    const outputs = await model.run({ [model.inputs[0].name]: pixels });
    const taken = performance.now() - start;
    show(model, outputs, bitmap, context);
    say(`${file.name}, ${bitmap.width} × ${bitmap.height}: ${taken.toFixed(1)} ms ${threadsOf(model)}`);
  } catch (error) {
    say(error.message, true);
  }
}

const threadsOf = ({ threads }) => (threads === 1 ? "on one thread" : `on ${threads} threads`);

let lastLook = Promise.resolve();

function take([file]) {
  lastLook = file === undefined ? lastLook : lastLook.then(() => look(file));
}

document.title = find("h1").textContent = settings.title;
say("Loading the model…");
const loading = create();
loading.then(
  (model) => say(`Ready, ${threadsOf(model)}.`),
  (error) => say(error.message, true),
);

find("input").addEventListener("change", ({ target }) => {
  take(target.files);
  target.value = "";
});
addEventListener("paste", ({ clipboardData }) => take(clipboardData.files));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    find("#stage").classList.toggle("offered", type === "dragover");
    take(type === "drop" ? event.dataTransfer.files : []);
  });
}
