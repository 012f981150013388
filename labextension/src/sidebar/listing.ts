/** A database's winners, read again whenever the file changes, whoever changes it. */

import { useEffect, useRef, useState } from 'react';

import { IListing, LostServer, Server } from '../server';

const TYPING_MS = 120;
const WATCH_MS = 2000;

interface IState {
  db: string | null;
  listing: IListing | null;
  error: string;
}

const NOTHING: IState = { db: null, listing: null, error: '' };

/** Nothing is asked while `db` is null, or while `revision` is 0. */
export function useListing(server: Server, db: string | null, filter: string, revision: number) {
  const [state, setState] = useState(NOTHING);
  const reload = useRef(async () => {});

  useEffect(() => {
    if (db === null || !revision) {
      return;
    }
    let timer = 0;
    let turn = 0;
    /** Of the file as it is shown. */
    let shown: string | undefined;

    const look = async () => {
      const mine = ++turn;
      let stamp: string | undefined;
      let found: Omit<IState, 'db'> | undefined;
      try {
        stamp = document.hidden && shown !== undefined ? shown : await server.stamp(db);
        if (stamp !== shown) {
          found = { listing: await server.winners(db, filter), error: '' };
        }
      } catch (reason) {
        found = { listing: null, error: (reason as Error).message };
        stamp = reason instanceof LostServer ? undefined : stamp;
      }
      if (mine === turn) {
        shown = stamp;
        setState(old => (found ? { db, ...found } : old));
        timer = window.setTimeout(look, WATCH_MS);
      }
    };
    timer = window.setTimeout(look, filter ? TYPING_MS : 0);
    reload.current = () => {
      clearTimeout(timer);
      shown = undefined;
      return look();
    };
    return () => {
      turn++;
      clearTimeout(timer);
      reload.current = async () => {};
    };
  }, [db, filter, revision]);

  // Another database's winners are never shown, not even until this one's arrive.
  return { ...(state.db === db ? state : NOTHING), reload: () => reload.current() };
}
