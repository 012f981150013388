/** A gutter that shows where a profiled kernel spends its time. It takes no room until then. */

import { Compartment, Extension, RangeSet, StateEffect, Text } from '@codemirror/state';
import { EditorView, gutter, GutterMarker } from '@codemirror/view';

export interface IHeat {
  /** In the editor, from 1. */
  line: number;
  /** The line's share, from 0 to 1. */
  heat: number;
  text: string;
  finding: boolean;
}

class Bar extends GutterMarker {
  constructor(
    private readonly entry: IHeat,
    private readonly most: number
  ) {
    super();
  }

  toDOM(): Node {
    const { heat, text, finding } = this.entry;
    const bar = document.createElement('div');
    bar.className = finding ? 'kw-heat kw-heat-finding' : 'kw-heat';
    bar.title = text;
    bar.textContent = heat >= 0.005 ? `${Math.round(100 * heat)}%` : '\u00a0';
    bar.style.setProperty('--kw-heat', `${Math.round((100 * heat) / (this.most || 1))}%`);
    return bar;
  }
}

const compartment = new Compartment();

/** The figures are for the text as it was built, so the first edit takes them away. */
export const heatGutter: Extension = [
  compartment.of([]),
  EditorView.updateListener.of(({ docChanged, view }) => {
    if (docChanged && hasHeat(view)) {
      window.setTimeout(() => view.dispatch({ effects: showHeat([], view.state.doc) }));
    }
  })
];

export const hasHeat = (view: EditorView): boolean =>
  (compartment.get(view.state) as Extension[]).length > 0;

export function showHeat(entries: IHeat[], text: Text): StateEffect<unknown> {
  const most = Math.max(0, ...entries.map(entry => entry.heat));
  const bars = entries
    .filter(({ line }) => line >= 1 && line <= text.lines)
    .map(entry => new Bar(entry, most).range(text.line(entry.line).from));
  const markers = RangeSet.of(bars, true);
  return compartment.reconfigure(bars.length ? [gutter({ markers: () => markers })] : []);
}
