import { ILayoutRestorer, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { NotebookActions } from '@jupyterlab/notebook';
import { ReactWidget } from '@jupyterlab/ui-components';
import React from 'react';

import { chipIcon } from '../icons';
import { Server } from '../server';
import { Winners } from './winners';

const SHOW = 'kernel-workbench:show-winners';
/** A panel sends this on the window when it has stored a winner. */
const CHANGED = 'kernel-workbench:winners-changed';

class Sidebar extends ReactWidget {
  constructor(
    private readonly server: Server,
    private readonly folder: () => string
  ) {
    super();
    this.id = 'kernel-workbench-winners';
    this.title.icon = chipIcon;
    this.title.caption = 'Kernel winners';
    this.addClass('kw-sidebar');
  }

  /** A hidden sidebar asks the server nothing. It catches up when it is shown. */
  readonly refresh = (): void => {
    if (this.isVisible) {
      this.revision++;
      this.update();
    }
  };

  protected onAfterShow(): void {
    this.refresh();
  }

  protected render(): React.JSX.Element | null {
    return this.revision || this.isVisible ? (
      <Winners server={this.server} folder={this.folder()} revision={this.revision} />
    ) : null;
  }

  private revision = 0;
}

export const sidebarPlugin: JupyterFrontEndPlugin<void> = {
  id: 'kernel-workbench:sidebar',
  description: "The winners in the database of the file browser's folder.",
  autoStart: true,
  optional: [IDefaultFileBrowser, ILayoutRestorer, ICommandPalette],
  activate(
    { commands, serviceManager, shell },
    browser: IDefaultFileBrowser | null,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null
  ) {
    const server = new Server(serviceManager.serverSettings);
    const sidebar = new Sidebar(server, () => browser?.model.path ?? '');
    shell.add(sidebar, 'left', { rank: 450 });
    restorer?.add(sidebar, sidebar.id);
    browser?.model.pathChanged.connect(sidebar.refresh);
    NotebookActions.executed.connect(sidebar.refresh);
    window.addEventListener(CHANGED, sidebar.refresh);
    window.addEventListener('focus', sidebar.refresh);
    commands.addCommand(SHOW, {
      label: 'Show Kernel Winners',
      describedBy: { args: { type: 'object', properties: {} } },
      execute: () => shell.activateById(sidebar.id)
    });
    palette?.addItem({ command: SHOW, category: 'Kernel Workbench' });
  }
};
