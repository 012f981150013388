/** Which databases a notebook or a console uses. */

import { ISessionContext } from '@jupyterlab/apputils';
import { PathExt } from '@jupyterlab/coreutils';
import { NotebookPanel } from '@jupyterlab/notebook';
import { Kernel } from '@jupyterlab/services';
import { Widget } from '@lumino/widgets';

import { MAGIC, optionValues } from '../editor/magic';
import { Server } from '../server';

const QUESTION = '__import__("importlib").import_module("workbench.jupyter.whereabouts").report()';

export type Client = Widget & { sessionContext: ISessionContext };

export interface IPlace {
  /** Whose database it is, in words. */
  owner: string;
  /** A database, or a folder that stands for the nearest one. Null with an `error`. */
  db: string | null;
  choices: string[];
  error?: string;
}

/** A kernel's answer, in absolute paths. */
export interface IWhereabouts {
  folder: string;
  default: string;
  /** The latest first. */
  used: string[];
}

export function isClient(widget: Widget | null): widget is Client {
  return !!widget && 'sessionContext' in widget;
}

/** A busy kernel answers when its cells have run. One without the workbench has no answer. */
export async function ask(kernel: Kernel.IKernelConnection): Promise<IWhereabouts | undefined> {
  if ((await kernel.info).language_info.name !== 'python') {
    return undefined;
  }
  const request = { code: '', silent: true, user_expressions: { report: QUESTION } };
  const { content } = await kernel.requestExecute(request).done;
  if (content.status !== 'ok') {
    throw new Error('The question was dropped with the cells behind one that failed.');
  }
  const report = content.user_expressions.report as { data?: Record<string, unknown> } | undefined;
  return report?.data?.['application/json'] as IWhereabouts | undefined;
}

/** Those that the kernel has used, then those that the cells name, then the default. */
export function databasesOf(server: Server, client: Client, told?: IWhereabouts) {
  const cells = client instanceof NotebookPanel ? (client.model?.sharedModel.cells ?? []) : [];
  const usual = told?.default ?? '';
  const named = cells
    .filter(cell => cell.cell_type === 'code' && MAGIC.test(cell.source))
    .map(cell => optionValues(cell.source, '--db').at(-1) ?? usual);
  const folder = told?.folder ?? PathExt.dirname(client.sessionContext.path);
  return server.databases(folder, [...new Set([...(told?.used ?? []), ...named, usual])]);
}
