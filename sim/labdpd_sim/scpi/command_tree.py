"""The tree that maps SCPI headers to handlers."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import get_short_form
from labdpd_sim.scpi.parser import Command

type CommandHandler = Callable[[Command], object]
type QueryHandler = Callable[[Command], str | bytes]

_PATTERN_ELEMENT = re.compile(r"(?P<optional>\[?):?(?P<mnemonic>[*\w]+)(?P<suffix>#?)\]?")
_MAX_SUFFIX_DIGITS = 2


@dataclass
class CommandNode:
    """One mnemonic of the tree. `children` has an entry for both the long and the short form of each child."""

    short_form: str = ""
    accepts_suffix: bool = False
    children: dict[str, CommandNode] = field(default_factory=dict)
    handler: CommandHandler | None = None
    query_handler: QueryHandler | None = None


class CommandTree:
    """The command set of one instrument."""

    def __init__(self) -> None:
        self._root = CommandNode()

    def register(
        self, pattern: str, handler: CommandHandler | None = None, *, query: QueryHandler | None = None
    ) -> None:
        """Register the handlers of a header, replacing any earlier ones.

        Args:
            pattern: The header in the notation of instrument manuals, such as `[SOURce#]:POWer[:LEVel]`. Upper case
                marks the short form, brackets mark an optional mnemonic, and `#` allows a numeric suffix.
            handler: Executes the command form. Its result is ignored.
            query: Returns the response to the query form.
        """
        elements = list(_PATTERN_ELEMENT.finditer(pattern))
        presence_options = [(True, False) if element["optional"] else (True,) for element in elements]
        for presence in itertools.product(*presence_options):
            node = self._root
            for element in itertools.compress(elements, presence):
                node = _get_or_add_child(node, element["mnemonic"])
                node.accepts_suffix |= bool(element["suffix"])
            node.handler = handler
            node.query_handler = query

    def resolve(self, command: Command) -> CommandNode:
        """Return the node of a command's header, and store its numeric suffixes in `command.suffixes`.

        Raises:
            ScpiError: If a mnemonic is unknown (-113) or has a suffix that it does not accept (-114).
        """
        node = self._root
        for element in command.header.upper().removesuffix("?").split(":"):
            mnemonic = element.rstrip("0123456789")
            if mnemonic not in node.children:
                raise ScpiError(ErrorCode.UNDEFINED_HEADER)
            node = node.children[mnemonic]
            if suffix := element.removeprefix(mnemonic):
                if not node.accepts_suffix or len(suffix) > _MAX_SUFFIX_DIGITS:
                    raise ScpiError(ErrorCode.HEADER_SUFFIX_OUT_OF_RANGE)
                command.suffixes[node.short_form] = int(suffix)
        return node


def _get_or_add_child(parent: CommandNode, mnemonic: str) -> CommandNode:
    long_form = mnemonic.upper()
    if long_form not in parent.children:
        short_form = get_short_form(mnemonic)
        parent.children[long_form] = parent.children.setdefault(short_form, CommandNode(short_form))
    return parent.children[long_form]
