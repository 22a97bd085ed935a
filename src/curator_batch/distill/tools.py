"""Classifies a tool's role and effect, mainly by its name."""

import re
import shlex
from functools import lru_cache
from typing import Any, Literal

from curator_batch.parsing.identifiers import split_identifier

Role = Literal["shell", "read", "search", "edit", "bookkeeping", "delegate", "web", "other"]
"""`other` is a custom tool; every other role is a category of the built-in tools of agent harnesses."""
Effect = Literal["lookup", "change", "handover", "unknown"]

# Names are in lower case, without separators.
_GENERIC_TOOLS: dict[Role, str] = {
    "shell": """bash sh zsh shell powershell pwsh cmd terminal exec execute run runbash runshell bashcommand
        shellcommand localshell localshellcall containerexec execcommand unifiedexec executebash executecommand
        executeshell executepwsh runcommand runcommands runshellcommand runterminalcmd runterminalcommand
        runinterminal launchprocess shellexec developershell""",
    "read": """read readfile readfiles readmanyfiles view viewfile viewimage openfile notebookread fsread readlints
        bashoutput taskoutput getterminaloutput readmcpresourcetool readmcpresource""",
    "search": """grep glob ls listdir listdirectory grepsearch grepfiles filesearch globfilesearch searchfilecontent
        codebasesearch semanticsearch findfile searchdir searchfile findbyname listcodedefinitionnames lsp""",
    "edit": """edit multiedit write writefile editfile notebookedit editnotebook applypatch applydiff patch replace
        strreplace strreplaceeditor strreplacebasededittool texteditor fileeditor searchreplace writetofile
        replaceinfile replacestringinfile inserteditintofile insertcontent fswrite""",
    "bookkeeping": """todowrite todoread writetodos updatetodolist managetodolist updateplan tasktracker think thinking
        sequentialthinking scratchpad enterplanmode exitplanmode askuserquestion askfollowupquestion requestuserinput
        finish submit respond respondtouser askuser messageuser done completetask finalanswer attemptcompletion
        marktaskcomplete taskcomplete structuredoutput skill activateskill slashcommand toolsearch killshell killbash
        taskstop taskcreate taskupdate tasklist taskget writestdin wait sleep savememory listmcpresourcestool
        listmcpresources listmcpresourcetemplates enterworktree exitworktree readbash writebash stopbash listbash
        readpowershell writepowershell stoppowershell reportintent""",
    "delegate": """task agent subagent runsubagent dispatchagent spawnagent waitagent closeagent resumeagent sendinput
        delegate delegatetoagent transfertoagent newtask teamcreate teamdelete codebaseinvestigator""",
    "web": "webfetch websearch websearchcall googlewebsearch searchweb fetch fetchwebpage browser browseraction",
}
_ROLES = {name: role for role, names in _GENERIC_TOOLS.items() for name in names.split()}
_SCRIPT_KEYS = ("command", "cmd", "keystrokes", "script", "commands", "CommandLine")
_TASK_COMPLETION_SUFFIXES = ("complete_task", "finish_task")
_VERDICT_KEYS = frozenset(("answer", "result", "status", "success", "summary", "message"))

