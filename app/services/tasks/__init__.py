"""Work that needs the solvers, and so runs in a worker process."""
