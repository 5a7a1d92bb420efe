"""What passes between labscout and a station's process: JSON, and arrays of numbers."""

import io
import json
import threading
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Fault, Refusal

Message = dict[str, Any]


class Channel:
    """One end of the link. Any thread may send."""

    def __init__(self, descriptor: int) -> None:
        self._link, self._sending = Connection(descriptor), threading.Lock()
        self.poll, self.close = self._link.poll, self._link.close

    def send(self, message: Message) -> None:
        """Send a message, which may hold arrays anywhere."""
        arrays = io.BytesIO()

        def set_aside(array: np.ndarray) -> Message:
            np.save(arrays, array, allow_pickle=False)
            return {"": "array"}

        text = json.dumps(message, default=set_aside)
        with self._sending:
            self._link.send_bytes(text.encode() + b"\n" + arrays.getvalue())

    def receive(self) -> Message:
        """The next message. Raises EOFError or OSError once the other end has gone."""
        data = io.BytesIO(self._link.recv_bytes())
        return json.loads(
            data.readline(), object_hook=lambda one: np.load(data) if one == {"": "array"} else one
        )


def in_words(error: BaseException, folder: str) -> str:
    """An exception of the station's code, with the last line of that code that it came through."""
    if isinstance(error, Fault | Refusal):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).parent == Path(folder)]
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}".removesuffix(": ") + where


def failure(error: BaseException, folder: str) -> Message:
    """The reply that reports an exception."""
    return {"refusal" if isinstance(error, Refusal) else "fault": in_words(error, folder)}
