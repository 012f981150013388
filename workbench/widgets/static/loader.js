// Getting BokehJS without the internet, and without its megabyte ending up in a saved notebook.

async function fromServer() {
  const page = JSON.parse(document.getElementById("jupyter-config-data").textContent);
  const headers = page.token ? { Authorization: `token ${page.token}` } : {};
  const response = await fetch(`${page.baseUrl}kernel-workbench/bokeh/js/bokeh.min.js`, { headers });
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

function fromKernel(model) {
  return new Promise((resolve) => {
    model.on("msg:custom", (message, buffers) => {
      if (message.kind === "bokeh") resolve(new TextDecoder().decode(buffers[0]));
    });
    model.send({ kind: "bokeh" });
  });
}

/** A private copy, so that the user's own Bokeh plots keep `window.Bokeh` to themselves. */
async function evaluate(text) {
  const parts = ["const root = {}; (function () {", text, "\n}).call(root); export default root;"];
  const url = URL.createObjectURL(new Blob(parts, { type: "text/javascript" }));
  try {
    return (await import(url)).default.Bokeh;
  } finally {
    URL.revokeObjectURL(url);
  }
}

export async function loadBokeh(model) {
  const version = model.get("bokeh_version");
  const shared = (globalThis[Symbol.for("kernel-workbench:bokeh")] ??= {});
  shared.served ??= fromServer().then(evaluate).catch(() => null);
  const served = await shared.served;
  // The server may lack the extension, or run in an environment with another Bokeh.
  if (served?.version === version) return served;
  if (!shared[version]) {
    const text = await fromKernel(model);
    shared[version] ??= evaluate(text);
  }
  return shared[version];
}
