"""Winners and sources as a folder for git: `export` writes it, and `reading` reads it back.

    scale/scale.cl                      the template as it was written
    scale/DEVICE/n=4096.json            one line: the winner of that problem
    scale/checks/DEVICE/n=4096.b64      what stands behind that line
    scale/checks/{sources,proofs,…}/    what several lines share, named after its content

Git sees a conflict wherever two people add lines at the same place, so each line has a file.
"""

from .export import render as render
