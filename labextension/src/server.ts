/** The routes of the server extension, and what they answer. */

import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';

export type Values = Record<string, string | number>;

export interface IWinner {
  id: number;
  slot: number;
  name: string;
  options: Values;
  sizes: Values;
  backend: string;
  device: string;
  config: Values;
  time_ms: number | null;
  spread_ms: number | null;
  cache: string;
  checked_against: string;
  serves_nearby: boolean;
  source_hash: string;
  /** The format that it was imported from. Null if it was measured here. */
  imported: string | null;
  current: boolean;
  pinned: boolean;
  previous: number | null;
}

export interface IListing {
  path: string;
  exists: boolean;
  /** How many match. `winners` may hold only the first of them. */
  total: number;
  winners: IWinner[];
  formats: IFormat[];
  /** The built-ins that have no winner here. Theirs ship with the package. */
  builtIns: string[];
}

export interface IFormat {
  name: string;
  summary: string;
  /** The settings that it heeds. */
  takes: (keyof IExportSettings)[];
}

export interface IExportSettings {
  /** Part of a name. */
  device: string;
  /** Sizes and options, as in `m=1,n=2`. */
  at: string;
  /** A file, relative to the server's root. */
  template: string;
  /** A NAME=VALUE on each line. */
  values: string;
  combinations: boolean;
}

export interface IExported {
  file: File;
  notes: string[];
}

export interface IEvent {
  action: string;
  reason: string;
  created_at: string;
  winner: IWinner;
}

export interface ILanguage {
  directives: { name: string; example: string; summary: string }[];
  functions: string[];
  limits: string[];
  types: string[];
  /** Whole cells: the one that loads the magic, a first kernel, and each built-in by name. */
  setup: string;
  starter: string;
  builtIns: Record<string, string>;
}

export type Action = 'pin' | 'unpin' | 'rollback';

type Query = Record<string, string | boolean | string[]>;

export class LostServer extends Error {
  message = "The Jupyter server doesn't answer. Start it again, or check the connection to it.";
}

/** What a status means when it comes without a message of ours. */
const REFUSALS: Record<number, string> = {
  403: 'The Jupyter server no longer accepts this page. Reload it, and log in again.',
  404: 'The server extension is not loaded. Restart JupyterLab.',
  500: 'The Jupyter server met an error. Its log has the details.'
};

export class Server {
  constructor(private readonly settings: ServerConnection.ISettings) {}

  /** The distinct files that a notebook in `folder` means. An empty name means its default. */
  async databases(folder: string, db: string[]): Promise<string[]> {
    return (await this.request<{ databases: string[] }>('databases', { folder, db })).databases;
  }

  /** It changes whenever the database does. Asking doesn't keep an idle server alive. */
  async stamp(db: string): Promise<string> {
    return (await this.request<{ stamp: string }>('stamp', { db, no_track_activity: true })).stamp;
  }

  /** `db` is a database or a folder, relative to the server's root. */
  winners(db: string, filter: string): Promise<IListing> {
    return this.request('winners', { db, filter });
  }

  async history(db: string, id: number): Promise<IEvent[]> {
    return (await this.request<{ events: IEvent[] }>(`winners/${id}/history`, { db })).events;
  }

  change(db: string, id: number, action: Action): Promise<IWinner> {
    return this.request(`winners/${id}/${action}`, { db }, 'POST');
  }

  /** An empty `name` means every kernel. */
  async export(
    db: string,
    name: string,
    format: string,
    settings: Partial<IExportSettings>
  ): Promise<IExported> {
    const query = { db, name, format, ...settings };
    const answer = await this.request<{ filename: string; base64: string; notes: string[] }>(
      'export',
      query
    );
    const bytes = Uint8Array.from(atob(answer.base64), character => character.charCodeAt(0));
    return { file: new File([bytes], answer.filename), notes: answer.notes };
  }

  /** The files in a folder that end in `.in`. */
  async templates(folder: string): Promise<string[]> {
    return (await this.request<{ templates: string[] }>('templates', { folder })).templates;
  }

  /** The text of the named files, and of those that they include. */
  async includes(folder: string, name: string[], search: string[]): Promise<string[]> {
    return (await this.request<{ texts: string[] }>('includes', { folder, name, search })).texts;
  }

  async language(): Promise<ILanguage> {
    return (this.known ??= await this.request<ILanguage>('language', {}));
  }

  private async request<T>(route: string, query: Query, method = 'GET') {
    const pairs = Object.entries(query).flatMap(([key, values]) =>
      [values].flat().map(value => [key, `${value}`])
    );
    const url = URLExt.join(this.settings.baseUrl, 'kernel-workbench', route);
    const response = await ServerConnection.makeRequest(
      `${url}?${new URLSearchParams(pairs)}`,
      { method },
      this.settings
    ).catch(() => Promise.reject(new LostServer()));
    const answer = await response.json().catch(() => null);
    if (!response.ok || !answer) {
      // Jupyter's own refusals have a `reason` beside a message such as "Forbidden".
      const ours = answer && !('reason' in answer) && answer.message;
      const message = ours || REFUSALS[response.status];
      throw message ? new Error(message) : new LostServer();
    }
    return answer as T;
  }

  private known?: ILanguage;
}
