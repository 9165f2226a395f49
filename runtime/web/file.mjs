// From the .wasm file to compiled code and a memory with the weights. src/toolchain/web_module.cpp gives the layout.
import { Download } from "./download.mjs";
import { OUT_OF_RESOURCES, UNSUPPORTED } from "./errors.mjs";
import { Memory, PAGE, takeSpareMemory } from "./memory.mjs";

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
export async function readFile(source, instructionSet, isShared) {
  const download = new Download(source);
  try {
    return await readParts(download, instructionSet, isShared);
  } catch (error) {
    throw error.name === "IngotError" ? error : download.failure(error.message, UNSUPPORTED, error);
  } finally {
    await download.close();
  }
}
