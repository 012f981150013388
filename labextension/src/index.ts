import { editorPlugin } from './editor/plugin';
import { notebookPlugin } from './notebooks';
import { sidebarPlugin } from './sidebar/plugin';

export default [editorPlugin, notebookPlugin, sidebarPlugin];
