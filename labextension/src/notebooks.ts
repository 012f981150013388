/** Commands that put kernels into notebooks. */

import { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, InputDialog, showErrorMessage } from '@jupyterlab/apputils';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { ILauncher } from '@jupyterlab/launcher';
import { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';

import { chipIcon } from './icons';
import { Server } from './server';

const NEW_NOTEBOOK = 'kernel-workbench:new-notebook';
const INSERT_BUILT_IN = 'kernel-workbench:insert-built-in';
/** A panel asks with this event for `detail.source` to be put in a cell below its own. */
const NEW_CELL = 'kernel-workbench:new-cell';

function insertCells({ content }: NotebookPanel, index: number, sources: string[]): void {
  const cells = sources.map(source => ({ cell_type: 'code', source, metadata: { trusted: true } }));
  content.model?.sharedModel.insertCells(index, cells);
  content.activeCellIndex = index + sources.length - 1;
  content.deselectAll();
  void content.scrollToItem(content.activeCellIndex);
}

/** Insert a kernel cell, after one that loads the magic if no cell above does. */
function insertKernel(panel: NotebookPanel, index: number, setup: string, source: string): void {
  const above = panel.content.model?.sharedModel.cells.slice(0, index) ?? [];
  const loaded = above.some(cell => /^\s*%(?:re)?load_ext\s+workbench\b/m.test(cell.getSource()));
  insertCells(panel, index, loaded ? [source] : [setup, source]);
}

const reporting = (work: Promise<void>) =>
  work.catch(error => showErrorMessage('Kernel workbench', error));

export const notebookPlugin: JupyterFrontEndPlugin<void> = {
  id: 'kernel-workbench:notebooks',
  description: 'A new kernel notebook, and built-in kernels as cells.',
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ILauncher, ICommandPalette, IDefaultFileBrowser],
  activate(
    { commands, serviceManager },
    notebooks: INotebookTracker,
    launcher: ILauncher | null,
    palette: ICommandPalette | null,
    browser: IDefaultFileBrowser | null
  ) {
    const server = new Server(serviceManager.serverSettings);

    async function newNotebook(cwd: string): Promise<void> {
      const { setup, starter } = await server.language();
      await serviceManager.kernelspecs.ready;
      const specs = serviceManager.kernelspecs.specs;
      const kernelName = specs?.kernelspecs.python3?.name ?? specs?.default;
      const panel: NotebookPanel = await commands.execute('notebook:create-new', {
        cwd,
        kernelName
      });
      await panel.context.ready;
      insertKernel(panel, 0, setup, starter);
    }

    async function insertBuiltIn(panel: NotebookPanel, wanted?: string): Promise<void> {
      const { setup, builtIns } = await server.language();
      const question = { title: 'Insert a built-in kernel', items: Object.keys(builtIns) };
      const name = wanted ?? (await InputDialog.getItem({ ...question, okLabel: 'Insert' })).value;
      if (name && !Object.hasOwn(builtIns, name)) {
        throw new Error(`There is no built-in '${name}'. There are: ${question.items.join(', ')}.`);
      }
      if (name) {
        insertKernel(panel, panel.content.activeCellIndex + 1, setup, builtIns[name]);
      }
    }

    commands.addCommand(NEW_NOTEBOOK, {
      label: args => (args.isLauncher ? 'GPU Kernel' : 'New GPU Kernel Notebook'),
      caption: 'A notebook with a kernel cell to start from',
      describedBy: { args: { type: 'object', properties: { cwd: { type: 'string' } } } },
      execute: args => reporting(newNotebook(String(args.cwd ?? browser?.model.path ?? '')))
    });
    commands.addCommand(INSERT_BUILT_IN, {
      label: 'Insert Built-in GPU Kernel…',
      isEnabled: () => notebooks.currentWidget !== null,
      describedBy: { args: { type: 'object', properties: { name: { type: 'string' } } } },
      execute: args =>
        notebooks.currentWidget &&
        reporting(insertBuiltIn(notebooks.currentWidget, args.name as string | undefined))
    });
    notebooks.currentChanged.connect(() => commands.notifyCommandChanged(INSERT_BUILT_IN));
    launcher?.add({
      command: NEW_NOTEBOOK,
      args: { isLauncher: true },
      category: 'Notebook',
      rank: 9,
      kernelIconUrl: `data:image/svg+xml,${encodeURIComponent(chipIcon.svgstr)}`
    });
    for (const command of [NEW_NOTEBOOK, INSERT_BUILT_IN]) {
      palette?.addItem({ command, category: 'Kernel Workbench' });
    }

    // On the window and first, so that it is heard wherever the panel's element lies.
    window.addEventListener(
      NEW_CELL,
      event => {
        const path = event.composedPath();
        const panel = notebooks.find(notebook => path.includes(notebook.node));
        if (panel) {
          event.preventDefault();
          const index = panel.content.widgets.findIndex(cell => path.includes(cell.node)) + 1;
          const source = String((event as CustomEvent).detail.source);
          void reporting(
            server.language().then(({ setup }) => insertKernel(panel, index, setup, source))
          );
        }
      },
      true
    );
  }
};
