"""With this folder on PYTHONPATH, a step or the server finds only what its image would hold."""

import json
import os
import sys
from importlib.machinery import PathFinder

_HIDDEN = json.loads(os.environ["HIDDEN_MODULES"])
_words = sys.orig_argv
if "--function_to_execute" in _words:
    os.environ["IMAGE"] = _words[_words.index("--function_to_execute") + 1]  # for its children too


class _Finder(PathFinder):
    hidden = frozenset(_HIDDEN.get(os.environ.get("IMAGE"), ()))

    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in cls.hidden else super().find_spec(name, path, target)


sys.meta_path[sys.meta_path.index(PathFinder)] = _Finder
