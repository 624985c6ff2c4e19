"""Messages, artifacts and their parts. Each wraps the host's own record, so passing one on changes nothing in it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

from wit_world.imports import model

from ._boundary import binary, dump, dump_object, load_object, optional_string, string


class _Labels(TypedDict, total=False):
    media_type: str | None
    filename: str | None
    metadata: Mapping[str, Any] | None


class Part:
    """One piece of a message or an artifact: a `Text`, `Data`, `File` or `Link`. It cannot be changed."""

    __slots__ = ("_wire",)

    def __init__(
        self,
        content: model.Content,
        *,
        media_type: str | None = None,
        filename: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        self._wire = model.Part(content, optional_string(media_type), optional_string(filename), dump_object(metadata))

    @property
    def media_type(self) -> str | None:
        return self._wire.media_type

    @property
    def filename(self) -> str | None:
        return self._wire.filename

    @property
    def metadata(self) -> dict[str, Any]:
        return load_object(self._wire.metadata)

    @property
    def _value(self) -> Any:
        return self._wire.content.value

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._value!r})"


class Text(Part):
    __slots__ = ()
    __match_args__ = ("text",)

    def __init__(self, text: str, **labels: Unpack[_Labels]) -> None:
        super().__init__(model.Content_Text(string(text)), **labels)

    @property
    def text(self) -> str:
        return str(self._value)


class Data(Part):
    """Any JSON value."""

    __slots__ = ()
    __match_args__ = ("value",)

    def __init__(self, value: object, **labels: Unpack[_Labels]) -> None:
        super().__init__(model.Content_Data(dump(value)), **labels)

    @property
    def value(self) -> Any:
        """A new copy each time."""
        return json.loads(self._value)

    @property
    def json(self) -> str:
        """The value as it was written."""
        return str(self._value)


class File(Part):
    __slots__ = ()
    __match_args__ = ("content",)

    def __init__(self, content: bytes | bytearray | memoryview, **labels: Unpack[_Labels]) -> None:
        super().__init__(model.Content_Raw(binary(content)), **labels)

    @property
    def content(self) -> bytes:
        return binary(self._value)


class Link(Part):
    """Where a file is. The host never fetches it."""

    __slots__ = ()
    __match_args__ = ("url",)

    def __init__(self, url: str, **labels: Unpack[_Labels]) -> None:
        super().__init__(model.Content_Url(string(url)), **labels)

    @property
    def url(self) -> str:
        return str(self._value)


Content: TypeAlias = str | bytes | dict[str, Any] | list[Any] | Part | Sequence[Part]
"""One or more parts. A `str` is text, `bytes` are a file, and a `dict`, or a `list` of anything but parts, is data."""

_KINDS: dict[type, type[Part]] = {
    model.Content_Text: Text,
    model.Content_Data: Data,
    model.Content_Raw: File,
    model.Content_Url: Link,
}


def _received(wire: model.Part) -> Part:
    part = object.__new__(_KINDS[type(wire.content)])
    part._wire = wire
    return part


def received_parts(wires: list[model.Part]) -> list[Part]:
    return [_received(wire) for wire in wires]


def text_of(parts: Sequence[Part], separator: str = "\n") -> str:
    return separator.join([part.text for part in parts if isinstance(part, Text)])


def data_of(parts: Sequence[Part]) -> Any:
    return next((part.value for part in parts if isinstance(part, Data)), None)


def wire_parts(content: Content) -> list[model.Part]:
    if isinstance(content, str):
        return [Text(content)._wire]
    if isinstance(content, Part):
        return [content._wire]
    if isinstance(content, (list, tuple)) and content and isinstance(content[0], Part):
        return [wire for item in content for wire in wire_parts(item)]
    if isinstance(content, (dict, list)):
        return [Data(content)._wire]
    if isinstance(content, (bytes, bytearray)):
        return [File(content)._wire]
    raise TypeError(f"expected str, bytes, dict, list or parts, not {type(content).__name__}")


def wire_message(say: Content) -> list[model.Part]:
    """Empty text means that there is nothing to say."""
    return [] if say == "" else wire_parts(say)


class Artifact:
    """A result of the task. Using an `id` again replaces that artifact.

    `details` may hold `description`, `metadata` and `extensions`.
    """

    __slots__ = ("_wire",)

    def __init__(
        self,
        content: Content,
        *,
        name: str | None = None,
        id: str | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        self._wire = model.Artifact(
            optional_string(id), optional_string(name), wire_parts(content), dump_object(details)
        )

    @property
    def id(self) -> str | None:
        return self._wire.id

    @property
    def name(self) -> str | None:
        return self._wire.name

    @property
    def parts(self) -> list[Part]:
        return received_parts(self._wire.parts)

    @property
    def text(self) -> str:
        """The text parts, joined with nothing between them, as a streamed text has a part for each chunk."""
        return text_of(self.parts, "")

    @property
    def data(self) -> Any:
        """The value of the first data part, or None if there is no such part."""
        return data_of(self.parts)

    def __repr__(self) -> str:
        return f"Artifact({self.parts!r}, name={self.name!r})"


def received_artifact(wire: model.Artifact) -> Artifact:
    artifact = object.__new__(Artifact)
    artifact._wire = wire
    return artifact


def wire_artifact(result: Artifact | Content) -> model.Artifact:
    return result._wire if isinstance(result, Artifact) else model.Artifact(None, None, wire_parts(result), None)


class Message:
    """What the caller sent, or an earlier message of the task."""

    __slots__ = ("_wire", "parts")

    def __init__(self, wire: model.Message) -> None:
        self._wire = wire
        self.parts = received_parts(wire.parts)

    @property
    def id(self) -> str:
        return self._wire.id

    @property
    def role(self) -> Literal["user", "agent"]:
        return "user" if self._wire.role is model.Role.USER else "agent"

    @property
    def text(self) -> str:
        """The text parts, one to a line. Google ADK adds context parts and marks the user's own, which then win."""
        marked = [part for part in self.parts if part.metadata.get("is_user_input") is True]
        return text_of(marked or self.parts)

    @property
    def data(self) -> Any:
        """The value of the first data part, or None if there is no such part."""
        return data_of(self.parts)

    @property
    def files(self) -> list[File]:
        return [part for part in self.parts if isinstance(part, File)]

    @property
    def details(self) -> dict[str, Any]:
        """The message's `metadata`, `extensions` and `referenceTaskIds`, where set."""
        return load_object(self._wire.details)

    def __repr__(self) -> str:
        return f"Message(role={self.role!r}, parts={self.parts!r})"
