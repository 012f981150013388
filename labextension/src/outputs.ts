import { JupyterFrontEndPlugin } from '@jupyterlab/application';
import { isCodeCellModel } from '@jupyterlab/cells';
import { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';
import { KernelMessage } from '@jupyterlab/services';

function idOf(metadata: { readonly [key: string]: unknown }): unknown {
  return (metadata['kernel-workbench'] as { id?: unknown } | undefined)?.id;
}

function update(panel: NotebookPanel, message: KernelMessage.IUpdateDisplayDataMsg): void {
  const { data, metadata } = message.content;
  const id = idOf(metadata);
  for (const cell of id ? (panel.model?.cells ?? []) : []) {
    if (!isCodeCellModel(cell)) continue;
    for (let index = 0; index < cell.outputs.length; index++) {
      const output = cell.outputs.get(index);
      if (idOf(output.metadata) === id && JSON.stringify(output.data) !== JSON.stringify(data)) {
        cell.outputs.set(index, { output_type: 'display_data', data, metadata });
      }
    }
  }
}

/** JupyterLab updates only the outputs of cells that this page has run. A panel outlives that. */
export const outputsPlugin: JupyterFrontEndPlugin<void> = {
  id: 'kernel-workbench:outputs',
  description: "Keeps a panel's saved summary and error marks current after a reload.",
  autoStart: true,
  requires: [INotebookTracker],
  activate: (_, notebooks: INotebookTracker) => {
    const follow = (panel: NotebookPanel) =>
      panel.sessionContext.iopubMessage.connect((_, message) => {
        if (KernelMessage.isUpdateDisplayDataMsg(message)) update(panel, message);
      }, panel);
    notebooks.forEach(follow);
    notebooks.widgetAdded.connect((_, panel) => follow(panel));
  }
};
