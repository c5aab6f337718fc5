"""What the lab laptop needs: rig folders, policy files and the link to the board."""

from typing import TYPE_CHECKING

from runtime.util import BadInput, PoiseError
from runtime.util.lazy import lazy_names

if TYPE_CHECKING:
    from runtime.api.connection import connect
    from runtime.api.recording import load_recording
    from runtime.faults import RigFault
    from runtime.policy.file import Policy
    from runtime.rig import load_rig

__all__ = ["BadInput", "PoiseError", "Policy", "RigFault", "connect", "load_recording", "load_rig"]
__getattr__ = lazy_names(
    __name__,
    Policy="runtime.policy.file",
    RigFault="runtime.faults",
    connect="runtime.api.connection",
    load_recording="runtime.api.recording",
    load_rig="runtime.rig",
)
