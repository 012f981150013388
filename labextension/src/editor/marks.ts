/** Draws the diagnostics in a cell's outputs as marks in its editor. */

import { Diagnostic, diagnosticCount, setDiagnostics } from '@codemirror/lint';
import { Extension, Line, Text } from '@codemirror/state';
import { EditorView, ViewPlugin } from '@codemirror/view';
import { ICodeCellModel } from '@jupyterlab/cells';

import { hasHeat, heatGutter, IHeat, showHeat } from './heat';
import { MAGIC } from './magic';

export const DIAGNOSTICS = 'application/vnd.kernel-workbench.diagnostics+json';

type Outputs = ICodeCellModel['outputs'];

interface IFinding {
  severity: string;
  /** "cell" for the cell's own text. */
  file: string;
  line: number;
  /** In characters, of which an emoji is one. */
  column: number;
  message: string;
}

interface IReport {
  /** The text below the magic's line, as it was built. */
  source: string;
  /** The number that its first line had. */
  line?: number;
  diagnostics: IFinding[];
  /** Numbered as the diagnostics are. */
  heat?: IHeat[];
}

function reportOf(outputs: Outputs): IReport | undefined {
  for (let index = outputs.length - 1; index >= 0; index--) {
    const report = outputs.get(index).data[DIAGNOSTICS];
    if (report) {
      return report as unknown as IReport;
    }
  }
}

const indent = (text: string) => Math.max(text.search(/\S/), 0);

/** `lines` starts at the magic. A finding in another file goes on its `#include`, else there. */
function place(finding: IFinding, report: IReport, lines: Line[]): { from: number; to: number } {
  const whole = (line: Line) => ({ from: line.from + indent(line.text), to: line.to });
  if (finding.file !== 'cell') {
    const name = finding.file.split('/').pop() ?? '';
    const includes = ({ text }: Line) => /^\s*#\s*include/.test(text) && text.includes(name);
    return whole(lines.find(includes) ?? lines[0]);
  }
  const row = Math.min(finding.line - (report.line ?? 2), lines.length - 2);
  const line = lines[Math.max(row + 1, 0)];
  const built = report.source.split('\n')[row]?.trimEnd();
  if (!built || finding.column < 1) {
    return whole(line);
  }
  const characters = [...built];
  const before = characters.slice(0, Math.min(finding.column, characters.length) - 1).join('');
  // IPython takes away an indent that all of a cell's lines share.
  const from = line.from + Math.max(before.length + indent(line.text) - indent(built), 0);
  const word = /^(?:[\p{L}\p{N}_]+|.)/u.exec(built.slice(before.length))?.[0] ?? '';
  return { from, to: Math.min(from + word.length, line.to) };
}

/** Null if the text has been edited since the build, so that its line numbers no longer hold. */
function marks(report: IReport, text: Text): Diagnostic[] | null {
  const all = Array.from({ length: text.lines }, (_, index) => text.line(index + 1));
  const first = all.findIndex(line => line.text.trim());
  if (first < 0 || !MAGIC.test(all[first].text)) {
    return [];
  }
  const bare = (source: string) => source.replace(/^[^\S\n]+/gm, '').trimEnd();
  if (bare(text.sliceString(all[first].to + 1)) !== bare(report.source)) {
    return null;
  }
  return report.diagnostics.map(finding => {
    const { severity, file, line, message } = finding;
    return {
      ...place(finding, report, all.slice(first)),
      severity: severity === 'error' || severity === 'warning' ? severity : 'info',
      message: file === 'cell' ? message : `${file}:${line}: ${message}`
    };
  });
}

function heat(report: IReport, text: Text): IHeat[] {
  const first = text.toJSON().findIndex(line => line.trim());
  const shift = first + 2 - (report.line ?? 2);
  return (report.heat ?? []).map(entry => ({ ...entry, line: entry.line + shift }));
}

export function errorMarks(outputs: Outputs): Extension {
  const plugin = ViewPlugin.define((view: EditorView) => {
    let timer = 0;
    const draw = () => {
      const report = reportOf(outputs);
      const { doc } = view.state;
      const found = report ? marks(report, doc) : [];
      if (found && (found.length || diagnosticCount(view.state))) {
        view.dispatch(setDiagnostics(view.state, found));
      }
      const lines = report && found ? heat(report, doc) : [];
      if (lines.length || hasHeat(view)) {
        view.dispatch({ effects: showHeat(lines, doc) });
      }
    };
    // Later, because an editor takes no transaction while it is being built or updated.
    const schedule = () => {
      clearTimeout(timer);
      timer = window.setTimeout(draw);
    };
    outputs.changed.connect(schedule);
    outputs.stateChanged.connect(schedule);
    schedule();
    return {
      destroy() {
        clearTimeout(timer);
        outputs.changed.disconnect(schedule);
        outputs.stateChanged.disconnect(schedule);
      }
    };
  });
  return [heatGutter, plugin];
}
