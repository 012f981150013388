/** One winner in the list. Opened, it shows its history and what can be done with it. */

import React, { useEffect, useRef, useState } from 'react';

import { Action, IEvent, IWinner } from '../server';
import { describe, duration, moment } from './format';

export interface IWinnerActions {
  history(id: number): Promise<IEvent[]>;
  /** Settles once the list shows the outcome. */
  change(id: number, action: Action): Promise<void>;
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

function noRollback({ pinned, previous }: IWinner): string {
  if (previous === null) {
    return 'It replaced no other winner';
  }
  return pinned ? 'It is pinned. Unpin it first' : '';
}

function Details({ winner, actions }: IProps) {
  const [events, setEvents] = useState<IEvent[]>([]);
  const [error, setError] = useState('');
  const busy = useRef(false);
  const fail = (reason: Error) => setError(reason.message);
  useEffect(() => {
    let wanted = true;
    actions.history(winner.id).then(found => wanted && setEvents(found), fail);
    return () => void (wanted = false);
  }, [winner]);

  /** The second click of a double click would undo the first, or roll back twice. */
  const change = (id: number, action: Action) => (click: React.MouseEvent<HTMLElement>) => {
    if (busy.current || click.detail > 1) {
      return;
    }
    if (action === 'rollback' || id !== winner.id) {
      // This button may be about to go, and the keyboard's place would go with it.
      click.currentTarget.closest('details')?.querySelector('summary')?.focus();
    }
    busy.current = true;
    setError('');
    void actions
      .change(id, action)
      .catch(fail)
      .finally(() => (busy.current = false));
  };
  return (
    <div className="kw-details">
      <code>{describe(winner.config) || 'no knobs'}</code>
      <p>
        {duration(winner.time_ms)}
        {winner.spread_ms !== null && ` ± ${duration(winner.spread_ms)}`} ·{' '}
        {winner.backend ? `source ${winner.source_hash.slice(0, 8)}` : 'no source'} · winner&nbsp;
        {winner.id}
      </p>
      {caveats(winner).map(text => (
        <p key={text}>{text}</p>
      ))}
      <div className="kw-buttons">
        <button
          title="A pinned winner stays, whatever a later study finds"
          onClick={change(winner.id, winner.pinned ? 'unpin' : 'pin')}
        >
          {winner.pinned ? 'Unpin' : 'Pin'}
        </button>
        <button
          title={noRollback(winner) || 'Put back the winner that this one replaced'}
          disabled={noRollback(winner) !== ''}
          onClick={change(winner.id, 'rollback')}
        >
          Roll back
        </button>
      </div>
      {error && <p role="alert">{error}</p>}
      <ol className="kw-history" aria-label="History">
        {events.map((event, index) => (
          <li key={index}>
            <b>{event.action}</b> <time>{moment(event.created_at)}</time>
            <code>
              {describe(event.winner.config)} · {duration(event.winner.time_ms)}
            </code>
            {event.reason && <p>{event.reason}</p>}
            {event.action === 'promoted' && event.winner.id !== winner.id && (
              <button onClick={change(event.winner.id, 'pin')}>Pin this one</button>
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
        <span className="kw-facts">
          <span className="kw-sizes">
            {describe({ ...winner.options, ...winner.sizes }) || 'any size'}
          </span>
          {winner.imported && <span className="kw-imported">imported</span>}
          {winner.pinned && <span className="kw-pinned">pinned</span>}
          {winner.time_ms !== null && <span className="kw-time">{duration(winner.time_ms)}</span>}
        </span>
      </summary>
      {open && <Details winner={winner} actions={actions} />}
    </details>
  );
}