_VERBS: dict[Effect, str] = {
    "lookup": """get list find search read fetch query lookup look check view show describe retrieve inspect browse
        count calculate compute estimate validate verify preview explain compare select scan peek status diff grep head
        display diagnose ping measure login signin authenticate logout
        suchen abfragen abrufen anzeigen lesen prüfen buscar obtener consultar listar obter chercher rechercher obtenir
        lister lire""",
    "change": """create add update modify edit change set put patch post send reply forward delete remove cancel book
        reserve schedule reschedule return exchange refund pay charge transfer issue submit approve reject assign close
        reopen resolve merge push publish deploy release upload share invite append insert write save move rename copy
        archive restore reset revoke grant enable disable activate deactivate suspend resume start stop restart register
        enroll subscribe unsubscribe place apply mark notify renew upgrade downgrade provision rotate scale rollback
        migrate import export sync generate make commit record adjust extend lock unlock void replace purchase buy sell
        waive dispatch confirm attach link trigger install promote toggle turn switch reboot pause unblock block redeem
        upsert convert deposit withdraw fill clear
        anlegen erstellen ändern löschen buchen senden crear criar actualizar atualizar
        cancelar enviar eliminar créer creer modifier annuler envoyer supprimer""",
}
_EFFECTS = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
_QUESTIONS = ("can", "is", "are", "has", "does", "should", "what", "which", "who", "how")
_HANDOVER = re.compile(r"\b(?:escalate|hand ?(?:off|over)|(?:to|ask|request|contact) (?:a )?(?:human|live agent))")
# Browser automation, name-to-id resolution and file navigation count as lookups.
_READ_ONLY_TOOL = re.compile(
    r"^computer\b|browser_|playwright|puppeteer|chrome|resolve.{0,40}[-_]id$|^(?:cat|cd|pwd|tail|wc)$"
)
PERSON_FIELD = re.compile(
    r"(?i)user|customer|client|member|owner|author|assignee|employee|patient|contact|account|login"
)
_ACKNOWLEDGEMENT = re.compile(
    r"""(?:\{["']message["']: ?["'])?(?:Success|"""
    r"""(?!Found|Retrieved|Fetched|Loaded|Matched|Listed)[A-Za-z]{3,20}(?<!e)ed\b(?!:)"""
    r"""|[\w #-]{1,60} (?:successfully|has been \w+ed)\b)"""
)


def get_role(tool: str, arguments: dict[str, Any]) -> Role:
    role = _get_role_by_name(tool)
    if role == "shell" and arguments and not any(key in arguments for key in _SCRIPT_KEYS):
        return "other"  # a team's own `execute` or `run`
    if tool.endswith(_TASK_COMPLETION_SUFFIXES):  # completes the agent's own task, or a record in a task tracker
        return "bookkeeping" if _VERDICT_KEYS.issuperset(arguments) else "other"
    if tool == "create" and "file_text" in arguments:  # Copilot CLI
        return "edit"
    if role == "edit" and arguments.get("command") == "view":
        return "read"
    return role


def get_script(arguments: dict[str, Any]) -> str | None:
    """Return the script in the `arguments` of a shell tool."""
    for key in _SCRIPT_KEYS:
        value = arguments.get(key)
        if isinstance(value, str):
            return value
        if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
            if key == "commands":
                return "\n".join(value)
            is_wrapped = len(value) == 3 and value[1].lower() in ("-c", "-lc", "-command")
            return str(value[2]) if is_wrapped else shlex.join(value)
    return None


@lru_cache(maxsize=4096)
def get_effect(tool: str) -> Effect:
    """Return the effect of the custom `tool`, inferred from the words in its name, usually the first known verb."""
    words = split_identifier(tool.rpartition("__")[2].rpartition("(")[2])
    if _HANDOVER.search(" ".join(words)):
        return "handover"
    if _READ_ONLY_TOOL.search(tool) or "(GET " in tool or (words and words[0] in _QUESTIONS):
        return "lookup"
    # `issue_get` puts its verb last, after a noun that could be a verb.
    if words and words[-1] in ("get", "list", "read", "search"):
        return "change" if words[0] in ("create", "add", "update", "delete", "remove", "mark") else "lookup"
    return next((_EFFECTS[word] for word in words if word in _EFFECTS), "unknown")


def infer_effect(tool: str, result: str) -> Effect:
    """Return `get_effect(tool)`, or `change` if that is `unknown` and `result` starts with a success message."""
    effect = get_effect(tool)
    return "change" if effect == "unknown" and _ACKNOWLEDGEMENT.match(result) else effect


@lru_cache(maxsize=4096)
def _get_role_by_name(tool: str) -> Role:
    return _ROLES.get(re.sub(r"[\W_]", "", tool.lower().removeprefix("functions.")), "other")
