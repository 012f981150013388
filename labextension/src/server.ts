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
  /** Whether it needs an `ITemplating`. */
  templated: boolean;
}

export interface ITemplating {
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

export class Server {
  constructor(private readonly settings: ServerConnection.ISettings) {}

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
  async export(db: string, name: string, format: string, more?: ITemplating): Promise<IExported> {
    const query = {
      db,
      name,
      format,
      ...(more && { ...more, combinations: `${more.combinations}` })
    };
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

  async language(): Promise<ILanguage> {
    return (this.known ??= await this.request<ILanguage>('language', {}));
  }

  private async request<T>(route: string, query: Record<string, string>, method = 'GET') {
    const url = URLExt.join(this.settings.baseUrl, 'kernel-workbench', route);
    const response = await ServerConnection.makeRequest(
      url + URLExt.objectToQueryString(query),
      { method },
      this.settings
    );
    const answer = await response.json().catch(() => ({}));
    if (!response.ok) {
      const absent = 'The server extension is not loaded. Restart JupyterLab.';
      throw new Error(answer.message || (response.status === 404 ? absent : response.statusText));
    }
    return answer as T;
  }

  private known?: ILanguage;
}
