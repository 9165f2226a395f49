/** Every failure. `code` is that of the C API. */
export class IngotError extends Error {
  constructor(message, code = INVALID_ARGUMENT, cause = undefined) {
    super(message, cause === undefined ? undefined : { cause });
    this.name = "IngotError";
    this.code = code;
  }
}

export const INVALID_ARGUMENT = 1;
export const INVALID_INPUT = 2;
export const OUT_OF_RESOURCES = 3;
export const UNSUPPORTED = 4;
export const FAILED = 6;
export const NO_WEIGHTS = 7;

/** The class of an object, also of one from another frame or context. */
export function kindOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

export function checkOptions(options, known) {
  if (kindOf(options) !== "Object") {
    throw new IngotError(`the options must be an object with some of ${known.join(", ")}, not ${kindOf(options)}`);
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw new IngotError(`unknown option '${unknown}'; the options are ${known.join(", ")}`);
  }
}

export function checkedCount(number, what, most = 2 ** 31 - 1) {
  if (!Number.isInteger(number) || number < 0 || number > most) {
    const given = typeof number === "number" ? number : kindOf(number);
    throw new IngotError(`${what} must be a whole number from 0 to ${most}, not ${given}`);
  }
  return number;
}
