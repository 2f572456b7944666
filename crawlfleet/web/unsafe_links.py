"""Tells links that act on a site, such as those that sign out or delete, from links to pages.

A verb counts where a URL gives a command, not where it names a topic: `/posts/7/delete` and
`?action=delete` act, while `/blog/how-to-delete-a-file` and `?q=delete` do not.
"""

import re
from urllib.parse import parse_qsl, unquote

from crawlfleet.web.urls import path_of

_SIGN_OUT = (
    "log ?out|log ?off|sign ?out|sign ?off|end ?session|abmelden|ausloggen|uitloggen|afmelden"
    "|(?:se )?d[eé]connexion|(?:se )?d[eé]connecter|cerrar sesi[oó]n|logga ut|wyloguj"
)
_VERBS = (
    "delete|del|remove|destroy|erase|trash|untrash|purge|wipe|clear|reset|revert|rollback|restore"
    "|undo|edit|save|move|rename|publish|unpublish|approve|unapprove|reject|cancel|revoke|ban|unban"
    "|block|unblock|lock|unlock|enable|disable|activate|deactivate|toggle|subscribe|unsubscribe"
    "|watch|unwatch|follow|unfollow|like|unlike|vote|upvote|downvote|mark|markread|leave|kick"
    "|impersonate|checkout|add ?to ?(?:cart|basket)|l[oö]e?schen|supprimer|eliminar"
)
# As a page's name, only these verbs make a command with a noun beside them: `delete_user.php`.
_DESTROYS = "delete|remove|destroy|unsubscribe|deactivate|revoke|cancel"
_OWN_THINGS = "account|profile|user|token|password|session|cart|basket|post|comment|page|item"
# These also name ordinary pages, so in a path they count only after an id: `/7/watch`.
_NOUNS_TOO = frozenset(("watch", "like", "block", "mark", "move", "leave", "lock", "clear", "save"))

_SIGNS_OUT = re.compile(rf"(?:\w+ ){{0,2}}(?:{_SIGN_OUT})(?: (?:all|now|everywhere|user|action))?")
_ACTING_TEXT = re.compile(
    rf"(?:{_SIGN_OUT}|выйти|выход|退出登录|ログアウト)(?: \w+){{0,2}}"
    rf"|(?:{_DESTROYS})(?: (?:this|my|all))?(?: (?:{_OWN_THINGS}))?"
)
_ON_OWN_THING = re.compile(
    rf"(?:{_DESTROYS}|close|reset|clear|empty|add)(?: my)? (?:{_OWN_THINGS})"
    rf"|(?:{_OWN_THINGS}) (?:close|clear|empty|add)"
)
# What stands in one of these folders is a topic, whatever its name.
_TOPIC_FOLDERS = frozenset(("wiki", "tag", "tags", "topic", "topics", "docs", "reference", "help"))
_VERB = re.compile(_VERBS)
_COMMAND = re.compile(rf"(?:{_VERBS})(?: \w+){{0,2}}|(?:\w+ ){{1,2}}(?:{_VERBS})")
_DESTROYS_NOUN = re.compile(rf"(?:{_DESTROYS})(?: \w+){{1,2}}|\w+ (?:{_DESTROYS})")
_COMMAND_PARAMETERS = frozenset(
    ("do", "action", "act", "op", "cmd", "command", "task", "mode", "method", "veaction", "a")
)
# A link carries a token against forged requests only if following it changes something.
_TOKEN_PARAMETER = re.compile(r"\w*(?:csrf|xsrf)\w*|sectok|_?wpnonce|sesskey|authenticity_token")
_SCRIPT_ENDING = re.compile(r"\.(?:php|aspx?|jsp|cgi|cfm|do|action|pl)$")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NOT_A_WORD = re.compile(r"[\W_]+")


def is_unsafe(url: str, text: str = "") -> bool:
    """Whether following a link with this normal URL and this text may act on the site."""
    if len(text) < 40 and _ACTING_TEXT.fullmatch(_words(text)):
        return True
    query = parse_qsl(url.partition("?")[2].replace(";", "&"), keep_blank_values=True)
    return _path_acts(path_of(url), has_query=bool(query)) or any(map(_parameter_acts, query))


def _path_acts(path: str, *, has_query: bool) -> bool:
    segments = [unquote(segment.partition(";")[0]) for segment in path.split("/") if segment]
    # A command stands last, or just before the id of what it acts on.
    before_id = len(segments) > 1 and any(character.isdigit() for character in segments[-1])
    after_id = len(segments) > 1 and segments[-2].isdigit()
    is_topic = len(segments) > 1 and segments[-2] in _TOPIC_FOLDERS and not has_query
    for segment in segments[-2:] if before_id else segments[-1:]:
        name, is_script = _SCRIPT_ENDING.subn("", segment)
        words = _words(name)
        if _SIGNS_OUT.fullmatch(words.removesuffix(" html")):
            return True
        if is_topic:
            return False
        if _ON_OWN_THING.fullmatch(words) or _ON_OWN_THING.fullmatch(
            _words(" ".join(segments[-2:]))
        ):
            return True
        if _VERB.fullmatch(words) and (words not in _NOUNS_TOO or after_id):
            return True
        if (is_script or has_query or before_id) and _DESTROYS_NOUN.fullmatch(words):
            return True
    # Some sites put the command in the middle: `/account/delete/confirm`.
    return any(segment in ("logout", "delete", "destroy", "remove") for segment in segments[-2:])


def _parameter_acts(parameter: tuple[str, str]) -> bool:
    name, value = parameter[0].lower(), _words(parameter[1])
    if _TOKEN_PARAMETER.fullmatch(name) or _SIGNS_OUT.fullmatch(words := _words(parameter[0])):
        return True
    if _DESTROYS_NOUN.fullmatch(words) or (_VERB.fullmatch(words) and words not in _NOUNS_TOO):
        return True
    if name in _COMMAND_PARAMETERS and _COMMAND.fullmatch(value):
        return True
    # The page to show may itself be the command: `index.php?page=logout`.
    return name not in ("q", "s", "query", "search") and _SIGNS_OUT.fullmatch(value) is not None


def _words(text: str) -> str:
    return _NOT_A_WORD.sub(" ", _CAMEL_CASE.sub(" ", text[:200])).strip().lower()
