"""AMD's GPUs through HIP, on AMD's own bindings and hipRTC."""
