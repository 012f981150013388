/** Gives a cell the kernel language for as long as it starts with the magic. */

import { Compartment, EditorState, Extension, Prec, Text } from '@codemirror/state';

import { kernelLanguage } from './language';
import { MAGIC } from './magic';

const isKernel = (text: Text) => MAGIC.test(text.sliceString(0, 200));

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
  // The notebook's own language stays configured; the one that comes first is used.
  const language = (on: boolean) => (on ? Prec.highest(kernelLanguage) : []);
  return [
    Prec.highest(magicComments),
    compartment.of(language(MAGIC.test(initial))),
    EditorState.transactionExtender.of(({ docChanged, newDoc, startState }) => {
      const wasOn = !Array.isArray(compartment.get(startState));
      return docChanged && isKernel(newDoc) !== wasOn
        ? { effects: compartment.reconfigure(language(!wasOn)) }
        : null;
    })
  ];
}
