/** Keeps the sidebar on the database of the notebook or console that the user is working in. */

import { Kernel } from '@jupyterlab/services';
import { Widget } from '@lumino/widgets';

import { Server } from '../server';
import { ask, Client, databasesOf, IPlace, isClient, IWhereabouts } from './place';

/** How long the list waits for an idle kernel, before it goes by the cells alone. */
const PATIENCE_MS = 2000;
const RETRY_MS = 2000;

/** What is remembered of a client while it is open. */
interface INotes {
  told?: IWhereabouts;
  asking?: Promise<void>;
  /** Whether a cell has started since the question was sent. */
  stale?: boolean;
  /** The user's choice, which holds until the client turns to another database. */
  chosen?: { db: string; over: string };
}

export class Follower {
  place: IPlace | null = null;

  constructor(
    private readonly server: Server,
    private readonly folder: () => string,
    /** Called when `place` has been found anew. */
    private readonly onPlace: () => void,
    /** Called when `locate` might find another. */
    private readonly onDoubt: () => void
  ) {}

  /** A client stays followed while it can be seen, as beside a file that it includes. */
  follow(front: Widget | null): void {
    const seen = this.client?.isVisible && !this.client.isDisposed;
    const next = isClient(front) ? front : seen ? this.client : null;
    if (next !== this.client) {
      this.client = next;
      this.place = null;
      this.turn++;
    }
    if (next && !this.notes.has(next)) {
      this.watch(next);
    }
  }

  choose(db: string): void {
    if (this.client && this.place) {
      this.notes.get(this.client)!.chosen = { db, over: this.place.choices[0] };
      this.place = { ...this.place, db };
      this.onPlace();
    }
  }

  async locate(): Promise<void> {
    const { client } = this;
    if (!client) {
      this.place = { owner: `the folder /${this.folder()}`, db: this.folder(), choices: [] };
      return this.onPlace();
    }
    const notes = this.notes.get(client)!;
    const kernel = client.sessionContext.session?.kernel;
    if (kernel) {
      const wait = kernel.status === 'idle' ? PATIENCE_MS : 0;
      notes.asking ??= this.question(client, kernel, notes);
      await Promise.race([notes.asking, new Promise(resolve => setTimeout(resolve, wait))]);
    }
    await this.settle(client);
  }

  private async question(client: Client, kernel: Kernel.IKernelConnection, notes: INotes) {
    try {
      do {
        notes.stale = false;
        notes.told = await ask(kernel);
        await this.settle(client);
      } while (notes.stale);
    } catch {
      this.retry();
    }
    notes.asking = undefined;
  }

  private retry(): void {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(this.onDoubt, RETRY_MS);
  }

  private async settle(client: Client): Promise<void> {
    if (client !== this.client) {
      return;
    }
    const [turn, notes, owner] = [++this.turn, this.notes.get(client)!, client.title.label];
    let place: IPlace;
    try {
      const choices = await databasesOf(this.server, client, notes.told);
      const { chosen } = notes;
      const holds = chosen?.over === choices[0] && choices.includes(chosen.db);
      place = { owner, choices, db: holds ? chosen.db : choices[0] };
    } catch (reason) {
      place = { owner, choices: [], db: null, error: (reason as Error).message };
      this.retry();
    }
    if (turn === this.turn) {
      this.place = place;
      this.onPlace();
    }
  }

  private watch(client: Client): void {
    const session = client.sessionContext;
    const forget = () => (this.notes.set(client, {}), this.onDoubt());
    this.notes.set(client, {});
    session.kernelChanged.connect(forget, client);
    session.propertyChanged.connect(() => this.onDoubt(), client);
    session.statusChanged.connect((_, status) => status.endsWith('restarting') && forget(), client);
    // Sent as a cell starts, whichever client runs it. The question then waits behind that cell.
    session.iopubMessage.connect((_, { header }) => {
      if (header.msg_type === 'execute_input') {
        this.notes.get(client)!.stale = true;
        this.onDoubt();
      }
    }, client);
    client.disposed.connect(() => this.onDoubt());
    void session.ready.then(this.onDoubt);
  }

  private client: Client | null = null;
  private readonly notes = new WeakMap<Client, INotes>();
  private turn = 0;
  private timer = 0;
}
