"""What the routes do. Modules under `tasks` run in worker processes; the others never import numba."""
