import { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { CodeCellModel } from '@jupyterlab/cells';
import {
  EditorExtensionRegistry,
  IEditorExtensionRegistry,
  IEditorLanguageRegistry
} from '@jupyterlab/codemirror';
import { CompletionProviderManager, ICompletionProviderManager } from '@jupyterlab/completer';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { Widget } from '@lumino/widgets';

import { chipIcon } from '../icons';
import { Server } from '../server';
import { kernelCells } from './cells';
import { DirectiveCompleter, silenceOthers } from './completer';
import { FILE_ENDINGS, kernelLanguage, MIME_TYPE } from './language';
import { DIAGNOSTICS, errorMarks } from './marks';

/** Diagnostics show in the editor, so their output takes no room. */
class Unseen extends Widget {
  async renderModel(): Promise<void> {
    this.addClass('kw-diagnostics');
  }
}

function claimFiles(languages: IEditorLanguageRegistry): void {
  // JupyterLab takes `.cl` for Common Lisp, and the first language to name an ending gets it.
  const lisp = languages.findByExtension('cl')?.extensions as string[] | undefined;
  lisp?.splice(lisp.indexOf('cl'), 1);
  languages.addLanguage({
    name: 'GPU kernel',
    mime: MIME_TYPE,
    extensions: FILE_ENDINGS,
    support: kernelLanguage
  });
}

export const editorPlugin: JupyterFrontEndPlugin<void> = {
  id: 'kernel-workbench:editor',
  description: 'Highlighting, completion and error marks for kernel templates.',
  autoStart: true,
  requires: [IEditorExtensionRegistry, IEditorLanguageRegistry, IRenderMimeRegistry],
  optional: [ICompletionProviderManager],
  activate(
    app,
    extensions: IEditorExtensionRegistry,
    languages: IEditorLanguageRegistry,
    renderers: IRenderMimeRegistry,
    completers: ICompletionProviderManager | null
  ) {
    claimFiles(languages);
    app.docRegistry.addFileType({
      name: 'gpukernel',
      displayName: 'GPU kernel',
      extensions: FILE_ENDINGS.map(ending => `.${ending}`),
      mimeTypes: [MIME_TYPE],
      icon: chipIcon
    });
    extensions.addExtension({
      name: 'kernel-workbench:cells',
      factory: ({ model }) =>
        model instanceof CodeCellModel
          ? EditorExtensionRegistry.createImmutableExtension([
              kernelCells(model.sharedModel.getSource()),
              errorMarks(model.outputs)
            ])
          : null
    });
    renderers.addFactory(
      { safe: true, mimeTypes: [DIAGNOSTICS], createRenderer: () => new Unseen() },
      0
    );
    completers?.registerProvider(
      new DirectiveCompleter(new Server(app.serviceManager.serverSettings))
    );
    if (completers instanceof CompletionProviderManager) {
      void app.started.then(() => silenceOthers(completers));
    }
  }
};
