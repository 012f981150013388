/** Gives a cell the kernel language for as long as it starts with the magic. */

import { Compartment, EditorState, Extension, Prec, Text } from '@codemirror/state';

import { kernelLanguage, MAGIC } from './language';

const isKernel = (text: Text) => MAGIC.test(text.sliceString(0, 200));

export function kernelCells(initial: string): Extension {
  const compartment = new Compartment();
  // The notebook's own language stays configured; the one that comes first is used.
  const language = (on: boolean) => (on ? Prec.highest(kernelLanguage) : []);
  return [
    compartment.of(language(MAGIC.test(initial))),
    EditorState.transactionExtender.of(({ docChanged, newDoc, startState }) => {
      const wasOn = !Array.isArray(compartment.get(startState));
      return docChanged && isKernel(newDoc) !== wasOn
        ? { effects: compartment.reconfigure(language(!wasOn)) }
        : null;
    })
  ];
}
