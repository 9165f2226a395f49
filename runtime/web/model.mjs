// What `create` returns. types.d.mts says what each member does.
import { INVALID_INPUT, IngotError, checkOptions, checkedCount, kindOf } from "./errors.mjs";
import { Instance, holdLibrary } from "./library.mjs";
import { defaultThreadCount } from "./threads.mjs";
import { VALUE_BYTES, readValue, writeValue } from "./values.mjs";

const MOST_THREADS = 1024;

// The workers of a model that is dropped would otherwise hold its memory for ever.
const dropped = new FinalizationRegistry((instance) => instance.destroy());

export class Model {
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
export async function createModel(Kind, options, ownFile) {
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
