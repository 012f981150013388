/** Draws the diagnostics in a cell's outputs as marks in its editor. */

import { Diagnostic, diagnosticCount, setDiagnostics } from '@codemirror/lint';
import { Extension, Line, Text } from '@codemirror/state';
import { EditorView, ViewPlugin } from '@codemirror/view';
import { ICodeCellModel } from '@jupyterlab/cells';

import { MAGIC } from './language';

export const DIAGNOSTICS = 'application/vnd.kernel-workbench.diagnostics+json';

type Outputs = ICodeCellModel['outputs'];

interface IFinding {
  severity: string;
  /** "cell" for the cell's own text, where the magic is line 1. */
  file: string;
  line: number;
  column: number;
  message: string;
}

interface IReport {
  /** The text below the magic's line, as it was built. */
  source: string;
  diagnostics: IFinding[];
}

function reportOf(outputs: Outputs): IReport | undefined {
  for (let index = outputs.length - 1; index >= 0; index--) {
    const report = outputs.get(index).data[DIAGNOSTICS];
    if (report) {
      return report as unknown as IReport;
    }
  }
}

/** A finding in another file goes on the line that includes it, else on the magic's. */
function lineOf(finding: IFinding, lines: Line[]): Line {
  if (finding.file === 'cell') {
    return lines[Math.min(Math.max(finding.line, 1), lines.length) - 1];
  }
  const name = finding.file.split('/').pop() ?? '';
  return lines.find(({ text }) => /^\s*#\s*include/.test(text) && text.includes(name)) ?? lines[0];
}

function mark(finding: IFinding, lines: Line[]): Diagnostic {
  const { severity, file, column, message } = finding;
  const line = lineOf(finding, lines);
  let [from, to] = [line.from + Math.max(line.text.search(/\S/), 0), line.to];
  if (file === 'cell' && column > 0 && line.length > 0) {
    const offset = Math.min(column, line.length) - 1;
    from = line.from + offset;
    to = from + (/^\w+/.exec(line.text.slice(offset))?.[0].length ?? 1);
  }
  return {
    from,
    to,
    severity: severity === 'error' || severity === 'warning' ? severity : 'info',
    message: file === 'cell' ? message : `${file}:${finding.line}: ${message}`
  };
}

/** Null if the text has been edited since the build, so that its line numbers no longer hold. */
function marks(report: IReport, text: Text): Diagnostic[] | null {
  const all = Array.from({ length: text.lines }, (_, index) => text.line(index + 1));
  const first = all.findIndex(line => line.text.trim());
  if (first < 0 || !MAGIC.test(all[first].text)) {
    return [];
  }
  if (text.sliceString(all[first].to + 1).trimEnd() !== report.source.trimEnd()) {
    return null;
  }
  return report.diagnostics.map(finding => mark(finding, all.slice(first)));
}

export function errorMarks(outputs: Outputs): Extension {
  return ViewPlugin.define((view: EditorView) => {
    let timer = 0;
    const draw = () => {
      const report = reportOf(outputs);
      const found = report ? marks(report, view.state.doc) : [];
      if (found && (found.length || diagnosticCount(view.state))) {
        view.dispatch(setDiagnostics(view.state, found));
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
}
