/** One winner in the list. Opened, it shows its history and what can be done with it. */

import React, { useEffect, useState } from 'react';

import { Action, IEvent, IWinner } from '../server';
import { describe, duration, moment } from './format';

export interface IWinnerActions {
  history(id: number): Promise<IEvent[]>;
  change(id: number, action: Action): void;
}

interface IProps {
  winner: IWinner;
  actions: IWinnerActions;
}

function caveats(winner: IWinner): string[] {
  return [
    winner.imported !== null && 'Imported, and not checked here.',
    winner.cache === 'hot' && 'Timed with a hot cache.',
    winner.checked_against === 'default' && 'Compared with the default configuration only.',
    !winner.serves_nearby && 'Serves these exact sizes only.'
  ].filter(text => text !== false);
}

function Details({ winner, actions }: IProps) {
  const [events, setEvents] = useState<IEvent[]>([]);
  useEffect(() => {
    let wanted = true;
    void actions.history(winner.id).then(found => wanted && setEvents(found));
    return () => void (wanted = false);
  }, [winner]);
  return (
    <div className="kw-details">
      <code>{describe(winner.config) || 'no knobs'}</code>
      <p>
        {duration(winner.time_ms)}
        {winner.spread_ms !== null && ` ± ${duration(winner.spread_ms)}`} ·{' '}
        {winner.backend ? `source ${winner.source_hash.slice(0, 8)}` : 'no source'}
      </p>
      {caveats(winner).map(text => (
        <p key={text}>{text}</p>
      ))}
      <div className="kw-buttons">
        <button
          title="A pinned winner stays, whatever a later study finds"
          onClick={() => actions.change(winner.id, winner.pinned ? 'unpin' : 'pin')}
        >
          {winner.pinned ? 'Unpin' : 'Pin'}
        </button>
        <button
          title="Put back the winner that this one replaced"
          disabled={winner.previous === null}
          onClick={() => actions.change(winner.id, 'rollback')}
        >
          Roll back
        </button>
      </div>
      <ol className="kw-history" aria-label="History">
        {events.map((event, index) => (
          <li key={index}>
            <b>{event.action}</b> <time>{moment(event.created_at)}</time>
            <code>
              {describe(event.winner.config)} · {duration(event.winner.time_ms)}
            </code>
            {event.reason && <p>{event.reason}</p>}
            {event.action === 'promoted' && event.winner.id !== winner.id && (
              <button onClick={() => actions.change(event.winner.id, 'pin')}>Pin this one</button>
            )}
          </li>
        ))}
      </ol>
    </div>
  );
}

export function WinnerRow({ winner, actions }: IProps) {
  const [open, setOpen] = useState(false);
  return (
    <details className="kw-winner" onToggle={event => setOpen(event.currentTarget.open)}>
      <summary>
        <span className="kw-sizes">
          {describe({ ...winner.options, ...winner.sizes }) || 'any size'}
        </span>
        {winner.imported && <span className="kw-imported">imported</span>}
        {winner.pinned && <span className="kw-pinned">pinned</span>}
        {winner.time_ms !== null && <span className="kw-time">{duration(winner.time_ms)}</span>}
      </summary>
      {open && <Details winner={winner} actions={actions} />}
    </details>
  );
}
