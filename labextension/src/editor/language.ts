/** Highlighting for kernel templates: OpenCL C and CUDA C++, with the workbench's directives. */

import { LanguageSupport, StreamLanguage, StringStream } from '@codemirror/language';
import { clike } from '@codemirror/legacy-modes/mode/clike';

export const MIME_TYPE = 'text/x-gpukernel';
export const FILE_ENDINGS = ['cl', 'opencl', 'cu', 'cuh'];

/** The start of a kernel cell. IPython lets blank lines come before a cell magic. */
export const MAGIC = /^\s*%%gpukernel(?!\S)/;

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

const parser = clike({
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
    '@': (stream: StringStream) => (stream.match(/^\w+@/) ? 'atom' : 'operator'),
    '%': (stream: StringStream) => {
      if (!MAGIC.test(stream.string)) {
        return false;
      }
      stream.skipToEnd();
      return 'meta';
    }
  }
});

export const kernelLanguage = new LanguageSupport(StreamLanguage.define(parser));
