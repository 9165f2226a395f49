// Linear memory: who has which addresses, and reading and writing them.
import { INVALID_INPUT, IngotError, OUT_OF_RESOURCES, kindOf } from "./errors.mjs";

export const PAGE = 65536;
const GRAIN = 256; // more than any alignment that the runtime asks for

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export function asUtf8(text, what) {
  if (typeof text !== "string") {
    throw new IngotError(`${what} must be a string, not ${kindOf(text)}`, INVALID_INPUT);
  }
  const broken = text.search(/\p{Surrogate}/u);
  if (broken >= 0) {
    throw new IngotError(`${what} has half a surrogate pair at position ${broken}; use toWellFormed`, INVALID_INPUT);
  }
  return encoder.encode(text);
}

// A collector does not count the size of a shared memory, and would let hundreds of dead ones pile up.
let spareMemories = [];

/** One that a library has retired and that is not collected yet, with zeros in so many pages; or nothing. */
export function takeSpareMemory(pages) {
  const alive = spareMemories.map((reference) => reference.deref()).filter(Boolean);
  const spare = alive.find(({ buffer }) => buffer.byteLength >= pages * PAGE);
  spareMemories = alive.filter((other) => other !== spare).map((other) => new WeakRef(other));
  if (spare !== undefined) {
    new Uint8Array(spare.buffer, 0, pages * PAGE).fill(0);
  }
  return spare;
}

/** It can only grow, so what is given back is handed out again. Only the thread that made it allocates. */
export class Memory {
  #sizes = new Map();
  #gaps; // in the order of their addresses; no two touch
  #untouched; // all from here on is still zero

  /** The addresses from `start` on are free. */
  constructor(linear, start) {
    this.linear = linear;
    this.view = new DataView(linear.buffer);
    this.#untouched = linear.buffer.byteLength;
    this.#gaps = start < this.#untouched ? [{ start, end: this.#untouched }] : [];
  }

  /** For when no code will touch it again. */
  retire() {
    spareMemories.push(new WeakRef(this.linear));
  }

  /** The lowest gap that fits, or 0 if there is no memory. */
  allocate(wanted, isZeroed) {
    const size = Math.ceil(Math.max(wanted, 1) / GRAIN) * GRAIN;
    const gap = this.#gaps.find(({ start, end }) => end - start >= size || end === this.#untouched);
    const start = gap?.start ?? this.#untouched;
    if (!this.#reach(start + size)) {
      return 0;
    }
    if (gap !== undefined && (gap.start += size) >= gap.end) {
      this.#gaps.splice(this.#gaps.indexOf(gap), 1);
    }
    if (isZeroed) {
      this.bytes(start, Math.min(size, this.#untouched - start)).fill(0);
    }
    this.#untouched = Math.max(this.#untouched, start + size);
    this.#sizes.set(start, size);
    return start;
  }

  release(address) {
    const freed = { start: address, end: address + this.#sizes.get(address) };
    this.#sizes.delete(address);
    const before = this.#gaps.filter(({ end }) => end <= freed.start);
    const after = this.#gaps.slice(before.length);
    freed.start = before.at(-1)?.end === freed.start ? before.pop().start : freed.start;
    freed.end = after[0]?.start === freed.end ? after.shift().end : freed.end;
    this.#gaps = [...before, freed, ...after];
  }

  #reach(end) {
    if (end > this.view.byteLength) {
      try {
        this.linear.grow(Math.ceil((end - this.view.byteLength) / PAGE));
      } catch {
        return false;
      }
      this.view = new DataView(this.linear.buffer);
    }
    return true;
  }

  // A view lasts only until the next allocation.

  bytes(address, count) {
    return new Uint8Array(this.view.buffer, address, count);
  }

  word(address) {
    return this.view.getUint32(address, true);
  }

  words(address, count) {
    return Array.from({ length: count }, (_, index) => this.word(address + 4 * index));
  }

  setWords(address, words) {
    words.forEach((word, index) => this.view.setUint32(address + 4 * index, word, true));
  }

  /** The caller's own copy. */
  elements(ArrayType, address, count) {
    return new ArrayType(this.bytes(address, count * ArrayType.BYTES_PER_ELEMENT).slice().buffer);
  }

  /** Without a length it ends at a zero byte. */
  text(address, length = this.bytes(address).indexOf(0)) {
    return decoder.decode(this.bytes(address, length).slice()); // a decoder takes no shared memory
  }
}

/** What one call puts into the memory. Each method returns an address. */
export class Arguments {
  #addresses = [];

  constructor(memory) {
    this.memory = memory;
  }

  room(bytes, isZeroed = true) {
    const address = this.memory.allocate(bytes, isZeroed);
    if (address === 0) {
      throw new IngotError(`out of memory: the arguments need ${bytes} bytes`, OUT_OF_RESOURCES);
    }
    this.#addresses.push(address);
    return address;
  }

  copy(array) {
    const address = this.room(array.byteLength, false);
    if (array.byteLength > 0) {
      this.memory.bytes(address).set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
    }
    return address;
  }

  words(words) {
    return this.copy(Uint32Array.from(words));
  }

  terminated(text, what) {
    if (asUtf8(text, what).includes(0)) {
      throw new IngotError(`${what} holds a zero character; remove it`);
    }
    return this.copy(asUtf8(`${text}\0`, what));
  }

  release() {
    this.#addresses.splice(0).forEach((address) => this.memory.release(address));
  }
}
