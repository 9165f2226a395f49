// What `create` returns for a language model. types.d.mts says what each member does.
import { ANSWER_BYTES, Answer } from "./answer.mjs";
import { IngotError, checkedCount, kindOf } from "./errors.mjs";
import { SAMPLING_OPTIONS, putGeneration, putIds, putMessages, putText } from "./generation.mjs";
import { Instance } from "./library.mjs";

export class LanguageModel {
  static suits = (library) => "ingot_language" in library.exports;
  #session;
  #tokenizer; // a second instance, so that text can be encoded while an answer streams
  #lastTurn = Promise.resolve();

  constructor(session) {
    const { library } = session;
    const tokenizer = new Instance(library, session.name, 1);
    session.cleanUps.push(destroyerOf(tokenizer));
    this.#session = session;
    this.#tokenizer = tokenizer;
    this.threads = session.threads;
    this.instructionSet = library.instructionSet;
    [this.vocabularySize, this.contextLength] = library.memory.words(library.call("ingot_language"), 2);
  }

  #inTurn = (work) => {
    const turn = this.#lastTurn.then(work);
    this.#lastTurn = turn.catch(() => {});
    return turn;
  };

  /** Calls a function with what `put` returns and a place for its result, which `read` then gets. */
  #call(instance, name, put, read) {
    return instance.library.withArguments((held) => {
      const result = held.room(ANSWER_BYTES);
      instance.call(name, ...put(held), result);
      return read(held.memory, ...held.memory.words(result, 2));
    });
  }

  encode(text) {
    const readIds = (memory, ids, count) => memory.words(ids, count);
    return this.#call(this.#tokenizer, "encode", (held) => putText(held, text, "the text"), readIds);
  }

  decode(ids) {
    return this.#call(this.#tokenizer, "decode", (held) => putIds(held, ids), readText);
  }

  chatPrompt(messages) {
    return this.#call(this.#tokenizer, "chat_prompt", (held) => putMessages(held, messages), readText);
  }

  append(ids) {
    const readLogits = (memory, logits) => memory.elements(Float32Array, logits, this.vocabularySize);
    return this.#inTurn(() => this.#call(this.#session, "append", (held) => [...putIds(held, ids), 0, 0], readLogits));
  }

  rewind(count) {
    return this.#inTurn(() => this.#session.call("rewind", checkedCount(count, "the count")));
  }

  generate(prompt, options = {}) {
    return new Answer(this.#session, this.#inTurn, false, (held) => putText(held, prompt, "the prompt"), options);
  }

  chat(messages, options = {}) {
    return new Answer(this.#session, this.#inTurn, true, (held) => putMessages(held, messages), options);
  }

  transcribe(samples, options = {}) {
    const put = (held) => {
      if (kindOf(samples) !== "Float32Array") {
        throw new IngotError(`the samples must be a Float32Array of one channel at 16 kHz, not ${kindOf(samples)}`);
      }
      const how = putGeneration(held, options, ["language", ...SAMPLING_OPTIONS]);
      const language = options.language === undefined ? 0 : held.terminated(options.language, "the language");
      return [held.copy(samples), samples.length, language, how];
    };
    return this.#inTurn(() => this.#call(this.#session, "transcribe", put, readText));
  }

  destroy() {
    this.#session.destroy();
  }
}

const readText = (memory, letters, length) => memory.text(letters, length);

/** Made out here, since a closure of the constructor would keep the model from being collected. */
const destroyerOf = (instance) => () => instance.destroy();
