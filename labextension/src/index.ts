import { editorPlugin } from './editor/plugin';
import { notebookPlugin } from './notebooks';
import { outputsPlugin } from './outputs';
import { sidebarPlugin } from './sidebar/plugin';

export default [editorPlugin, notebookPlugin, outputsPlugin, sidebarPlugin];
