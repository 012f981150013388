/** The winners of one database, by kernel, device and size. */

import { refreshIcon, ToolbarButtonComponent } from '@jupyterlab/ui-components';
import React, { useEffect, useState } from 'react';

import { IListing, IWinner, Server } from '../server';
import { Exportable } from './export';
import { IWinnerActions, WinnerRow } from './winner';

const TYPING_MS = 120;

function grouped(winners: IWinner[], key: (winner: IWinner) => string): [string, IWinner[]][] {
  const groups = new Map<string, IWinner[]>();
  for (const winner of winners) {
    groups.set(key(winner), [...(groups.get(key(winner)) ?? []), winner]);
  }
  return [...groups];
}

function remark({ exists, total, winners }: IListing, filter: string): string {
  if (total > winners.length) {
    return `These are the first ${winners.length} of ${total}. Filter to see the others.`;
  }
  if (total > 0) {
    return '';
  }
  return exists && filter
    ? 'No winner matches.'
    : 'No winners yet. Tune a kernel, and its winner shows here.';
}

/** The list is read again whenever `revision` changes. */
export function Winners(props: { server: Server; folder: string; revision: number }) {
  const { server, folder, revision } = props;
  const [filter, setFilter] = useState('');
  const [changes, setChanges] = useState(0);
  const [listing, setListing] = useState<IListing | null>(null);
  const [error, setError] = useState('');
  const refresh = () => setChanges(count => count + 1);
  const fail = (reason: Error) => setError(reason.message);

  useEffect(() => {
    let wanted = true;
    const show = (found: IListing | null, message: string) => {
      if (wanted) {
        setListing(found);
        setError(message);
      }
    };
    const load = () =>
      server.winners(folder, filter).then(
        found => show(found, ''),
        reason => show(null, reason.message)
      );
    const timer = setTimeout(load, filter ? TYPING_MS : 0);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [folder, filter, revision, changes]);

  // Ids mean something only in the file that they came from, so actions name that file.
  const db = listing?.path ?? '';
  const actions: IWinnerActions = {
    history: id => server.history(db, id).catch(reason => (fail(reason), [])),
    change: (id, action) => void server.change(db, id, action).then(refresh, fail)
  };
  const formats = listing?.formats ?? [];
  const exportable = (name: string, heading: React.ReactNode) => (
    <Exportable key={name} {...{ server, db, folder, name, formats, heading }} />
  );

  return (
    <>
      <Exportable
        key={`all of ${db}`}
        {...{ server, db, folder }}
        name=""
        formats={listing?.total ? formats : []}
        heading={<h2>Winners</h2>}
        after={
          <ToolbarButtonComponent
            icon={refreshIcon}
            tooltip="Refresh the winners"
            onClick={refresh}
          />
        }
      />
      <div className="kw-path" title={db}>
        {db}
      </div>
      <input
        type="search"
        aria-label="Filter winners"
        placeholder="Filter by kernel, device or size"
        value={filter}
        onChange={event => setFilter(event.target.value)}
      />
      {error && <p role="alert">{error}</p>}
      <div className="kw-list" key={db}>
        {grouped(listing?.winners ?? [], winner => winner.name).map(([name, own]) => (
          <section key={name}>
            {exportable(name, <h3>{name}</h3>)}
            {grouped(own, winner =>
              [winner.device, winner.backend].filter(Boolean).join(' · ')
            ).map(([device, rows]) => (
              <div key={device}>
                <h4 title={device}>{device}</h4>
                {rows.map(winner => (
                  <WinnerRow key={winner.slot} winner={winner} actions={actions} />
                ))}
              </div>
            ))}
          </section>
        ))}
        {listing && <p className="kw-remark">{remark(listing, filter)}</p>}
        {!!listing?.builtIns.length && (
          <details className="kw-built-ins">
            <summary>Built-ins, as shipped</summary>
            {listing.builtIns.map(name => exportable(name, <span>{name}</span>))}
          </details>
        )}
      </div>
    </>
  );
}
