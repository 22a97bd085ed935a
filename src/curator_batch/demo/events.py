"""Events of the native run log."""

import json
from typing import Any

Json = dict[str, Any]


def build_user_turn(text: str) -> Json:
    return {"type": "user", "text": text}


def build_assistant_turn(text: str) -> Json:
    return {"type": "assistant", "text": text}


def build_call(name: str, arguments: Json, result: object) -> Json:
    output = result if isinstance(result, str) else json.dumps(result)
    return {"type": "tool", "name": name, "input": arguments, "output": output, "is_error": output.startswith("Error")}


def build_shell_call(command: str, output: str = "", exit_code: int = 0) -> Json:
    return build_call("Bash", {"command": command}, output) | {"exit_code": exit_code, "is_error": exit_code != 0}
