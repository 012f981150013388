# IPython runs this as it starts. The first %%gpukernel cell then loads the workbench by itself,
# and a session without one imports nothing.
get_ipython().magics_manager.lazy_magics.setdefault("gpukernel", "workbench")  # noqa: F821
