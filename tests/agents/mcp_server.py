"""A real MCP server. With a file descriptor as its argument it serves HTTP on that socket, else stdio."""

import os
import socket
import sys
import time

from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Image
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("weather")


def note(line):
    with open("server.log", "a") as file:
        print(line, file=file)


@server.tool()
def temperature(city: str) -> str:
    """The temperature in a city."""
    note(city)
    if city == "Atlantis":
        raise ToolError("no such city")
    if city == "crash":
        print("the sensor exploded", file=sys.stderr, flush=True)
        os._exit(1)
    if city == "slow":
        time.sleep(60)
    if city == "everywhere":
        return "warm " * 300_000
    return f"21 degrees in {city}"


@server.tool()
def whoami(context: Context) -> str:
    token = os.environ.get("WEATHER_TOKEN") or context.headers["authorization"]
    return f"known as {token[-3:]}"


@server.tool()
def radar() -> Image:
    return Image(data=b"pixels", format="png")


if __name__ == "__main__":
    note(f"started {os.getpid()}")
    if sys.argv[1:]:
        import uvicorn

        config = uvicorn.Config(server.streamable_http_app(), log_level="error")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()
