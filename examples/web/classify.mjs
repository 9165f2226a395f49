// Classify a picture in Node. Compile the model into this file's folder first:
//
//     ingot compile examples/digits/digits.onnx -o examples/web/digits.wasm
//     node examples/web/classify.mjs examples/digits/seven.pgm
import { readFile } from "node:fs/promises";
import { create } from "./digits.mjs";

const text = await readFile(process.argv[2], "utf8");
const levels = text.trim().split(/\s+/).slice(-64);
const image = { data: Float32Array.from(levels, (level) => level / 255), shape: [1, 1, 8, 8] };

const model = await create();
const [probabilities] = await model.run({ image });
const [best] = model.top(probabilities, 1);
console.log(`This is a ${best.index}, with probability ${best.score.toFixed(6)}`);
model.destroy();
