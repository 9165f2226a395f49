// Threads, as Web Workers or Node's.
//
// A worker starts only once this thread is idle, and a page's own thread may never sleep. The runtime's pool needs
// neither: the caller takes the share of a worker that is late, and spins for one that is nearly done.
import { importFromNode, isNode } from "./download.mjs";
import WORKER_SCRIPT from "./worker.mjs?text";

const STACK_BYTES = 1 << 20; // as the caller's, which runs the same kernels and traps if they need more
const STATES = { starting: 0, running: 1, ended: 2, failed: 3 };
const MOST_THREADS_BY_DEFAULT = 8;

export const sharesMemory = () => typeof SharedArrayBuffer === "function" && globalThis.crossOriginIsolated !== false;

export async function defaultThreadCount() {
  const system = isNode ? await importFromNode("os") : undefined;
  const cores = system?.availableParallelism?.() ?? system?.cpus().length ?? globalThis.navigator?.hardwareConcurrency;
  return Math.min(cores || 1, MOST_THREADS_BY_DEFAULT);
}

/** A function that makes a worker, and tells its argument whether that has started. */
export async function workerMaker() {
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

export class Threads {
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
