/** The winners of one database, by kernel, device and size. */

import { refreshIcon, ToolbarButtonComponent } from '@jupyterlab/ui-components';
import React, { useState } from 'react';

import { IListing, IWinner, Server } from '../server';
import { Exportable } from './export';
import { useListing } from './listing';
import { IPlace } from './place';
import { IWinnerActions, WinnerRow } from './winner';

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

interface IProps {
  server: Server;
  /** Null until it is known. */
  place: IPlace | null;
  /** The file browser's. */
  folder: string;
  /** The list is read again whenever this changes. */
  revision: number;
  onChoose(db: string): void;
  onRefresh(): void;
}

export function Winners({ server, place, folder, revision, onChoose, onRefresh }: IProps) {
  const [filter, setFilter] = useState('');
  const { listing, error, reload } = useListing(server, place?.db ?? null, filter, revision);

  // Ids mean something only in the file that they came from, so actions name that file.
  const db = listing?.path ?? '';
  const actions: IWinnerActions = {
    history: id => server.history(db, id),
    change: async (id, action) => void (await server.change(db, id, action).finally(reload))
  };
  const formats = listing?.formats ?? [];
  const filtered = filter.trim() !== '';
  const exportable = (name: string, heading: React.ReactNode) => (
    <Exportable key={name} {...{ server, db, folder, name, formats, filtered, heading }} />
  );

  return (
    <>
      <Exportable
        key={`all of ${db}`}
        {...{ server, db, folder, filtered }}
        name=""
        formats={listing?.total ? formats : []}
        heading={<h2>Winners</h2>}
        after={
          <ToolbarButtonComponent
            icon={refreshIcon}
            tooltip="Refresh the winners"
            onClick={onRefresh}
          />
        }
      />
      <div className="kw-owner" title={place?.owner}>
        For {place?.owner ?? '…'}
      </div>
      {place && place.choices.length > 1 ? (
        <select
          aria-label="Database"
          title={place.db ?? ''}
          value={place.db ?? ''}
          onChange={event => onChoose(event.target.value)}
        >
          {place.choices.map(choice => (
            <option key={choice} value={choice}>
              {choice}
            </option>
          ))}
        </select>
      ) : (
        <div className="kw-path">{db || place?.choices[0]}</div>
      )}
      <input
        type="search"
        aria-label="Filter winners"
        placeholder="Filter by kernel, device or size"
        value={filter}
        onChange={event => setFilter(event.target.value)}
      />
      {(error || place?.error) && <p role="alert">{error || place?.error}</p>}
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
