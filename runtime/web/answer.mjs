// A language model's answer, as an async iterator over runtime/language/stepwise.cpp.
import { putGeneration } from "./generation.mjs";
import { ERROR_BYTES } from "./library.mjs";
import { Arguments } from "./memory.mjs";

export const ANSWER_BYTES = 20;
const ENDINGS = ["stop_token", "stop_string", "closed", "max_tokens", "error"];

/** Lets a page paint and take events. A timer would wait for milliseconds. */
function nextTask() {
  return new Promise((resolve) => {
    if (typeof globalThis.setImmediate === "function") {
      globalThis.setImmediate(resolve);
    } else {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => resolve(port1.close());
      port2.postMessage(0);
    }
  });
}

/**
 * Generating starts with the first `next`, and then does not wait for the reader. So an answer that is dropped comes to
 * an end, and the session is free again.
 */
export class Answer {
  tokens = [];
  ending = null;
  #pieces;
  #arrived = [];
  #wake = () => {};
  #isClosed = false;

  /** `putPrompt` returns the address and the length of a text or of messages. `inTurn` waits for the session. */
  constructor(instance, inTurn, isChat, putPrompt, options) {
    this.#pieces = this.#read(() => inTurn(() => this.#generate(instance, isChat, putPrompt, options)));
  }

  [Symbol.asyncIterator]() {
    return this;
  }

  next() {
    return this.#pieces.next();
  }

  return() {
    this.#isClosed = true;
    return this.#pieces.return();
  }

  async *#read(start) {
    let isOver = false;
    const onEnd = () => this.#wake((isOver = true));
    const generating = start();
    generating.then(onEnd, onEnd);
    try {
      while (!isOver || this.#arrived.length > 0) {
        if (this.#arrived.length > 0) {
          yield this.#arrived.shift();
        } else {
          await new Promise((wake) => (this.#wake = wake));
        }
      }
    } finally {
      await generating;
    }
  }

  async #generate(instance, isChat, putPrompt, options) {
    const { library } = instance;
    const held = new Arguments(library.memory);
    let end = () => {};
    const cleanUp = () => end();
    instance.cleanUps.push(cleanUp);
    try {
      const [error, result] = [held.room(ERROR_BYTES), held.room(ANSWER_BYTES)];
      const given = [isChat, ...putPrompt(held), putGeneration(held, options), error];
      const tables = library.call("ingot_language_tables");
      const answer = library.call("ingot_begin_answer", tables, instance.handle, ...given);
      library.check(answer === 0 ? library.memory.word(error) : 0, error);
      const call = (name, ...numbers) => {
        library.onText = (piece) => this.#wake(this.#arrived.push(piece));
        const code = library.call(name, answer, ...numbers);
        library.onText = undefined; // or the library would keep the model from being collected
        return code;
      };
      end = () => library.hasFailed || call("ingot_end_answer", result);
      let goesOn = true;
      while (goesOn && !this.#isClosed) {
        goesOn = call("ingot_continue_answer") !== 0;
        await nextTask();
        void instance.library; // it may have been destroyed meanwhile
      }
      end = () => {};
      const code = call("ingot_end_answer", result);
      const [, , ids, count, ending] = library.memory.words(result, ANSWER_BYTES / 4);
      this.tokens = library.memory.words(ids, count);
      this.ending = goesOn ? "closed" : ENDINGS[ending];
      library.check(code, error);
    } catch (error) {
      this.ending = "error";
      throw error;
    } finally {
      instance.cleanUps = instance.cleanUps.filter((other) => other !== cleanUp);
      held.release();
    }
  }
}
