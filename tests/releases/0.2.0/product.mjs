// product: compiled by Ingot 0.2.0. `create` is at the end of this file.

/** Every failure. `code` is that of the C API. */
class IngotError extends Error {
  constructor(message, code = INVALID_ARGUMENT, cause = undefined) {
    super(message, cause === undefined ? undefined : { cause });
    this.name = "IngotError";
    this.code = code;
  }
}

const INVALID_ARGUMENT = 1;
const INVALID_INPUT = 2;
const OUT_OF_RESOURCES = 3;
const UNSUPPORTED = 4;
const FAILED = 6;
const NO_WEIGHTS = 7;

/** The class of an object, also of one from another frame or context. */
function kindOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

function checkOptions(options, known) {
  if (kindOf(options) !== "Object") {
    throw new IngotError(`the options must be an object with some of ${known.join(", ")}, not ${kindOf(options)}`);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw new IngotError(`unknown option '${unknown}'; the options are ${known.join(", ")}`);
  }
}

function checkedCount(number, what, most = 2 ** 31 - 1) {
  if (!Number.isInteger(number) || number < 0 || number > most) {
    const given = typeof number === "number" ? number : kindOf(number);
    throw new IngotError(`${what} must be a whole number from 0 to ${most}, not ${given}`);
  }
  return number;
}

// A file's bytes, in chunks, from wherever the caller has them.

const isNode = typeof globalThis.process?.versions?.node === "string";

/** The name is not a literal, so a bundler for browsers does not look for the module. */
function importFromNode(name) {
  const specifier = ["node", name].join(":");
  const loaded = globalThis.process.getBuiltinModule?.(specifier);
  return loaded ?? import(/* webpackIgnore: true */ /* @vite-ignore */ specifier);
}

const isAddress = (source) => typeof source === "string" || typeof source?.href === "string";

async function* chunksOfFile(address) {
  const path = address.startsWith("file:") ? (await importFromNode("url")).fileURLToPath(address) : address;
  const file = await (await importFromNode("fs/promises")).open(path);
  try {
    const chunk = new Uint8Array(1 << 20);
    for (let read; (read = await file.read(chunk, 0, chunk.length)).bytesRead > 0; ) {
      yield chunk.subarray(0, read.bytesRead);
    }
  } finally {
    await file.close();
  }
}

