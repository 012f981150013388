"""The drivers through which devices are reached. `runtime.registry` loads one when it is needed."""
