// Between JavaScript's arrays and the C API's values. A sequence is an array, and an absent optional is null.
import { INVALID_INPUT, IngotError, kindOf } from "./errors.mjs";
import { asUtf8 } from "./memory.mjs";
import { putPictures } from "./pictures.mjs";
import { SEQUENCE, readSizes, readStrings, typeNamed, typeOf } from "./ports.mjs";

export const VALUE_BYTES = 56;
const TENSOR_AT = 8;
const ITEMS_AT = 48;
const NONE = 2;

const ALSO_ACCEPTED = { uint8: "Uint8ClampedArray", float16: "Float16Array" };

const countOf = (shape) => shape.reduce((count, size) => count * size, 1);
const refuse = (what, reason) => new IngotError(`${what} ${reason}`, INVALID_INPUT);

/** The number that the low bits of a byte stand for. */
function narrowed(byte, { bits, ArrayType }) {
  return ArrayType === Int8Array ? (byte << (32 - bits)) >> (32 - bits) : byte & ((1 << bits) - 1);
}

function packed(elements, type, what) {
  const bytes = new Uint8Array(Math.ceil((elements.length * type.bits) / 8));
  elements.forEach((element, index) => {
    if (narrowed(element, type) !== element) {
      throw refuse(what, `has ${element} at position ${index}, which is no ${type.name}; give one in each byte`);
    }
    const at = Math.floor((index * type.bits) / 8);
    const shifted = (element & ((1 << type.bits) - 1)) << ((index * type.bits) % 8);
    bytes[at] |= shifted;
    bytes[at + 1] |= shifted >> 8;
  });
  return bytes;
}

function unpacked(memory, address, count, type) {
  const bytes = memory.bytes(address, Math.ceil((count * type.bits) / 8));
  return type.ArrayType.from({ length: count }, (_, index) => {
    const at = Math.floor((index * type.bits) / 8);
    return narrowed((bytes[at] | (bytes[at + 1] << 8)) >> ((index * type.bits) % 8), type);
  });
}

function putStrings(held, texts, what) {
  const encoded = Array.from(texts, (text, index) => asUtf8(text, `string ${index} of ${what}`));
  let next = held.room(encoded.reduce((sum, { length }) => sum + length, 0));
  return held.words(
    encoded.flatMap((letters) => {
      held.memory.bytes(next).set(letters);
      return [(next += letters.length) - letters.length, letters.length];
    }),
  );
}

function putElements(held, data, type, what) {
  if (type.name === "string") {
    return putStrings(held, data, what);
  }
  if (type.name === "bool") {
    return held.copy(Uint8Array.from(data, Boolean));
  }
  return held.copy(type.bits < 8 ? packed(data, type, what) : data);
}

function checkedShape(given, port, what) {
  const isFixed = port.shape?.every((size) => typeof size === "number");
  const listed = given.shape ?? (isFixed ? port.shape : port.shape?.length === 1 ? [given.data.length] : undefined);
  const isList = Array.isArray(listed) || ArrayBuffer.isView(listed);
  const shape = isList ? Array.from(listed, (size) => (typeof size === "bigint" ? Number(size) : size)) : [NaN];
  if (!shape.every((size) => Number.isSafeInteger(size) && size >= 0)) {
    throw refuse(what, "needs a shape: an array of whole numbers, none of them negative");
  }
  if (countOf(shape) !== given.data.length) {
    throw refuse(what, `has ${given.data.length} elements, but the shape [${shape.join(", ")}] has ${countOf(shape)}`);
  }
  return shape;
}

/** Returns the address of the elements, and the shape. */
function putTensor(held, value, port, type, what) {
  if (type.name === "picture") {
    return putPictures(held, value, what);
  }
  const isBareText = type.name === "string" && (typeof value === "string" || Array.isArray(value));
  const given = isBareText ? { data: typeof value === "string" ? [value] : value } : value;
  if (given?.data === undefined) {
    throw refuse(what, `must be { data, shape }, but this ${kindOf(given)} has no data`);
  }
  const kind = kindOf(given.data);
  if (kind !== type.ArrayType.name && kind !== ALSO_ACCEPTED[type.name]) {
    throw refuse(what, `must be ${type.name}, whose data is ${type.ArrayType.name}, not ${kind}; convert it`);
  }
  if ((given.dtype ?? type.name) !== type.name) {
    throw refuse(what, `must be ${type.name}, not ${given.dtype}; convert it`);
  }
  const shape = checkedShape(given, port, what);
  return [putElements(held, given.data, type, what), shape];
}

function writeTensor(held, address, value, port, what) {
  const type = typeNamed(port.dtype);
  const [data, shape] = putTensor(held, value, port, type, what);
  const sizes = held.copy(BigInt64Array.from(shape, BigInt));
  held.memory.setWords(address + TENSOR_AT, [data, 0, 0, shape.length, type.dtype, sizes]);
}

/** Fills in the zeroed `ingot_value` at `address`. */
export function writeValue(held, address, value, port) {
  const what = `input '${port.name}'`;
  if (value === undefined || value === null) {
    if (!port.isOptional) {
      throw refuse(what, "is missing");
    }
    held.memory.setWords(address, [NONE]);
  } else if (port.isSequence) {
    if (!Array.isArray(value)) {
      throw refuse(what, `must be an array of tensors, not ${kindOf(value)}`);
    }
    const items = held.room(value.length * VALUE_BYTES);
    for (const [index, item] of value.entries()) {
      writeTensor(held, items + index * VALUE_BYTES, item, port, `item ${index} of ${what}`);
    }
    held.memory.setWords(address, [SEQUENCE]);
    held.memory.setWords(address + ITEMS_AT, [items, value.length]);
  } else {
    writeTensor(held, address, value, port, what);
  }
}

function readElements(memory, address, count, type) {
  if (type.name === "string") {
    return readStrings(memory, address, count);
  }
  return type.bits < 8 ? unpacked(memory, address, count, type) : memory.elements(type.ArrayType, address, count);
}

export function readValue(memory, address) {
  if (memory.word(address) === NONE) {
    return null;
  }
  if (memory.word(address) === SEQUENCE) {
    const [items, length] = memory.words(address + ITEMS_AT, 2);
    return Array.from({ length }, (_, index) => readValue(memory, items + index * VALUE_BYTES));
  }
  const [data, , , rank, dtype, sizes] = memory.words(address + TENSOR_AT, 6);
  const shape = readSizes(memory, sizes, rank);
  const type = typeOf(dtype);
  return { data: readElements(memory, data, countOf(shape), type), shape, dtype: type.name };
}
