"""What the names in an agent's text stand for, where that is not what the disk now holds."""

import itertools
import re
from dataclasses import dataclass, field

from . import _native
from ._function import Function

BUILT_IN = _native.built_in_names()


@dataclass
class Names:
    files: dict[str, bytes] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)

    def add(self, spec: str, names: "Names") -> str:
        """Takes up `names`, and returns `spec` with another name for any that was taken."""
        renamed = {}
        for name, meaning in (names.files | names.functions).items():
            known = self.files | self.functions
            others = (f"{name} ({number})" for number in itertools.count(2))
            renamed[name] = free = next(
                own for own in itertools.chain([name], others) if known.get(own, meaning) == meaning
            )
            if isinstance(meaning, Function):
                self.functions[free] = meaning
            else:
                self.files[free] = meaning
        if all(name == free for name, free in renamed.items()):
            return spec
        choices = "|".join(map(re.escape, sorted(renamed, key=len, reverse=True)))
        pattern = rf"(^|=)(\s*)({choices})(?=\s*(,|$))"
        return re.sub(pattern, lambda found: found[1] + renamed[found[3]], spec)
