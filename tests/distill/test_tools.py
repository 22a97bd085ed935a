import pytest

from curator_batch.distill.tools import get_effect, get_role, get_script


@pytest.mark.parametrize(
    ("tool", "arguments", "role", "script"),
    [
        ("Bash", {"command": "ls"}, "shell", "ls"),
        ("shell", {"command": ["bash", "-lc", "ls; pwd"]}, "shell", "ls; pwd"),
        ("shell", {"command": ["grep", "a b", "c"]}, "shell", "grep 'a b' c"),
        ("exec_command", {"cmd": "ls"}, "shell", "ls"),
        ("bash_command", {"keystrokes": "ls\n"}, "shell", "ls\n"),
        ("execute", {"plan_id": "7"}, "other", None),
        ("apply_patch", {}, "edit", None),
        ("str_replace_editor", {"command": "view"}, "read", "view"),
        ("update_plan", {}, "bookkeeping", None),
    ],
)
def test_harness_tools_have_roles(tool, arguments, role, script):
    assert (get_role(tool, arguments), get_script(arguments)) == (role, script)


@pytest.mark.parametrize(
    ("tool", "effect"),
    [
        ("fetchInvoice", "lookup"),
        ("get_refund_policy", "lookup"),
        ("mcp__tracker__issue_get", "lookup"),
        ("resolve-account-id", "lookup"),
        ("mcp__web__browser_type", "lookup"),
        ("tickets.close", "change"),
        ("create_mailing_list", "change"),
        ("escalate_case", "handover"),
        ("rechnung_buchen", "change"),
        ("frobnicate", "unknown"),
    ],
)
def test_a_verb_tells_what_a_tool_does(tool, effect):
    assert get_effect(tool) == effect
