/** Commands that put kernels into notebooks. */

import { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, InputDialog, Notification, showErrorMessage } from '@jupyterlab/apputils';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { ILauncher } from '@jupyterlab/launcher';
import { INotebookTracker, Notebook, NotebookPanel } from '@jupyterlab/notebook';

import { chipIcon } from './icons';
import { Server } from './server';

const NEW_NOTEBOOK = 'kernel-workbench:new-notebook';
const INSERT_BUILT_IN = 'kernel-workbench:insert-built-in';
/** A panel asks with this event for `detail.source` to be put in a cell below its own. */
const NEW_CELL = 'kernel-workbench:new-cell';

const codeCell = (source: string) => ({ cell_type: 'code', source, metadata: { trusted: true } });

/**
 * Insert a kernel cell, after one that loads the magic if no cell above does. That one is for
 * wherever the notebook is taken: here the magic loads itself.
 */
function insertKernel({ content }: NotebookPanel, index: number, setup: string, source: string) {
  const above = content.model?.sharedModel.cells.slice(0, index) ?? [];
  const loaded = above.some(cell => /^\s*%(?:re)?load_ext\s+workbench\b/m.test(cell.getSource()));
  const sources = loaded ? [source] : [setup, source];
  content.model?.sharedModel.insertCells(index, sources.map(codeCell));
  select(content, index + sources.length - 1);
}

/** Make a cell the one that Shift+Enter runs. */
function select(notebook: Notebook, index: number): void {
  notebook.activeCellIndex = index;
  notebook.deselectAll();
  void notebook.scrollToItem(index).then(() => notebook.activate());
}

const reporting = <T>(work: Promise<T>) =>
  work.catch(error => showErrorMessage('Kernel workbench', error));

export const notebookPlugin: JupyterFrontEndPlugin<void> = {
  id: 'kernel-workbench:notebooks',
  description: 'A new kernel notebook, and built-in kernels as cells.',
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ILauncher, ICommandPalette, IDefaultFileBrowser],
  activate(
    { commands, serviceManager, shell },
    notebooks: INotebookTracker,
    launcher: ILauncher | null,
    palette: ICommandPalette | null,
    browser: IDefaultFileBrowser | null
  ) {
    const server = new Server(serviceManager.serverSettings);

    /** It is written before it is opened, since Notebook 7 opens it in another page. */
    async function newNotebook(cwd: string): Promise<NotebookPanel | undefined> {
      const { setup, starter } = await server.language();
      const { contents, kernelspecs } = serviceManager;
      await kernelspecs.ready;
      const { kernelspecs: specs = {}, default: usual = '' } = kernelspecs.specs ?? {};
      const python = [specs.python3, specs[usual], ...Object.values(specs)].find(
        spec => spec?.language === 'python'
      );
      if (!python) {
        throw new Error('This server has no Python kernel. Install one: pip install ipykernel');
      }
      const { name, display_name, language } = python;
      const content = {
        nbformat: 4,
        nbformat_minor: 5,
        metadata: { kernelspec: { name, display_name, language } },
        cells: Object.entries({ setup, starter }).map(([id, source]) => ({
          ...codeCell(source),
          id,
          outputs: [],
          execution_count: null
        }))
      };
      const { path } = await contents.newUntitled({ path: cwd, type: 'notebook' });
      await contents.save(path, { type: 'notebook', format: 'json', content });
      const panel: NotebookPanel | undefined = await commands.execute('docmanager:open', {
        path,
        factory: 'Notebook'
      });
      void panel?.revealed.then(() => panel.isDisposed || select(panel.content, 1));
      return panel; // for the launcher to give way to
    }

    /** The notebook in front, if it can run a kernel cell. */
    function target(): NotebookPanel | undefined {
      const panel = notebooks.find(notebook => notebook === shell.currentWidget);
      const language = panel?.model?.defaultKernelLanguage || 'python';
      return language.toLowerCase() === 'python' ? panel : undefined;
    }

    async function insertBuiltIn(wanted?: string): Promise<void> {
      const panel = target();
      if (!panel) {
        const advice = 'A built-in goes into a Python notebook. Bring one to the front first.';
        Notification.warning(advice, { autoClose: 8000 });
        return;
      }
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
      isEnabled: () => target() !== undefined,
      describedBy: { args: { type: 'object', properties: { name: { type: 'string' } } } },
      execute: args => reporting(insertBuiltIn(args.name as string | undefined))
    });
    shell.currentChanged?.connect(() => commands.notifyCommandChanged(INSERT_BUILT_IN));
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
