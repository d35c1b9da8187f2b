"""HTTP: access, reading bodies, thin routes, and the shape of errors."""
