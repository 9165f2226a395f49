// product: compiled by Ingot 0.2.0. `create` is at the end of this file.

/** Every failure. `code` is that of the C API: 2 for an input that does not suit the model, 3 without memory. */
export class IngotError extends Error {
  readonly code: number;
}

/** The array for each element type. Narrow floats travel as their bits, and each element has at least a byte. */
export interface Arrays {
  float32: Float32Array;
  float64: Float64Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  bool: Uint8Array;
  string: string[];
  int2: Int8Array;
  int4: Int8Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint2: Uint8Array;
  uint4: Uint8Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  float8_e4m3fn: Uint8Array;
  float8_e4m3fnuz: Uint8Array;
  float8_e5m2: Uint8Array;
  float8_e5m2fnuz: Uint8Array;
  float8_e8m0fnu: Uint8Array;
  float6_e2m3fn: Uint8Array;
  float6_e3m2fn: Uint8Array;
  float4_e2m1fn: Uint8Array;
}

/** An output, in row-major order. It is the caller's to keep. */
export interface Tensor<Type extends keyof Arrays = keyof Arrays> {
  data: Arrays[Type];
  shape: number[];
  dtype: Type;
}

/** What is also taken where an input has that type. */
interface OtherArrays {
  uint8: Uint8ClampedArray;
  float16: { readonly [Symbol.toStringTag]: "Float16Array" };
  string: readonly string[];
}

export interface Input<Type extends keyof Arrays> {
  data: Arrays[Type] | (Type extends keyof OtherArrays ? OtherArrays[Type] : never);
  /** May be left out if the model fixes it, or if it has one axis. */
  shape?: readonly number[];
  dtype?: Type;
}

export type Texts = Input<"string"> | string | readonly string[];

/** An ImageData is one. Rows and planes follow each other with no gap, and alpha is not read. */
export interface Picture {
  data: Uint8Array | Uint8ClampedArray;
  width: number;
  height: number;
  /** Default: grey, rgb or rgba, by the bytes for each pixel. */
  format?: "rgb" | "bgr" | "rgba" | "bgra" | "grey" | "nv12" | "i420" | "yuy2";
  colours?: "bt601" | "bt709" | "bt601-full" | "bt709-full";
}

export type Pictures = Picture | readonly Picture[];

export interface Port {
  readonly name: string;
  readonly dtype: keyof Arrays | "picture";
  /** Each axis is a size, the name of a dynamic size, or null. It is null if the rank follows the data. */
  readonly shape: readonly (number | string | null)[] | null;
  readonly isSequence: boolean;
  readonly isOptional: boolean;
  /** Of a ZipMap output: what each column stands for. */
  readonly keys: readonly (string | bigint)[] | null;
}

/** A URL, or in Node a path; a Response or a Blob; or the bytes. */
export type Source = string | { href: string } | { arrayBuffer(): unknown } | ArrayBuffer | ArrayBufferView;

export interface Options {
  /** At most so many, the caller's among them; one where memory cannot be shared. Default: the cores, up to 8. */
  threads?: number;
  /** Default: the .wasm file beside the script. Models that come from one URL share their weights. */
  source?: Source | PromiseLike<Source>;
  /** Default: the best that the engine has. */
  instructionSet?: "baseline" | "relaxed";
}

interface Created {
  readonly threads: number;
  readonly instructionSet: "baseline" | "relaxed";
  /** Stops the threads, and gives up the memory. Any later call is an error. */
  destroy(): void;
}

export interface Model<Inputs, Outputs> extends Created {
  readonly name: string;
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  readonly metadata: Readonly<Record<string, string>>;
  readonly labels: readonly string[];
  /** Computes on the calling thread and the workers. The outputs come in the graph's order. */
  run(inputs: Inputs): Promise<Outputs>;
  /** The highest of one picture's or one text's scores, in order. The default count is 5. */
  top(
    scores: ArrayLike<number> | { data: ArrayLike<number>; shape?: readonly number[] },
    count?: number,
  ): { label: string | null; score: number; index: number }[];
  /** For a model with `--state`: forgets the earlier runs or, where each state grows, all but so many of its rows. */
  rewind(rows?: number): void;
}

export interface Message {
  role: string;
  content: string;
}

/** With none of these, the likeliest token is chosen each time. */
export interface Sampling {
  maxTokens?: number;
  temperature?: number;
  topK?: number;
  topP?: number;
  minP?: number;
  repetitionPenalty?: number;
  seed?: number;
  stop?: string | readonly string[];
  stopTokens?: ArrayLike<number>;
}

/** The pieces of an answer, in whole characters. Generating starts with the first `next`, and `break` ends it. */
export interface Answer extends AsyncIterableIterator<string> {
  /** Once it has ended: the ids that were generated, without the stop token. */
  readonly tokens: number[];
  readonly ending: "stop_token" | "stop_string" | "max_tokens" | "closed" | "error" | null;
}

/** One session: tokens, with the cache of their keys and values. Calls that overlap take turns. */
export interface LanguageModel extends Created {
  readonly vocabularySize: number;
  readonly contextLength: number;
  /** Adds no token. A special token in the text becomes its id. */
  encode(text: string): number[];
  decode(ids: ArrayLike<number>): string;
  /** What the chat template writes, up to where the assistant starts to speak. */
  chatPrompt(messages: readonly Message[]): string;
  /** The text that follows the prompt or, for a model with an encoder, answers it. */
  generate(prompt: string, options?: Sampling): Answer;
  /** The assistant's next message. Only what is new since the last call is computed. */
  chat(messages: readonly Message[], options?: Sampling): Answer;
  /** What Whisper hears in samples at 16 kHz. `language` is a code such as "en"; by default it is detected. */
  transcribe(samples: Float32Array, options?: Sampling & { language?: string }): Promise<string>;
  /** Adds tokens, and gives the logits after the last. A call that fails changes nothing. */
  append(ids: ArrayLike<number>): Promise<Float32Array>;
  /** Keeps the first `count` tokens. */
  rewind(count: number): Promise<void>;
}

export interface Inputs {
  /** x float32 [rows, 64] */
  "x": Input<"float32">;
}

export type Outputs = [
  /** product float32 [any, 64] */
  Tensor<"float32">,
  /** third float32 [any, 64] */
  Tensor<"float32">,
];

export function create(options?: Options & { model?: "product" }): Promise<Model<Inputs, Outputs>>;
