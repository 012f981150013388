/** Completes directives, and the names of a template and of the files that it includes. */

import {
  CompletionHandler,
  CompletionProviderManager,
  CONTEXT_PROVIDER_ID,
  ICompletionContext,
  ICompletionProvider,
  KERNEL_PROVIDER_ID
} from '@jupyterlab/completer';
import { PathExt } from '@jupyterlab/coreutils';
import { DocumentWidget } from '@jupyterlab/docregistry';

import { ILanguage, Server } from '../server';
import { declarations, DIRECTIVE, outermost } from './directives';
import { MIME_TYPE, withoutComments } from './language';
import { MAGIC, optionValues } from './magic';

type Item = CompletionHandler.ICompletionItem;

const PREPROCESSOR = ['pragma wb', 'include', 'define', 'if', 'ifdef', 'ifndef', 'elif'];
/** JupyterLab gives a provider a second. Past this, the text's own names are offered alone. */
const PATIENCE_MS = 700;

const named = (labels: string[], type: string): Item[] => labels.map(label => ({ label, type }));
const spaced = (labels: string[]): Item[] =>
  labels.map(label => ({ label, insertText: `${label} `, type: 'keyword' }));
const joined = (text: string) => text.replace(/\\[ \t]*\n/g, ' ');
const code = (text: string) => text.replace(/^[ \t]*(?:#|%%).*|"[^"\n]*"|'[^'\n]*'/gm, '');
const words = (text: string) => named(text.match(/\b[A-Za-z_]\w*/g) ?? [], 'name');
/** A header's functions and types, without their parameters and local variables. */
const topLevel = (text: string) =>
  outermost(code(text).replace(/\b(?:extern|namespace\s+\w*)\s*\{/g, ''));

/** What may follow `before`, which is the line up to the word at the cursor. */
function candidates(before: string, own: string, headers: string[], language: ILanguage): Item[] {
  if (/^\s*#\s*$/.test(before)) {
    return [...spaced(PREPROCESSOR), ...named(['else', 'endif'], 'keyword')];
  }
  if (/^\s*#\s*pragma\s+$/.test(before)) {
    return spaced(['wb', 'unroll']);
  }
  if (/^\s*#\s*pragma\s+wb\s+$/.test(before)) {
    return language.directives.map(({ name, example, summary }) => ({
      label: name,
      insertText: `${name} `,
      type: 'directive',
      documentation: `${summary}\n\n#pragma wb ${name} ${example}`
    }));
  }
  if (/^\s*#\s*pragma\s+wb\s+(?:type\s.*=|(?:in|out|inout|scratch)\s.*\]\s*:)\s*$/.test(before)) {
    return named(language.types, 'type');
  }
  const declared = [own, ...headers]
    .flatMap(text => text.split('\n').flatMap(declarations))
    .map(({ name, kind }) => ({ label: name, type: kind }));
  const kind = DIRECTIVE.exec(before)?.[1];
  if (kind) {
    return [
      ...declared,
      ...named(kind === 'launch' ? ['global', 'local', 'grid', 'block'] : [], 'keyword'),
      ...named(language.functions, 'function'),
      ...named(language.limits, 'device')
    ];
  }
  return [...declared, ...[code(own), ...headers.map(topLevel)].flatMap(words)];
}

function inTemplate({ editor }: ICompletionContext): boolean {
  const model = editor?.model;
  return !!model && (model.mimeType === MIME_TYPE || MAGIC.test(model.sharedModel.getSource()));
}

/** All providers' answers are merged, which would add Python's names and scraps of the text. */
export function silenceOthers(manager: CompletionProviderManager): void {
  for (const id of [KERNEL_PROVIDER_ID, CONTEXT_PROVIDER_ID]) {
    const provider = manager.getProviders().get(id);
    if (provider) {
      const applies = provider.isApplicable.bind(provider);
      provider.isApplicable = async context => !inTemplate(context) && applies(context);
    }
  }
}

export class DirectiveCompleter implements ICompletionProvider {
  readonly identifier = 'kernel-workbench:directives';
  readonly rank = 1000;

  constructor(private readonly server: Server) {}

  async isApplicable(context: ICompletionContext): Promise<boolean> {
    const applies = inTemplate(context);
    if (applies) {
      await this.server.language(); // here, where JupyterLab sets no time limit
    }
    return applies;
  }

  async fetch({ text, offset }: CompletionHandler.IRequest, context: ICompletionContext) {
    const word = /\w*$/.exec(text.slice(0, offset).split('\n').pop()!)![0];
    const start = offset - word.length;
    const reply = { start, end: offset, items: [] as Item[] };
    // With a letter in place of the word, which shows whether it stands in a comment.
    const bare = withoutComments(`${text.slice(0, start)}x${text.slice(offset)}`);
    const before = joined(text.slice(0, start)).split('\n').pop()!;
    const dividing = DIRECTIVE.test(before) && /\S ?\/\/\s*$/.test(before);
    if ((bare[start] !== 'x' && !dividing) || /^\s*#\s*include\s/.test(before)) {
      return reply;
    }
    const own = joined(bare.slice(0, start) + bare.slice(start).replace(/^\w+/, ''));
    const headers = await this.headers(own, context);
    const seen = new Set<string>();
    reply.items = candidates(before, own, headers, await this.server.language()).filter(
      ({ label }) => label.startsWith(word) && !seen.has(label) && seen.add(label)
    );
    return reply;
  }

  private async headers(text: string, { widget, session }: ICompletionContext): Promise<string[]> {
    const names = [...text.matchAll(/^\s*#\s*include\s*["<]([^">\n]+)[">]/gm)].map(line => line[1]);
    if (!names.length) {
      return [];
    }
    const path = widget instanceof DocumentWidget ? widget.context.localPath : session?.path;
    const texts = await Promise.race([
      this.server.includes(PathExt.dirname(path ?? ''), names, optionValues(text, '--include')),
      new Promise<string[]>(resolve => setTimeout(resolve, PATIENCE_MS, []))
    ]).catch(() => []);
    return texts.map(header => joined(withoutComments(header)));
  }
}
