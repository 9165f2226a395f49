// From JavaScript's ids, messages and options to the structures of include/ingot/language.h.
import { IngotError, checkOptions, checkedCount, kindOf } from "./errors.mjs";
import { asUtf8 } from "./memory.mjs";

const GENERATION_BYTES = 64;
const REAL_OPTIONS_AT = { repetitionPenalty: 12, temperature: 16, topP: 24, minP: 28 };
export const SAMPLING_OPTIONS = ["maxTokens", ...Object.keys(REAL_OPTIONS_AT), "topK", "seed", "stop", "stopTokens"];

// These three return an address and a length.

export function putText(held, text, what) {
  const letters = asUtf8(text, what);
  return [letters.length > 0 ? held.copy(letters) : held.room(1), letters.length]; // a length of 0 may mean terminated
}

export function putIds(held, ids) {
  if (!Array.isArray(ids) && !ArrayBuffer.isView(ids)) {
    throw new IngotError(`the ids must be an array of whole numbers, not ${kindOf(ids)}`);
  }
  return [held.words(Array.from(ids, (id) => checkedCount(id, "a token"))), ids.length];
}

export function putMessages(held, messages) {
  const isMessage = (message) => `${Object.keys(message ?? {}).sort()}` === "content,role";
  if (!Array.isArray(messages) || !Array.from(messages).every(isMessage)) {
    throw new IngotError('messages must be an array such as [{ role: "user", content: "Hello" }], and no more');
  }
  const fields = ({ role, content }) => [held.terminated(role, "a role"), ...putText(held, content, "a content")];
  return [held.words(messages.flatMap(fields)), messages.length];
}

export function putGeneration(held, options, known = SAMPLING_OPTIONS) {
  checkOptions(options, known);
  const zero = ["maxTokens", "topP", "repetitionPenalty"].find((name) => options[name] === 0);
  if (zero !== undefined) {
    throw new IngotError(`${zero} must be over 0; leave it out for none`); // in C a zero stands for no limit
  }
  const seed = checkedCount(options.seed ?? Math.floor(Math.random() * 2 ** 53), "seed", Number.MAX_SAFE_INTEGER);
  const stop = [options.stop ?? []].flat().map((text) => held.terminated(text, "a stop string"));
  const lists = [held.words(stop), stop.length, ...putIds(held, options.stopTokens ?? [])];
  const address = held.room(GENERATION_BYTES);
  held.memory.setWords(address + 8, [checkedCount(options.maxTokens ?? 0, "maxTokens")]);
  held.memory.setWords(address + 20, [checkedCount(options.topK ?? 0, "topK")]);
  held.memory.view.setBigUint64(address + 32, BigInt(seed), true);
  held.memory.setWords(address + 40, lists);
  for (const [name, at] of Object.entries(REAL_OPTIONS_AT)) {
    if (typeof (options[name] ?? 0) !== "number") {
      throw new IngotError(`${name} must be a number, not ${kindOf(options[name])}`);
    }
    held.memory.view.setFloat32(address + at, options[name] ?? 0, true);
  }
  return address;
}
