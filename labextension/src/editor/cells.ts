/** Gives a cell the kernel language for as long as it starts with the magic. */

import { Compartment, EditorState, Extension, Prec, Text } from '@codemirror/state';

import { kernelLanguage } from './language';
import { MAGIC } from './magic';
import { TRITON, tritonLanguage } from './triton';

// The notebook's own language stays configured; the one that comes first is used.
const OFF: Extension = [];
const IN_C = Prec.highest(kernelLanguage);
const IN_TRITON = Prec.highest(tritonLanguage);

function languageOf(text: string | Text): Extension {
  if (!MAGIC.test(typeof text === 'string' ? text : text.sliceString(0, 200))) {
    return OFF;
  }
  return TRITON.test(text.toString()) ? IN_TRITON : IN_C;
}

/**
 * Without its magic a cell is Python. So a selection that starts at the magic is commented out as
 * Python is, which leaves a cell that runs, and that the same key brings back.
 */
const magicComments = EditorState.languageData.of(({ doc }, position) => {
  const start = /^\s*(?:# ?)?%%gpukernel/.exec(doc.sliceString(0, 200));
  return start && position < start[0].length ? [{ commentTokens: { line: '#' } }] : [];
});

export function kernelCells(initial: string): Extension {
  const compartment = new Compartment();
  return [
    Prec.highest(magicComments),
    compartment.of(languageOf(initial)),
    EditorState.transactionExtender.of(({ docChanged, newDoc, startState }) => {
      const wanted = docChanged ? languageOf(newDoc) : null;
      return wanted && wanted !== compartment.get(startState)
        ? { effects: compartment.reconfigure(wanted) }
        : null;
    })
  ];
}
