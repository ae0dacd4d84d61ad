"""An exception in one line, with the author's own source in it."""

import traceback

from .modules import PACKAGES, PROJECT, source_line

SHOWN_FRAMES = 4


def explain(error: BaseException) -> str:
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        frames, message = [*frames, (error.filename, error.lineno)], error.msg
    own = [frame for frame in frames if frame[0].startswith(PROJECT)]
    last_in_package = [frame for frame in frames[-1:] if frame[0].startswith(PACKAGES)]
    places = [_place(*frame) for frame in (own + last_in_package)[::-1][:SHOWN_FRAMES]]
    where = f" (at {', from '.join(places)})" if places else ""
    what = f"{type(error).__name__}: {message:.1000}" if message else type(error).__name__
    return what + where + _remedy(error, bool(last_in_package))


def _place(path: str, line: int) -> str:
    return f"{path.removeprefix(PROJECT).removeprefix(PACKAGES)}:{line} `{source_line(path, line):.160}`"


def _remedy(error: BaseException, in_package: bool) -> str:
    if isinstance(error, ImportError) and in_package:
        return "; a package that needs native code cannot run in a plugin"
    if isinstance(error, ModuleNotFoundError):
        return (
            "; list pure-Python packages in requirements.txt, or in a `# /// script` block of a single file"
        )
    if isinstance(error, FileNotFoundError):
        return "; a plugin can read its own files only while it is imported, and granted folders with `files`"
    return ""
