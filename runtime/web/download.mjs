// A file's bytes, in chunks, from wherever the caller has them.
import { IngotError, NO_WEIGHTS, kindOf } from "./errors.mjs";

export const isNode = typeof globalThis.process?.versions?.node === "string";

/** The name is not a literal, so a bundler for browsers does not look for the module. */
export function importFromNode(name) {
  const specifier = ["node", name].join(":");
  const loaded = globalThis.process.getBuiltinModule?.(specifier);
  return loaded ?? import(/* webpackIgnore: true */ /* @vite-ignore */ specifier);
}

export const isAddress = (source) => typeof source === "string" || typeof source?.href === "string";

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
export class Download {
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
