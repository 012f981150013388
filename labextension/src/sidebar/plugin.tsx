import { ILayoutRestorer, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { ReactWidget } from '@jupyterlab/ui-components';
import { Widget } from '@lumino/widgets';
import React from 'react';

import { chipIcon } from '../icons';
import { Server } from '../server';
import { Follower } from './follower';
import { Winners } from './winners';

const SHOW = 'kernel-workbench:show-winners';
/** A panel sends this on the window when it has stored a winner. */
const CHANGED = 'kernel-workbench:winners-changed';

class Sidebar extends ReactWidget {
  constructor(
    private readonly server: Server,
    private readonly folder: () => string,
    private readonly front: () => Widget | null
  ) {
    super();
    this.follower = new Follower(server, folder, () => this.update(), this.locate);
    this.id = 'kernel-workbench-winners';
    this.title.icon = chipIcon;
    this.title.caption = 'Kernel winners';
    this.addClass('kw-sidebar');
  }

  /** A hidden sidebar asks the server and the kernel nothing. It catches up when it is shown. */
  readonly locate = (): void => {
    this.follower.follow(this.front());
    if (this.isVisible) {
      this.update();
      void this.follower.locate();
    }
  };

  readonly refresh = (): void => {
    this.revision++;
    this.locate();
  };

  protected onAfterShow(): void {
    this.refresh();
  }

  protected onAfterHide(): void {
    this.update();
  }

  protected onActivateRequest(): void {
    void this.renderPromise?.then(() =>
      this.node.querySelector<HTMLElement>('input[type=search]')?.focus()
    );
  }

  protected render(): React.JSX.Element {
    return (
      <Winners
        server={this.server}
        place={this.follower.place}
        folder={this.folder()}
        revision={this.isVisible ? this.revision : 0}
        onChoose={db => this.follower.choose(db)}
        onRefresh={this.refresh}
      />
    );
  }

  private readonly follower: Follower;
  private revision = 1;
}

export const sidebarPlugin: JupyterFrontEndPlugin<void> = {
  id: 'kernel-workbench:sidebar',
  description: "The winners in the active notebook's database.",
  autoStart: true,
  optional: [IDefaultFileBrowser, ILayoutRestorer, ICommandPalette],
  activate(
    { commands, serviceManager, shell },
    browser: IDefaultFileBrowser | null,
    restorer: ILayoutRestorer | null,
    palette: ICommandPalette | null
  ) {
    const server = new Server(serviceManager.serverSettings);
    const sidebar = new Sidebar(
      server,
      () => browser?.model.path ?? '',
      () => shell.currentWidget
    );
    shell.add(sidebar, 'left', { rank: 450 });
    restorer?.add(sidebar, sidebar.id);
    browser?.model.pathChanged.connect(sidebar.locate);
    shell.currentChanged?.connect(sidebar.locate);
    window.addEventListener(CHANGED, sidebar.refresh);
    commands.addCommand(SHOW, {
      label: 'Show Kernel Winners',
      describedBy: { args: { type: 'object', properties: {} } },
      execute: () => shell.activateById(sidebar.id)
    });
    palette?.addItem({ command: SHOW, category: 'Kernel Workbench' });
  }
};
