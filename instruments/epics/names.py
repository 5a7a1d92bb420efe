"""Which protocol a PV's name or an address is for."""

from collections.abc import Sequence

PVA = "pva://"


def is_pva(name: str) -> bool:
    """Whether a name is to be reached by PVAccess."""
    return name.startswith(PVA)


def plain(name: str) -> str:
    """A PV's name without its protocol or `.VAL`, so that two spellings of it are equal."""
    return name.removeprefix(PVA).removesuffix(".VAL")


def search_settings(addresses: Sequence[str], protocol: str) -> dict[str, str]:
    """The environment in which `CA` or `PVA` searches only `addresses`. Empty if there are none.

    A protocol that has no address of its own searches the other's hosts, at its usual port.
    """
    own = [one.removeprefix(PVA) for one in addresses if is_pva(one) == (protocol == "PVA")]
    hosts = [one.removeprefix(PVA).partition(":")[0] for one in addresses]
    bare = [one for one in addresses if ":" not in one]
    listed = " ".join(dict.fromkeys([*own, *bare] if own else hosts))
    settings = {"ADDR_LIST": listed, "AUTO_ADDR_LIST": "NO", "NAME_SERVERS": ""}
    return {f"EPICS_{protocol}_{name}": value for name, value in settings.items() if addresses}
