import { LabIcon } from '@jupyterlab/ui-components';

export const chipIcon = new LabIcon({
  name: 'kernel-workbench:chip',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <path class="jp-icon3 jp-icon-selectable" fill="#7f7f7f" fill-rule="evenodd"
      d="M8 2h2v3h4V2h2v3h3v3h3v2h-3v4h3v2h-3v3h-3v3h-2v-3h-4v3H8v-3H5v-3H2v-2h3v-4H2V8h3V5h3z
         M7 7v10h10V7z M8.5 8.5h3v3h-3z M12.5 8.5h3v3h-3z M8.5 12.5h3v3h-3z M12.5 12.5h3v3h-3z"/>
  </svg>`
});
