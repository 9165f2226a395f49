// A loaded .wasm file, and an instance of one of its models.
import { isAddress } from "./download.mjs";
import { FAILED, IngotError } from "./errors.mjs";
import { readFile } from "./file.mjs";
import { Arguments } from "./memory.mjs";
import { readModel } from "./ports.mjs";
import { Threads, sharesMemory, workerMaker } from "./threads.mjs";

const ABI_VERSION = 1;
const MODEL_API_BYTES = 24;
export const ERROR_BYTES = 512;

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
export async function holdLibrary(source, instructionSet) {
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

export class Instance {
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
