"""The events that merging adds to a trace to say which build each image is."""

import struct
from dataclasses import dataclass
from pathlib import PureWindowsPath
from uuid import NAMESPACE_OID, UUID, uuid5

from .fields import narrow_string, pointers, wide_string
from .headers import ClassicEvent

IMAGE_ID = UUID("b3e675d7-2554-4f18-830b-2762732560de")


@dataclass(frozen=True)
class Module:
    """One build of an executable file. Without a `guid` it has no debug data."""

    name: str
    size: int
    guid: UUID | None
    age: int = 1
    pdb_path: str = ""
    link_time: int = 0x5F00_0000
    checksum: int = 0
    folder: str = "\\Device\\HarddiskVolume3\\Programs"

    @staticmethod
    def named(name: str, *, build: int = 1, size: int = 0x10_0000, age: int = 1) -> "Module":
        """A module whose GUID follows from its name and build number."""
        guid = uuid5(NAMESPACE_OID, f"{name!a} {build}")
        pdb_path = f"D:\\out\\{name.rpartition('.')[0]}.pdb"
        return Module(name, size, guid, age, pdb_path, link_time=0x5F00_0000 + build)

    @property
    def path(self) -> str:
        return f"{self.folder}\\{self.name}"

    @property
    def pdb_name(self) -> str:
        return PureWindowsPath(self.pdb_path).name

    @property
    def debug_id(self) -> str:
        assert self.guid
        return f"{self.guid.hex}{self.age:x}".upper()

    @property
    def store_path(self) -> str:
        """Where a symbol store keeps the PDB."""
        return f"{self.pdb_name}/{self.debug_id}/{self.pdb_name}"

    @property
    def image_store_path(self) -> str:
        """Where a symbol store keeps the file itself."""
        return f"{self.name}/{self.link_time:08X}{self.size:x}/{self.name}"


def identity_events(module: Module, pid: int, base: int, pointer_size: int) -> list[ClassicEvent]:
    """The image's own id, then that of its PDB or word that it has none."""
    image = pointers(pointer_size, base, module.size) + struct.pack("<II", pid, module.link_time)
    events = [ClassicEvent(IMAGE_ID, 0, 2, image + wide_string(module.name))]
    place = pointers(pointer_size, base) + struct.pack("<I", pid)
    if module.guid is None:
        return [*events, ClassicEvent(IMAGE_ID, 32, 2, place)]
    rsds = module.guid.bytes_le + struct.pack("<I", module.age) + narrow_string(module.pdb_path)
    return [*events, ClassicEvent(IMAGE_ID, 36, 2, place + rsds)]
