/** Highlighting for kernel templates: OpenCL C and CUDA C++, with the workbench's directives. */

import { LanguageSupport, StreamLanguage, StreamParser, StringStream } from '@codemirror/language';
import { clike } from '@codemirror/legacy-modes/mode/clike';

import { declarations, DIRECTIVE, divides, IScope } from './directives';
import { MAGIC } from './magic';

export const MIME_TYPE = 'text/x-gpukernel';
export const FILE_ENDINGS = ['cl', 'opencl', 'cu', 'cuh'];

const words = (text: string) => Object.fromEntries(text.split(/\s+/).map(word => [word, true]));

const KEYWORDS = words(`auto break case class const constexpr continue default do else enum extern
  for goto if inline namespace operator reinterpret_cast restrict return sizeof static
  static_assert static_cast struct switch template typedef typename union using volatile while asm
  kernel global local constant private __kernel __global __local __constant __private
  __attribute__ __global__ __device__ __shared__ __constant__ __restrict__ __forceinline__
  __launch_bounds__`);
const TYPE =
  /^(?:(?:u?(?:char|short|int|long)|half|float|double)(?:[12348]|16)?|void|bool|(?:un)?signed|\w+_t|__half2?|__nv_\w+)$/;
const BUILT_IN =
  /^(?:get_(?:global|local|group|num|work)_\w+|barrier|CLK_\w+|v(?:load|store)\w+|atomic\w+|(?:convert|as)_\w+|threadIdx|blockIdx|blockDim|gridDim|__\w+)$/;

/** `#pragma wb NAME` stands out, and the rest of its line is read as expressions. */
function preprocessor(stream: StringStream): string | false {
  if (stream.string.slice(0, stream.start).trim()) {
    return false;
  }
  if (stream.match(/^\s*pragma\s+wb\b\s*\w*/)) {
    return 'keyword';
  }
  stream.match(/^\s*(?:include\s*<[^>]*>|\w*)/);
  return 'meta';
}

interface IState extends IScope {
  /** The earlier lines of a directive that a backslash continues. */
  continued: string;
}

/** In a directive, `//` may be a division. */
function slash(stream: StringStream, state: IState): string | false {
  const before = state.continued + stream.string.slice(0, stream.start);
  const after = stream.string.slice(stream.start + 2);
  if (stream.peek() === '/' && divides(before, after, state)) {
    stream.next();
    return 'operator';
  }
  return false;
}

/** Keep what a later `//` needs to know of the line that has just been read. */
function endLine(text: string, state: IState): void {
  const line = state.continued + text;
  const continues = DIRECTIVE.test(line) && /\\\s*$/.test(line);
  state.continued = continues ? line.replace(/\\\s*$/, ' ') : '';
  state.includes ||= /^\s*#\s*include/.test(line);
  state.names = state.names.concat(declarations(line).map(({ name }) => name));
}

const c = clike({
  name: 'gpukernel',
  keywords: KEYWORDS,
  blockKeywords: words('case do else for if struct switch while'),
  atoms: words('true false NULL nullptr NAN INFINITY'),
  // JupyterLab's themes have a colour for built-ins, but none for types.
  isReservedIdentifier: word => TYPE.test(word) || BUILT_IN.test(word),
  // A directive ends without a semicolon, which would indent the line after it.
  indentStatements: false,
  hooks: {
    '#': preprocessor,
    '/': slash,
    '@': (stream: StringStream) => (stream.match(/^\w+@/) ? 'atom' : 'operator'),
    '%': (stream: StringStream) => {
      if (!MAGIC.test(stream.string)) {
        return false;
      }
      stream.skipToEnd();
      return 'meta';
    }
  }
}) as StreamParser<IState>;

const parser: StreamParser<IState> = {
  ...c,
  startState: unit => ({ ...c.startState!(unit), continued: '', names: [], includes: false }),
  blankLine: state => endLine('', state),
  token(stream, state) {
    const style = c.token(stream, state);
    if (stream.eol()) {
      endLine(stream.string, state);
    }
    return style;
  }
};

export const kernelLanguage = new LanguageSupport(StreamLanguage.define(parser));

/** `text` with spaces in place of its comments. */
export function withoutComments(text: string): string {
  let bare = '';
  kernelLanguage.language.parser.parse(text).iterate({
    enter({ name, from, to }) {
      if (name === 'comment') {
        bare += text.slice(bare.length, from) + text.slice(from, to).replace(/[^\n]/g, ' ');
      }
    }
  });
  return bare + text.slice(bare.length);
}