async function* chunksOfResponse(response) {
  if (!response.ok) {
    throw new Error(`the server answered with status ${response.status}`);
  }
  const reader = response.body.getReader();
  try {
    for (let read; !(read = await reader.read()).done; ) {
      yield read.value;
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** Each chunk lasts until the next is asked for. */
async function* chunksOf(source) {
  if (isAddress(source)) {
    const address = source.href ?? source;
    const isFile = isNode && !/^(https?|data|blob):/i.test(address);
    yield* isFile ? chunksOfFile(address) : chunksOfResponse(await fetch(address));
  } else if (ArrayBuffer.isView(source)) {
    yield new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  } else if (kindOf(source).endsWith("ArrayBuffer")) {
    yield new Uint8Array(source);
  } else if (typeof source?.arrayBuffer === "function") {
    yield* chunksOfResponse("ok" in source ? source : new Response(source));
  } else {
    throw new Error(`the source must be a URL, a Response, a Blob or bytes, not ${kindOf(source)}`);
  }
}

/** Reads forwards, and holds one chunk at a time. */
class Download {
  #chunks;
  #chunk = new Uint8Array(0);
  #name;
  position = 0;

  constructor(source) {
    this.#chunks = chunksOf(source);
    const address = isAddress(source) ? (source.href ?? source) : source?.url;
    this.#name = address && !address.startsWith("data:") ? `'${address}'` : "the module";
  }

  failure(reason, code = NO_WEIGHTS, cause = undefined) {
    return new IngotError(`cannot load ${this.#name}: ${reason}`, code, cause);
  }

  /** Passes over `count` bytes, and copies them if there is a target. */
  async advance(count, target = undefined) {
    for (let done = 0; done < count; ) {
      if (this.#chunk.length === 0) {
        const next = await this.#chunks.next().catch((error) => {
          throw this.failure(error.message, NO_WEIGHTS, error);
        });
        if (next.done) {
          throw this.failure("it is truncated; copy or compile it again");
        }
        this.#chunk = next.value;
      }
      const part = this.#chunk.subarray(0, count - done);
      target?.set(part, done);
      this.#chunk = this.#chunk.subarray(part.length);
      done += part.length;
    }
    this.position += count;
    return target;
  }

  read(count) {
    return this.advance(count, new Uint8Array(count));
  }

  /** A browser keeps only a whole response in its cache. */
  async finish() {
    await this.#chunks.next().catch(() => {});
  }

  async close() {
    await this.#chunks.return();
  }
}

// Linear memory: who has which addresses, and reading and writing them.

const PAGE = 65536;
const GRAIN = 256; // more than any alignment that the runtime asks for

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

function asUtf8(text, what) {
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
function takeSpareMemory(pages) {
  const alive = spareMemories.map((reference) => reference.deref()).filter(Boolean);
  const spare = alive.find(({ buffer }) => buffer.byteLength >= pages * PAGE);
  spareMemories = alive.filter((other) => other !== spare).map((other) => new WeakRef(other));
  if (spare !== undefined) {
    new Uint8Array(spare.buffer, 0, pages * PAGE).fill(0);
  }
  return spare;
}

/** It can only grow, so what is given back is handed out again. Only the thread that made it allocates. */
class Memory {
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
class Arguments {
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

// From the .wasm file to compiled code and a memory with the weights. src/toolchain/web_module.cpp gives the layout.

const LAYOUT_VERSION = 1;
const PREAMBLE = "\0asm\x01\0\0\0";
const INDEX_NAME = "\x05ingot";
const MEMORY_IMPORT = "\x03env\x06memory\x02";
const SHARED_FLAG = 2;
const MOST_PAGES = 65280; // a stack that overflows wraps to the addresses above these, and so traps

const asLetters = (bytes) => String.fromCharCode(...bytes);
const asBytes = (letters) => Uint8Array.from(letters, (letter) => letter.charCodeAt(0));

function readLeb128(bytes, at) {
  return bytes[at] < 128 ? bytes[at] : bytes[at] - 128 + 128 * readLeb128(bytes.subarray(at + 1, at + 5), 0);
}

async function readIndex(download) {
  const isModule = asLetters(await download.read(PREAMBLE.length)) === PREAMBLE;
  const section = isModule ? await download.read(6 + INDEX_NAME.length) : [];
  if (section[0] !== 0 || asLetters(section.subarray(6)) !== INDEX_NAME) {
    throw download.failure(
      isModule
        ? "it was not made by Ingot, or has lost its custom sections; keep it away from wasm-opt and wasm-strip"
        : "it is not WebAssembly; see that the server has the file, and does not answer with a page",
    );
  }
  const index = JSON.parse(asLetters(await download.read(readLeb128(section, 1) - INDEX_NAME.length)));
  if (index.version !== LAYOUT_VERSION) {
    throw download.failure("another release of Ingot made it; use the script that was written with it", UNSUPPORTED);
  }
  return index;
}

/** Makes the code import a memory that is shared or is not, and returns the pages that it needs. */
function adaptToMemory(code, isShared) {
  const wanted = asBytes(MEMORY_IMPORT);
  const flags = code.findIndex((_, at) => wanted.every((byte, next) => code[at + next] === byte)) + wanted.length;
  code[flags] = isShared ? code[flags] | SHARED_FLAG : code[flags] & ~SHARED_FLAG;
  return readLeb128(code, flags + 1);
}

/** A shared memory reserves its largest size, which a phone may refuse. */
function makeMemory(download, initial, shared) {
  const spare = takeSpareMemory(initial);
  if (spare !== undefined) {
    return spare;
  }
  for (let maximum = MOST_PAGES; maximum >= initial; maximum = Math.floor(maximum / 2)) {
    try {
      return new WebAssembly.Memory({ initial, maximum, shared });
    } catch {
      continue;
    }
  }
  throw download.failure(`out of memory: its weights need ${initial * PAGE} bytes`, OUT_OF_RESOURCES);
}

async function readParts(download, instructionSet, isShared) {
  const index = await readIndex(download);
  const origin = download.position;
  const readPart = async ({ at, bytes }, target) => {
    await download.advance(origin + at - download.position);
    await download.advance(bytes, target);
  };
  let chosen;
  for (const form of index.forms.filter(({ name }) => name === (instructionSet ?? name))) {
    const code = new Uint8Array(PREAMBLE.length + form.bytes);
    code.set(asBytes(PREAMBLE));
    await readPart(form, code.subarray(PREAMBLE.length));
    const pages = adaptToMemory(code, isShared);
    chosen = WebAssembly.validate(code) ? { name: form.name, code, pages } : chosen;
  }
  if (chosen === undefined) {
    throw download.failure(
      `it has no ${instructionSet === undefined ? "" : `${instructionSet} `}code that this engine can run; it was ` +
        `compiled for ${index.forms.map(({ name }) => name).join(", ")}, and baseline needs WebAssembly's SIMD`,
      UNSUPPORTED,
    );
  }
  const memory = makeMemory(download, chosen.pages, isShared);
  const [module] = await Promise.all([
    WebAssembly.compile(chosen.code),
    readPart(index.weights, new Uint8Array(memory.buffer, index.weights.address, index.weights.bytes)),
  ]);
  await download.finish();
  return { module, memory: new Memory(memory, chosen.pages * PAGE), instructionSet: chosen.name };
}

/** Without `instructionSet`, takes the last form of the code that the engine accepts. */
async function readFile(source, instructionSet, isShared) {
  const download = new Download(source);
  try {
    return await readParts(download, instructionSet, isShared);
  } catch (error) {
    throw error.name === "IngotError" ? error : download.failure(error.message, UNSUPPORTED, error);
  } finally {
    await download.close();
  }
}

// The element types, and what a library says of its models. The layouts are those of include/ingot/abi.h.

const PORT_BYTES = 28;
const SEQUENCE = 1;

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

const typeNamed = (name) => ELEMENT_TYPES.find((type) => type.name === name);
const typeOf = (dtype) => ELEMENT_TYPES.find((type) => type.dtype === dtype);

function readSizes(memory, address, count) {
  return Array.from(memory.elements(BigInt64Array, address, count), Number);
}

function readStrings(memory, address, count) {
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

function readModel(memory, address) {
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

const WORKER_SCRIPT = "// A worker's whole script: it runs one function of the library, on a stack of its own. See threads.mjs for its states.\nfunction serve({ module, memory, stack, entry, argument, state, states }, sayReady) {\n  if (Atomics.compareExchange(state, 0, states.starting, states.running) !== states.starting) {\n    return; // it comes too late, and the memory may be another's by now\n  }\n  let ending = states.failed;\n  try {\n    const calls = Object.fromEntries(WebAssembly.Module.imports(module).map(({ name }) => [name, () => 0]));\n    calls.now_ms = () => performance.now();\n    const { exports } = new WebAssembly.Instance(module, { env: { memory }, ingot: calls });\n    exports.__stack_pointer.value = stack;\n    sayReady();\n    exports.__indirect_function_table.get(entry)(argument);\n    ending = states.ended;\n  } finally {\n    Atomics.store(state, 0, ending);\n  }\n}\n\nif (typeof postMessage === \"function\") {\n  addEventListener(\"message\", ({ data }) => serve(data, () => postMessage(0)));\n} else {\n  import(\"node:worker_threads\").then(({ parentPort }) =>\n    parentPort.once(\"message\", (data) => serve(data, () => parentPort.postMessage(0))),\n  );\n}\n";

// Threads, as Web Workers or Node's.
//
// A worker starts only once this thread is idle, and a page's own thread may never sleep. The runtime's pool needs
// neither: the caller takes the share of a worker that is late, and spins for one that is nearly done.

const STACK_BYTES = 1 << 20; // as the caller's, which runs the same kernels and traps if they need more
const STATES = { starting: 0, running: 1, ended: 2, failed: 3 };
const MOST_THREADS_BY_DEFAULT = 8;

const sharesMemory = () => typeof SharedArrayBuffer === "function" && globalThis.crossOriginIsolated !== false;

async function defaultThreadCount() {
  const system = isNode ? await importFromNode("os") : undefined;
  const cores = system?.availableParallelism?.() ?? system?.cpus().length ?? globalThis.navigator?.hardwareConcurrency;
  return Math.min(cores || 1, MOST_THREADS_BY_DEFAULT);
}

/** A function that makes a worker, and tells its argument whether that has started. */
async function workerMaker() {
  if (isNode && typeof Worker !== "function") {
    const { Worker } = await importFromNode("worker_threads");
    return (report) => {
      const worker = new Worker(WORKER_SCRIPT, { eval: true, execArgv: [] });
      worker.on("error", () => report(false));
      return worker.once("message", () => {
        worker.unref(); // so that a program that is done ends
        report(true);
      });
    };
  }
  // A script of its own would have to be found by each bundler, and could not come from another origin.
  return (report) => {
    const address = URL.createObjectURL(new Blob([WORKER_SCRIPT], { type: "text/javascript" }));
    const onNews = (event) => {
      URL.revokeObjectURL(address);
      report(event.type === "message");
    };
    return Object.assign(new Worker(address, { type: "module" }), { onmessage: onNews, onerror: onNews });
  };
}

class Threads {
  #module;
  #memory;
  #makeWorker;
  #byStack = new Map();
  #starting = [];

  constructor(module, memory, makeWorker) {
    this.#module = module;
    this.#memory = memory;
    this.#makeWorker = makeWorker;
  }

  /** Returns a handle, or 0 if there is no memory. */
  start(entry, argument) {
    const stack = this.#memory.allocate(STACK_BYTES, false);
    if (stack !== 0) {
      const thread = { state: new Int32Array(new SharedArrayBuffer(4)) };
      this.#byStack.set(stack, thread);
      const job = { module: this.#module, memory: this.#memory.linear, entry, argument, states: STATES };
      const started = new Promise((report) => {
        thread.worker = this.#makeWorker(report);
        thread.worker.postMessage({ ...job, stack: stack + STACK_BYTES, state: thread.state });
      });
      this.#starting.push(started.catch(() => false));
    }
    return stack;
  }

  /** Calls `work`, and then gives its result and whether the threads that it asked for have all started. */
  async starting(work) {
    this.#starting = [];
    const result = work();
    return [result, (await Promise.all(this.#starting.splice(0))).every(Boolean)];
  }

  join(stack) {
    const { state, worker } = this.#byStack.get(stack);
    while (Atomics.compareExchange(state, 0, STATES.starting, STATES.ended) === STATES.running) {
      continue;
    }
    worker?.terminate();
    this.#byStack.delete(stack);
    this.#memory.release(stack);
  }

  /** For one who waits for a worker, which would otherwise be for ever. */
  check() {
    if ([...this.#byStack.values()].some(({ state }) => Atomics.load(state, 0) === STATES.failed)) {
      throw new Error("a worker has failed");
    }
  }

  abandon() {
    this.#byStack.forEach(({ worker }) => worker?.terminate());
  }
}

// A loaded .wasm file, and an instance of one of its models.

const ABI_VERSION = 1;
const MODEL_API_BYTES = 24;
const ERROR_BYTES = 512;

class Library {
  #failure;
  onText; // gets the pieces of a language model's answer

  static async load(source, wantedSet) {
    const isShared = sharesMemory();
    const { module, memory, instructionSet } = await readFile(source, wantedSet, isShared);
    const library = new Library();
    library.instructionSet = instructionSet;
    library.isShared = isShared;
    library.memory = memory;
    library.threads = new Threads(module, memory, isShared ? await workerMaker() : undefined);
    const imports = { env: { memory: memory.linear }, ingot: library.#systemCalls() };
    library.exports = (await WebAssembly.instantiate(module, imports)).exports;
    return library;
  }

  /** What runtime/os/wasm.cpp and runtime/language/stepwise.cpp import. Addresses arrive signed. */
  #systemCalls() {
    return {
      allocate: (bytes) => this.memory.allocate(bytes, true),
      release: (address) => this.memory.release(address >>> 0),
      start_thread: (entry, argument) => this.threads.start(entry, argument),
      join_thread: (handle) => this.threads.join(handle >>> 0),
      check_threads: () => this.threads.check(),
      now_ms: () => performance.timeOrigin + performance.now(),
      local_ms: () => Date.now() - new Date().getTimezoneOffset() * 60_000,
      on_text: (address, length) => this.onText(this.memory.text(address >>> 0, length)),
    };
  }

  get hasFailed() {
    return this.#failure !== undefined;
  }

  /** After a trap nothing in the memory can be trusted, so every later call fails too. */
  call(name, ...numbers) {
    try {
      if (!this.hasFailed) {
        return this.exports[name](...numbers) >>> 0;
      }
    } catch (cause) {
      const message = `the library has crashed (${cause.message}); create the model again`;
      this.#failure = new IngotError(message, FAILED, cause);
      this.threads.abandon();
    }
    throw this.#failure;
  }

  models() {
    const [, , apis, count] = this.memory.words(this.call("ingot_library", ABI_VERSION), 4);
    return Array.from({ length: count }, (_, index) => {
      const describe = this.exports.__indirect_function_table.get(this.memory.word(apis + index * MODEL_API_BYTES));
      return readModel(this.memory, describe() >>> 0);
    });
  }

  /** Calls `work` with room for arguments. */
  withArguments(work) {
    const held = new Arguments(this.memory);
    try {
      return work(held);
    } finally {
      held.release();
    }
  }

  check(code, error) {
    if (code !== 0) {
      throw new IngotError(this.memory.text(error + 4), code);
    }
  }

  /** For a function whose last parameter is an `ingot_error`. */
  callChecked(name, ...numbers) {
    this.withArguments((held) => {
      const error = held.room(ERROR_BYTES);
      this.check(this.call(name, ...numbers, error), error);
    });
  }
}

const librariesInUse = new Map();

/** The models that come from one address share its weights. Returns the library, and a function that gives it up. */
async function holdLibrary(source, instructionSet) {
  const key = isAddress(source) ? JSON.stringify([source.href ?? source, instructionSet]) : Symbol();
  if (!librariesInUse.has(key) || librariesInUse.get(key).library?.hasFailed) {
    librariesInUse.set(key, { loading: Library.load(source, instructionSet), users: 0 });
  }
  const entry = librariesInUse.get(key);
  const letGo = () => {
    if (--entry.users === 0 && librariesInUse.get(key) === entry) {
      librariesInUse.delete(key);
      if (entry.library?.hasFailed === false) {
        entry.library.memory.retire();
      }
    }
  };
  ++entry.users;
  try {
    entry.library = await entry.loading;
  } catch (error) {
    letGo();
    throw error;
  }
  return [entry.library, letGo];
}

class Instance {
  #library;
  cleanUps = []; // `destroy` runs them, the last first

  /** If its workers cannot start, as where a page's policy forbids them, it has one thread. */
  static async create(library, name, threads) {
    const count = library.isShared ? threads : 1;
    const [instance, haveStarted] = await library.threads.starting(() => new Instance(library, name, count));
    if (haveStarted) {
      return instance;
    }
    instance.destroy();
    return new Instance(library, name, 1);
  }

  constructor(library, name, threads) {
    this.#library = library;
    this.name = name;
    this.threads = threads;
    this.handle = library.withArguments((held) => {
      const setting = held.words(["instruction_set", library.instructionSet].map((text) => held.terminated(text)));
      const created = held.room(4);
      library.callChecked(`${name}_create`, held.words([threads, 0, setting, 1]), created);
      return library.memory.word(created);
    });
    this.cleanUps.push(() => library.hasFailed || library.call(`${name}_destroy`, this.handle));
  }

  get library() {
    if (this.#library === undefined) {
      throw new IngotError("the model is destroyed; create it again");
    }
    return this.#library;
  }

  call(name, ...numbers) {
    this.library.callChecked(`${this.name}_${name}`, this.handle, ...numbers);
  }

  destroy() {
    while (this.cleanUps.length > 0) {
      this.cleanUps.pop()();
    }
    this.#library = undefined;
  }
}

// From ImageData and its like to the structures of include/ingot/pictures.h.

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
function putPictures(held, given, what) {
  const pictures = Array.isArray(given) ? given : [given];
  const address = held.room(pictures.length * PICTURE_BYTES);
  for (const [index, picture] of pictures.entries()) {
    writePicture(held, address + index * PICTURE_BYTES, picture, `picture ${index} of ${what}`);
  }
  return [address, [pictures.length]];
}

// Between JavaScript's arrays and the C API's values. A sequence is an array, and an absent optional is null.

const VALUE_BYTES = 56;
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
function writeValue(held, address, value, port) {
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

function readValue(memory, address) {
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

// What `create` returns. types.d.mts says what each member does.

const MOST_THREADS = 1024;

// The workers of a model that is dropped would otherwise hold its memory for ever.
const dropped = new FinalizationRegistry((instance) => instance.destroy());

class Model {
  static suits = (library) => !("ingot_language" in library.exports);
  #instance;

  constructor(instance, about) {
    this.#instance = instance;
    Object.assign(this, about, { threads: instance.threads, instructionSet: instance.library.instructionSet });
  }

  // Nothing here waits, so calls that overlap take their turns in order, and the inputs are read before it returns.
  async run(feeds) {
    const { library } = this.#instance;
    const names = this.inputs.map(({ name }) => name);
    const listed = () => names.map((name) => `'${name}'`).join(", ");
    if (kindOf(feeds) !== "Object") {
      throw new IngotError(`run takes an object with the inputs ${listed()}, not ${kindOf(feeds)}`, INVALID_INPUT);
    }
    const unknown = Object.keys(feeds).find((name) => !names.includes(name));
    if (unknown !== undefined) {
      throw new IngotError(`the model has no input '${unknown}'; its inputs are ${listed()}`, INVALID_INPUT);
    }
    return library.withArguments((held) => {
      const [inputs, outputs] = [this.inputs, this.outputs].map(({ length }) => held.room(length * VALUE_BYTES));
      this.inputs.forEach((port, index) => {
        writeValue(held, inputs + index * VALUE_BYTES, Object.hasOwn(feeds, port.name) ? feeds[port.name] : null, port);
      });
      this.#instance.call("run_values", inputs, this.inputs.length, outputs, this.outputs.length, 0, 0);
      return this.outputs.map((_, index) => readValue(library.memory, outputs + index * VALUE_BYTES));
    });
  }

  top(scores, count = 5) {
    const row = scores?.data ?? scores;
    const isNumbers = Array.isArray(row) ? row.every((score) => typeof score === "number") : ArrayBuffer.isView(row);
    if (!isNumbers || /float(16|\d_)/.test(scores.dtype)) {
      throw new IngotError("top takes a tensor or an array of numbers, and not the bits of narrow floats");
    }
    if (row.length !== Math.max(...(scores.shape ?? [row.length]))) {
      throw new IngotError(`top takes one score for each class, not the shape [${scores.shape}]; give one row`);
    }
    const labels = this.labels.length === row.length ? this.labels : [];
    return Array.from(row, (score, index) => ({ label: labels[index] ?? null, score: Number(score), index }))
      .filter(({ score }) => !Number.isNaN(score))
      .sort((first, second) => second.score - first.score || first.index - second.index)
      .slice(0, checkedCount(count, "the count"));
  }

  rewind(rows = 0) {
    if (!(`${this.name}_rewind` in this.#instance.library.exports)) {
      throw new IngotError("the model keeps no state; compile it with --state PAST=PRESENT");
    }
    this.#instance.call("rewind", checkedCount(rows, "rows"));
  }

  destroy() {
    this.#instance.destroy();
  }
}

function chooseModel(library, wanted) {
  const models = library.models().slice(0, Model.suits(library) ? undefined : 1); // an encoder is not the caller's
  const chosen = wanted === undefined && models.length === 1 ? models[0] : models.find(({ name }) => name === wanted);
  if (chosen === undefined) {
    throw new IngotError(`choose a model with the option model: ${models.map(({ name }) => name).join(", ")}`);
  }
  return chosen;
}

/** `Kind` is the class to make. `ownFile` gives the default source, and is not called where there is another. */
async function createModel(Kind, options, ownFile) {
  checkOptions(options, ["threads", "source", "model", "instructionSet"]);
  const threads = checkedCount(options.threads ?? 0, "threads", MOST_THREADS) || (await defaultThreadCount());
  const [library, letGo] = await holdLibrary(await (options.source ?? ownFile()), options.instructionSet);
  let instance;
  try {
    if (!Kind.suits(library)) {
      throw new IngotError("only one of this script and the module is a language model's; use the two of one compile");
    }
    const about = chooseModel(library, options.model);
    instance = await Instance.create(library, about.name, threads);
    const model = new Kind(instance, about);
    instance.cleanUps.unshift(letGo);
    dropped.register(model, instance);
    return model;
  } catch (error) {
    instance?.destroy();
    letGo();
    throw error;
  }
}

export { IngotError };

export function create(options = {}) {
  return createModel(Model, options, () => new URL("./product.wasm", import.meta.url));
}
