/** A heading with an Export menu. Under it come the format's questions, and what came of it. */

import { PathExt } from '@jupyterlab/coreutils';
import React, { useEffect, useId, useState } from 'react';

import { IFormat, ITemplating, Server } from '../server';

interface IProps {
  server: Server;
  db: string;
  /** The file browser's, to which a template's path is relative. */
  folder: string;
  /** Empty for every kernel. */
  name: string;
  formats: IFormat[];
  heading: React.ReactNode;
  after?: React.ReactNode;
}

const NOTHING = { error: '', lines: [] as string[], busy: false };

function download(file: File): void {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(file);
  link.download = file.name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function TemplateForm(props: {
  server: Server;
  folder: string;
  answers: ITemplating;
  busy: boolean;
  onChange(change: (old: ITemplating) => ITemplating): void;
  onSubmit(): void;
  onClose(): void;
}) {
  const { server, folder, answers, onChange } = props;
  const [nearby, setNearby] = useState<string[]>([]);
  const list = useId();
  const set = (change: Partial<ITemplating>) => onChange(old => ({ ...old, ...change }));

  useEffect(() => {
    const offer = (files: string[]) => {
      setNearby(files);
      if (files.length === 1) {
        onChange(old => ({ ...old, template: old.template || files[0] }));
      }
    };
    server.templates(folder).then(offer, () => setNearby([]));
  }, [folder]);

  return (
    <form onSubmit={event => (event.preventDefault(), props.onSubmit())}>
      <label>
        Template, from the open folder
        <input
          type="text"
          required
          autoFocus
          list={list}
          spellCheck={false}
          placeholder="instance.cpp.in"
          value={answers.template}
          onChange={event => set({ template: event.target.value })}
        />
      </label>
      <datalist id={list}>
        {nearby.map(file => (
          <option key={file} value={file} />
        ))}
      </datalist>
      <label>
        Extra values, one a line
        <textarea
          rows={3}
          spellCheck={false}
          placeholder="NAME=VALUE"
          value={answers.values}
          onChange={event => set({ values: event.target.value })}
        />
      </label>
      <label>
        <input
          type="checkbox"
          checked={answers.combinations}
          onChange={event => set({ combinations: event.target.checked })}
        />
        Every combination
      </label>
      <div className="kw-buttons">
        <button type="submit" disabled={props.busy}>
          Download
        </button>
        <button type="button" onClick={props.onClose}>
          Close
        </button>
      </div>
    </form>
  );
}

export function Exportable({ server, db, folder, name, formats, heading, after }: IProps) {
  const [asking, setAsking] = useState('');
  const [answers, setAnswers] = useState({ template: '', values: '', combinations: false });
  const [{ error, lines, busy }, setOutcome] = useState(NOTHING);

  const run = (format: string, templating?: ITemplating) => {
    setOutcome({ ...NOTHING, lines: ['Exporting…'], busy: true });
    server.export(db, name, format, templating).then(
      ({ file, notes }) => (download(file), setOutcome({ ...NOTHING, lines: notes })),
      reason => setOutcome({ ...NOTHING, error: reason.message })
    );
  };
  const ask = (format: string) => (setAsking(format), setOutcome(NOTHING));
  const choose = (format: string) => {
    const templated = formats.some(other => other.name === format && other.templated);
    ask(templated ? format : '');
    if (!templated) {
      run(format);
    }
  };
  const fromRoot = (path: string) => (path.startsWith('/') ? path : PathExt.join(folder, path));

  return (
    <>
      <header>
        {heading}
        {formats.length > 0 && (
          <select
            aria-label={`Export ${name || 'all'}`}
            value=""
            disabled={busy}
            onChange={event => choose(event.target.value)}
          >
            <option value="" disabled hidden>
              Export
            </option>
            {formats.map(format => (
              <option key={format.name} value={format.name} title={format.summary}>
                {format.name + (format.templated ? '…' : '')}
              </option>
            ))}
          </select>
        )}
        {after}
      </header>
      {(asking || error || lines.length > 0) && (
        <div className="kw-export">
          {asking && (
            <TemplateForm
              {...{ server, folder, answers, busy }}
              onChange={setAnswers}
              onSubmit={() => run(asking, { ...answers, template: fromRoot(answers.template) })}
              onClose={() => ask('')}
            />
          )}
          {error && <p role="alert">{error}</p>}
          {lines.map(line => (
            <p role="status" key={line}>
              {line}
            </p>
          ))}
          {!asking && !busy && (
            <div className="kw-buttons">
              <button onClick={() => ask('')}>Close</button>
            </div>
          )}
        </div>
      )}
    </>
  );
}
