"""The bench lock applied to a set of drivers: by address before they connect, and by identity as each connects."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from labdpd.bench.codes import BenchCode
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.safety.hardware_state import HardwareState
from labdpd.bench.safety.instrument_keys import build_address_key, build_identity_key
from labdpd.bench.safety.lock import BenchLock, Takeover
from labdpd.config.codes import ConfigCode
from labdpd.config.issues import build_key_error
from labdpd.core.errors import LabdpdError
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.interfaces import Identity

REVOCATION_POLL_INTERVAL_S = 0.1  # below the retry delay of the shutdown sequence
REVOKED_MESSAGE = (
    "`labdpd safe-off` or the supervisor has shut the bench down, so this process switches nothing on again. Start "
    "again, or use `labdpd resume`."
)


class Ownership:
    """The exclusive use of a bench. Create it with `own_instruments`.

    Attributes:
        lock: The lock of the instruments.
        is_refused: Whether a connected instrument could not be locked. No instrument may then be operated.
    """

    def __init__(self, instruments: InstrumentSet, lock: BenchLock) -> None:
        self.lock = lock
        self.is_refused = False
        self._instruments = instruments
        self._addresses = {role: driver.connection.address for role, driver in instruments.by_role.items()}
        self._address_keys = {role: build_address_key(address) for role, address in self._addresses.items()}
        self._supply_roles_by_key: dict[str, str] = {}
        self._is_fence_enabled = True
        self._is_disconnect_permitted = True
        self._disconnect_mutex = threading.Lock()

    def lock_addresses(self) -> None:
        """Lock every address. The order is fixed, so that one of two simultaneous runs gets all of them."""
        for role, key in sorted(self._address_keys.items(), key=lambda item: item[1]):
            self.lock.acquire_key(key, self._addresses[role])

    def lock_identity(self, role: str, identity: Identity) -> None:
        """Lock the instrument that has connected as `role`.

        Raises:
            BenchFault: If another process holds it.
            SetupError: If it is a supply that has also connected in another role.
        """
        key = build_identity_key(self._address_keys[role], identity)
        try:
            self.lock.acquire_key(key, self._addresses[role])
            if role in self._instruments.supplies:
                self._check_distinct_supply(role, key)
        except LabdpdError:
            self.is_refused = True
            raise

    def raise_if_revoked(self) -> None:
        """Raise `InstrumentError` if a takeover has begun. It is called before each command."""
        if self._is_fence_enabled and self.lock.is_revoked():
            raise InstrumentError(REVOKED_MESSAGE, code=BenchCode.BENCH_REVOKED)

    def coordinate_shutdown(self, run_sequence: Callable[[], HardwareState]) -> HardwareState:
        """Call `run_sequence`, but never during a takeover, whose channel selections would interleave with its own."""
        with self._disconnect_mutex:
            self._is_disconnect_permitted = False
        if not self.lock.is_revoked():
            state = run_sequence()
            if state.is_safe or not self.lock.is_revoked():
                return state
        self._release_connections()
        with Takeover() as takeover:
            takeover.acquire_keys(self.lock.keys)
            self._is_fence_enabled = False
            return run_sequence()

    @contextmanager
    def disconnect_on_takeover(self) -> Iterator[None]:
        """Within the block, release the connections when a takeover begins, even if the calling thread is stuck."""
        has_finished = threading.Event()

        def watch_lock() -> None:
            while not has_finished.wait(REVOCATION_POLL_INTERVAL_S):
                if self.lock.is_revoked():
                    with self._disconnect_mutex:
                        if self._is_disconnect_permitted:
                            self._release_connections()
                    return

        thread = threading.Thread(target=watch_lock, daemon=True)
        thread.start()
        try:
            yield
        finally:
            has_finished.set()
            thread.join()

    def _release_connections(self) -> None:
        """Disconnect from the instruments that a takeover needs, because some accept only one connection."""
        for role in ("generator", *self._instruments.supplies):
            self._instruments.disconnect(role)

    def _check_distinct_supply(self, role: str, key: str) -> None:
        first_role = self._supply_roles_by_key.setdefault(key, role)
        if first_role != role:
            message = (
                f"{self._addresses[first_role]} and {self._addresses[role]} are one supply. Give the gate and the "
                "drain the same address, or correct one of the addresses."
            )
            raise build_key_error("amplifier", message, ConfigCode.INVALID_WIRING)


@contextmanager
def own_instruments(instruments: InstrumentSet) -> Iterator[Ownership]:
    """Lock unconnected instruments for the block, refuse their commands after a takeover, and disconnect at the end.

    Raises:
        BenchFault: If another process holds one of the addresses.
    """
    with BenchLock() as lock:
        ownership = Ownership(instruments, lock)
        ownership.lock_addresses()
        with (
            instruments.install_hooks(ownership.lock_identity, ownership.raise_if_revoked),
            ownership.disconnect_on_takeover(),
        ):
            yield ownership


@contextmanager
def take_over_instruments(instruments: InstrumentSet) -> Iterator[None]:
    """Revoke any owner's lock of the generator and the supplies, exclude new owners, and disconnect at the end."""
    address_keys = {
        role: build_address_key(instruments.by_role[role].connection.address)
        for role in ("generator", *instruments.supplies)
    }

    def take_over_identity(role: str, identity: Identity) -> None:
        takeover.acquire_keys([build_identity_key(address_keys[role], identity)])

    with Takeover() as takeover, instruments.install_hooks(take_over_identity, lambda: None):
        takeover.acquire_keys(sorted(address_keys.values()))
        yield
