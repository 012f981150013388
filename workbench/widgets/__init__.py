"""What a notebook shows.

`explorer`, `ledger` and `scene` hold the state and do the work; `headline` and `summary` turn it
into HTML and text. None of those needs ipywidgets or Bokeh, so plain IPython uses them too.
"""
