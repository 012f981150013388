"""Measuring on the devices of a Dask cluster. Dask itself is imported only once one is named.

The client keeps the search and the database. A Dask worker only builds, checks and times, in the
same isolated processes as on a single machine, and hands each trial back as it ends.
"""
