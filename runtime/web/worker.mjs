// A worker's whole script: it runs one function of the library, on a stack of its own. See threads.mjs for its states.
function serve({ module, memory, stack, entry, argument, state, states }, sayReady) {
  if (Atomics.compareExchange(state, 0, states.starting, states.running) !== states.starting) {
    return; // it comes too late, and the memory may be another's by now
  }
  let ending = states.failed;
  try {
    const calls = Object.fromEntries(WebAssembly.Module.imports(module).map(({ name }) => [name, () => 0]));
    calls.now_ms = () => performance.now();
    const { exports } = new WebAssembly.Instance(module, { env: { memory }, ingot: calls });
    exports.__stack_pointer.value = stack;
    sayReady();
    exports.__indirect_function_table.get(entry)(argument);
    ending = states.ended;
  } finally {
    Atomics.store(state, 0, ending);
  }
}

if (typeof postMessage === "function") {
  addEventListener("message", ({ data }) => serve(data, () => postMessage(0)));
} else {
  import("node:worker_threads").then(({ parentPort }) =>
    parentPort.once("message", (data) => serve(data, () => parentPort.postMessage(0))),
  );
}
