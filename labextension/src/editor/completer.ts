/** Completes directives, and the names that they may use. */

import {
  CompletionHandler,
  CompletionProviderManager,
  KERNEL_PROVIDER_ID,
  ICompletionContext,
  ICompletionProvider
} from '@jupyterlab/completer';

import { ILanguage, Server } from '../server';
import { MAGIC, MIME_TYPE } from './language';

type Item = CompletionHandler.ICompletionItem;

const DECLARATION = /^\s*#\s*pragma\s+wb\s+(size|option|tune|let|arg|in|out|inout|scratch)\s(.*)/gm;
const BUFFERS = ['in', 'out', 'inout', 'scratch'];

const named = (labels: string[], type: string): Item[] => labels.map(label => ({ label, type }));

function declared(text: string): Item[] {
  return [...text.matchAll(DECLARATION)].flatMap(([, kind, rest]) => {
    const name = BUFFERS.includes(kind) ? /\w+(?=\s*\[)/g : /\w+(?=\s*=(?!=))/g;
    return named(rest.match(name) ?? [], kind);
  });
}

/** What may follow `before`, which is the line up to the word at the cursor. */
function candidates(before: string, text: string, language: ILanguage): Item[] {
  if (/^\s*#\s*$/.test(before)) {
    return [{ label: 'pragma wb', insertText: 'pragma wb ', type: 'keyword' }];
  }
  if (/^\s*#\s*pragma\s+$/.test(before)) {
    return [{ label: 'wb', insertText: 'wb ', type: 'keyword' }];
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
  if (/^\s*#\s*pragma\s+wb\s/.test(before)) {
    const settings = /wb\s+launch\s/.test(before) ? ['global', 'local', 'grid', 'block'] : [];
    return [
      ...declared(text),
      ...named(settings, 'keyword'),
      ...named(language.functions, 'function'),
      ...named(language.limits, 'device')
    ];
  }
  return declared(text);
}

function inTemplate({ editor }: ICompletionContext): boolean {
  const model = editor?.model;
  return !!model && (model.mimeType === MIME_TYPE || MAGIC.test(model.sharedModel.getSource()));
}

/** All providers' answers are merged, which would bury the directives under Python's names. */
export function silencePython(manager: CompletionProviderManager): void {
  const python = manager.getProviders().get(KERNEL_PROVIDER_ID);
  if (python) {
    const applies = python.isApplicable.bind(python);
    python.isApplicable = async context => !inTemplate(context) && applies(context);
  }
}

export class DirectiveCompleter implements ICompletionProvider {
  readonly identifier = 'kernel-workbench:directives';
  /** Ahead of the words that JupyterLab finds in the text. */
  readonly rank = 1000;

  constructor(private readonly server: Server) {}

  async isApplicable(context: ICompletionContext): Promise<boolean> {
    return inTemplate(context);
  }

  async fetch({ text, offset }: CompletionHandler.IRequest) {
    const line = text.slice(0, offset).split('\n').pop() ?? '';
    const word = /\w*$/.exec(line)?.[0] ?? '';
    const before = line.slice(0, line.length - word.length);
    const items = candidates(before, text, await this.server.language());
    return {
      start: offset - word.length,
      end: offset,
      items: items.filter(item => item.label.startsWith(word))
    };
  }
}
