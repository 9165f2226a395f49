// Values as JSON, to and from tests/helpers/javascript.py. A typed array is its class and its bytes in hexadecimal.

function fromHex(hex) {
  return Uint8Array.from({ length: hex.length / 2 }, (_, at) => parseInt(hex.slice(2 * at, 2 * at + 2), 16));
}

export function parse(json) {
  const revive = (_, value) => (value?.array ? new globalThis[value.array](fromHex(value.hex).buffer) : value);
  return JSON.parse(json, revive);
}

export function stringify(result) {
  return JSON.stringify(result ?? null, (_, value) => {
    if (!ArrayBuffer.isView(value)) {
      return typeof value === "bigint" ? Number(value) : value;
    }
    const bytes = new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
    const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
    return { array: value.constructor.name, hex };
  });
}

/** The message with which the work fails. */
export async function failure(work) {
  try {
    await work();
  } catch (error) {
    return error.name === "IngotError" ? error.message : `unexpected ${error.stack}`;
  }
  return "no failure";
}
