// The element types, and what a library says of its models. The layouts are those of include/ingot/abi.h.

const PORT_BYTES = 28;
export const SEQUENCE = 1;

/** By `ingot_dtype`'s code and bits. A float that JavaScript has no array for travels as its bits. */
const ELEMENT_TYPES = [
  ["int2", 0, 2, Int8Array],
  ["int4", 0, 4, Int8Array],
  ["int8", 0, 8, Int8Array],
  ["int16", 0, 16, Int16Array],
  ["int32", 0, 32, Int32Array],
  ["int64", 0, 64, BigInt64Array],
  ["uint2", 1, 2, Uint8Array],
  ["uint4", 1, 4, Uint8Array],
  ["uint8", 1, 8, Uint8Array],
  ["uint16", 1, 16, Uint16Array],
  ["uint32", 1, 32, Uint32Array],
  ["uint64", 1, 64, BigUint64Array],
  ["float16", 2, 16, Uint16Array],
  ["float32", 2, 32, Float32Array],
  ["float64", 2, 64, Float64Array],
  ["bfloat16", 4, 16, Uint16Array],
  ["bool", 6, 8, Uint8Array],
  ["float8_e4m3fn", 10, 8, Uint8Array],
  ["float8_e4m3fnuz", 11, 8, Uint8Array],
  ["float8_e5m2", 12, 8, Uint8Array],
  ["float8_e5m2fnuz", 13, 8, Uint8Array],
  ["float8_e8m0fnu", 14, 8, Uint8Array],
  ["float6_e2m3fn", 15, 6, Uint8Array],
  ["float6_e3m2fn", 16, 6, Uint8Array],
  ["float4_e2m1fn", 17, 4, Uint8Array],
  ["string", 128, 64, Array],
  ["picture", 129, 8, Array],
].map(([name, code, bits, ArrayType]) => ({ name, bits, ArrayType, dtype: code | (bits << 8) | (1 << 16) }));

export const typeNamed = (name) => ELEMENT_TYPES.find((type) => type.name === name);
export const typeOf = (dtype) => ELEMENT_TYPES.find((type) => type.dtype === dtype);

export function readSizes(memory, address, count) {
  return Array.from(memory.elements(BigInt64Array, address, count), Number);
}

export function readStrings(memory, address, count) {
  return Array.from({ length: count }, (_, index) => memory.text(...memory.words(address + 8 * index, 2)));
}

/** As `ingot_port_keys` finds them. */
function readKeys(memory, tensor) {
  const [data, , , , dtype, shape] = memory.words(tensor, 6);
  const [count] = readSizes(memory, shape, 1);
  const areStrings = typeOf(dtype).name === "string";
  return areStrings ? readStrings(memory, data, count) : [...memory.elements(BigInt64Array, data, count)];
}

function readPort(memory, address) {
  const [name, kind, optional, dtype, axes, sizes, axisNames] = memory.words(address, PORT_BYTES / 4);
  const rank = axes | 0;
  const nameOfAxis = (axis) => memory.text(memory.word(axisNames + 4 * axis)) || null;
  const shape = readSizes(memory, sizes, Math.max(rank, 0)).map((size, axis) => (size >= 0 ? size : nameOfAxis(axis)));
  const keys = rank > 0 ? memory.word(axisNames + 4 * rank) : 0;
  return Object.freeze({
    name: memory.text(name),
    dtype: typeOf(dtype).name,
    shape: rank < 0 ? null : Object.freeze(shape),
    isSequence: kind === SEQUENCE,
    isOptional: optional !== 0,
    keys: keys === 0 ? null : Object.freeze(readKeys(memory, keys)),
  });
}

export function readModel(memory, address) {
  const [name, inputs, inputCount, outputs, outputCount, metadata, metadataCount] = memory.words(address, 7);
  const list = (count, read) => Object.freeze(Array.from({ length: count }, (_, index) => read(index)));
  const texts = (start, count) => list(count, (index) => memory.text(memory.word(start + 4 * index)));
  const labels = memory.word(metadata + 8 * metadataCount + 4); // as `ingot_model_labels` finds them
  return {
    name: memory.text(name),
    inputs: list(inputCount, (index) => readPort(memory, inputs + index * PORT_BYTES)),
    outputs: list(outputCount, (index) => readPort(memory, outputs + index * PORT_BYTES)),
    metadata: Object.fromEntries(list(metadataCount, (index) => texts(metadata + 8 * index, 2))),
    labels: labels === 0 ? [] : texts(...memory.words(labels, 2)),
  };
}
