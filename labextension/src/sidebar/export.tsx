/** A heading with an Export menu. Under it come the format's questions, and what came of it. */

import { PathExt } from '@jupyterlab/coreutils';
import React, { useEffect, useId, useRef, useState } from 'react';

import { IExportSettings, IFormat, Server } from '../server';

interface IProps {
  server: Server;
  db: string;
  /** The file browser's, to which a template's path is relative. */
  folder: string;
  /** Empty for every kernel. */
  name: string;
  formats: IFormat[];
  /** Whether the list shows only some of the winners. */
  filtered: boolean;
  heading: React.ReactNode;
  after?: React.ReactNode;
}

const NOTHING = { error: '', lines: [] as string[], busy: false };
const UNSET: IExportSettings = {
  device: '',
  at: '',
  template: '',
  values: '',
  combinations: false
};

function download(file: File): void {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(file);
  link.download = file.name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** The fields for the settings that a format takes. */
function Fields(props: {
  server: Server;
  folder: string;
  takes: IFormat['takes'];
  answers: IExportSettings;
  onChange(change: (old: IExportSettings) => IExportSettings): void;
}) {
  const { server, folder, takes, answers, onChange } = props;
  const [nearby, setNearby] = useState<string[]>([]);
  const list = useId();
  const templated = takes.includes('template');
  const text = (key: Exclude<keyof IExportSettings, 'combinations'>) => ({
    spellCheck: false,
    value: answers[key],
    onChange: ({ target: { value } }: { target: { value: string } }) =>
      onChange(old => ({ ...old, [key]: value }))
  });

  useEffect(() => {
    const offer = (files: string[]) => {
      setNearby(files);
      if (files.length === 1) {
        onChange(old => ({ ...old, template: old.template || files[0] }));
      }
    };
    if (templated) {
      server.templates(folder).then(offer, () => setNearby([]));
    }
  }, [folder, templated]);

  return (
    <>
      {templated && (
        <label>
          Template, from the open folder
          <input
            type="text"
            required
            list={list}
            placeholder="instance.cpp.in"
            {...text('template')}
          />
        </label>
      )}
      <datalist id={list}>
        {nearby.map(file => (
          <option key={file} value={file} />
        ))}
      </datalist>
      {takes.includes('device') && (
        <label>
          Device
          <input type="text" placeholder="All, or part of a name" {...text('device')} />
        </label>
      )}
      {takes.includes('at') && (
        <label>
          Sizes
          <input type="text" placeholder="All, or m=1,n=2" {...text('at')} />
        </label>
      )}
      {takes.includes('values') && (
        <label>
          Extra values, one a line
          <textarea rows={2} placeholder="NAME=VALUE" {...text('values')} />
        </label>
      )}
      {takes.includes('combinations') && (
        <label>
          <input
            type="checkbox"
            checked={answers.combinations}
            onChange={({ target: { checked } }) =>
              onChange(old => ({ ...old, combinations: checked }))
            }
          />
          Every combination
        </label>
      )}
    </>
  );
}

export function Exportable(props: IProps) {
  const { server, db, folder, name, formats, filtered } = props;
  const [format, setFormat] = useState<IFormat>();
  /** By format, since one's extra values mean nothing to another. */
  const [answered, setAnswered] = useState<Record<string, IExportSettings>>({});
  const [{ error, lines, busy }, setOutcome] = useState(NOTHING);
  const menu = useRef<HTMLSelectElement>(null);
  /** A menu may report each format that a key passes, so such a choice downloads nothing. */
  const byKey = useRef(false);
  const turn = useRef(0);

  const show = (chosen?: IFormat) => {
    turn.current++;
    setFormat(chosen);
    setOutcome(NOTHING);
  };
  const close = () => {
    show();
    menu.current?.focus();
  };
  /** Resolves to whether there is nothing to tell of it. */
  const run = async ({ name: form, takes }: IFormat, answers = UNSET) => {
    const mine = ++turn.current;
    const { template: file } = answers;
    const all = { ...answers, template: file.startsWith('/') ? file : PathExt.join(folder, file) };
    const settings = Object.fromEntries(takes.map(key => [key, all[key]]));
    setOutcome({ ...NOTHING, lines: ['Exporting…'], busy: true });
    const outcome = await server.export(db, name, form, settings).then(
      ({ file, notes }) => (download(file), { ...NOTHING, lines: notes }),
      reason => ({ ...NOTHING, error: reason.message })
    );
    if (mine === turn.current) {
      setOutcome(outcome);
    }
    return mine === turn.current && !outcome.error && !outcome.lines.length;
  };
  const choose = async (chosen: IFormat) => {
    const atOnce = !byKey.current && !chosen.takes.includes('template') && !answered[chosen.name];
    show(chosen);
    if (atOnce && (await run(chosen)) && !filtered) {
      show();
    }
  };

  return (
    <>
      <header>
        {props.heading}
        {formats.length > 0 && (
          <select
            ref={menu}
            aria-label={`Export ${name || 'all'}`}
            value={format?.name ?? ''}
            onKeyDown={({ key }) => (key === 'Escape' ? close() : (byKey.current = true))}
            onPointerDown={() => (byKey.current = false)}
            onKeyUp={() => (byKey.current = false)}
            onChange={({ target }) => choose(formats.find(({ name }) => name === target.value)!)}
          >
            <option value="" disabled hidden>
              Export
            </option>
            {formats.map(({ name, summary, takes }) => (
              <option key={name} value={name} title={summary}>
                {name + (takes.includes('template') ? '…' : '')}
              </option>
            ))}
          </select>
        )}
        {props.after}
      </header>
      {format && (
        <form
          className="kw-export"
          onSubmit={event => (event.preventDefault(), busy || run(format, answered[format.name]))}
          onKeyDown={({ key }) => key === 'Escape' && close()}
        >
          <p>{format.summary}.</p>
          {filtered && (
            <p role="status">
              The filter doesn't apply to an export. It holds all winners{name && ` of ${name}`},
              unless you narrow it here.
            </p>
          )}
          <Fields
            {...{ server, folder }}
            takes={format.takes}
            answers={answered[format.name] ?? UNSET}
            onChange={change =>
              setAnswered(old => ({ ...old, [format.name]: change(old[format.name] ?? UNSET) }))
            }
          />
          {error && <p role="alert">{error}</p>}
          {lines.map(line => (
            <p role="status" key={line}>
              {line}
            </p>
          ))}
          <div className="kw-buttons">
            <button type="submit" onClick={click => click.detail > 1 && click.preventDefault()}>
              Download
            </button>
            <button type="button" onClick={close}>
              Close
            </button>
          </div>
        </form>
      )}
    </>
  );
}
