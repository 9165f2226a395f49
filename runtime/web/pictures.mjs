// From ImageData and its like to the structures of include/ingot/pictures.h.
import { INVALID_INPUT, IngotError, kindOf } from "./errors.mjs";

const PICTURE_BYTES = 56;
const FORMATS = ["rgb", "bgr", "rgba", "bgra", "grey", "nv12", "i420", "yuy2"];
const FORMAT_BY_CHANNELS = { 1: "grey", 3: "rgb", 4: "rgba" };
const COLOURS = ["bt601", "bt709", "bt601-full", "bt709-full"];

/** The bytes of a row, and the rows, of each plane. */
function planesOf(format, width, height) {
  const [pairs, halfHeight] = [Math.ceil(width / 2), Math.ceil(height / 2)];
  const rowBytes = { grey: width, nv12: width, i420: width, yuy2: 4 * pairs }[format] ?? format.length * width;
  const others = { nv12: [2 * pairs], i420: [pairs, pairs] }[format] ?? [];
  return [[rowBytes, height], ...others.map((bytes) => [bytes, halfHeight])];
}

function writePicture(held, address, picture, what) {
  const refuse = (reason) => new IngotError(`${what} ${reason}`, INVALID_INPUT);
  const { data, width, height, colours = COLOURS[0] } = picture ?? {};
  const isSide = (side) => Number.isInteger(side) && side > 0 && side < 2 ** 31;
  if (!["Uint8Array", "Uint8ClampedArray"].includes(kindOf(data)) || !isSide(width) || !isSide(height)) {
    throw refuse("must be an ImageData, or { data, width, height } with a Uint8Array and at least one pixel");
  }
  const format = picture.format ?? FORMAT_BY_CHANNELS[data.length / (width * height)];
  if (format === undefined) {
    throw refuse(`has ${data.length} bytes for ${width} by ${height} pixels; give 1, 3 or 4 for each, or the format`);
  }
  if (!FORMATS.includes(format) || !COLOURS.includes(colours)) {
    throw refuse(`has an unknown format or colours; those are ${FORMATS.join(", ")}, and ${COLOURS.join(", ")}`);
  }
  const planes = planesOf(format, width, height);
  const total = planes.reduce((sum, [bytes, rows]) => sum + bytes * rows, 0);
  if (data.length !== total) {
    throw refuse(`has ${data.length} bytes, but ${width} by ${height} pixels of ${format} have ${total}`);
  }
  let start = held.copy(data);
  held.memory.setWords(address, [FORMATS.indexOf(format) + 1, width, height]);
  planes.forEach(([bytes, rows], plane) => {
    held.memory.setWords(address + 12 + 4 * plane, [start]);
    held.memory.setWords(address + 24 + 8 * plane, [bytes]);
    start += bytes * rows;
  });
  held.memory.setWords(address + 48, [COLOURS.indexOf(colours)]);
}

/** Takes one picture or an array of them. Returns their address, and the shape. */
export function putPictures(held, given, what) {
  const pictures = Array.isArray(given) ? given : [given];
  const address = held.room(pictures.length * PICTURE_BYTES);
  for (const [index, picture] of pictures.entries()) {
    writePicture(held, address + index * PICTURE_BYTES, picture, `picture ${index} of ${what}`);
  }
  return [address, [pictures.length]];
}
