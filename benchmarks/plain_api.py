"""What the peers that are written with FastAPI start from."""

from fastapi import FastAPI


def plain_api():
    app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False})

    @app.get("/readyz")
    async def ready():
        return {}

    return app
