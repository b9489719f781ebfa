"""The training process: `python -m evo_shared.process.child FD SETUP`."""

import gc
import os
import pkgutil
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue

import msgspec
from msgspec.structs import replace

from evo_shared.process.messages import Cancel, Done, FallBack, Heartbeat, Order, Setup
from evo_shared.protocol.fault import Attempt, Fault, GraphsFailed, SlotsFailed
from evo_shared.protocol.job import Trainer

HEARTBEAT_SECONDS = 0.25


class _Cancelled(BaseException):
    """Not an Exception, so that no trainer catches it by accident."""


class _Child:
    def __init__(self, connection: Connection, setup: Setup) -> None:
        self._connection, self._setup = connection, setup
        self._sending = threading.Lock()
        self._orders: SimpleQueue[Order] = SimpleQueue()
        self._wanted: set[int] = set()
        self._advanced: set[int] = set()

    def serve(self) -> None:
        setup = self._setup
        # Listening starts first, so that the process follows its parent out even while it loads.
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._send_heartbeats, daemon=True).start()
        gc.disable()  # it would walk torch's objects again and again while they load
        try:
            kind: type[Trainer] = pkgutil.resolve_name(setup.trainer)
            trainer = kind(setup.device, setup.memory, setup.graphs, setup.slots)
        except (GraphsFailed, SlotsFailed) as error:
            self._fall_back(error)
            return
        except Exception:
            self._send(Done(None, Fault("crash", traceback.format_exc())))
            return
        gc.freeze()
        gc.enable()
        with ThreadPoolExecutor(setup.slots) as pool:
            while True:
                pool.submit(self._train, trainer, self._orders.get())

    def _listen(self) -> None:
        decoder = msgspec.msgpack.Decoder(Order | Cancel)
        try:
            while True:
                message = decoder.decode(self._connection.recv_bytes())
                if isinstance(message, Order):
                    self._wanted.add(message.number)
                    self._orders.put(message)
                else:
                    self._wanted.discard(message.number)
        except (EOFError, OSError):
            os._exit(0)
        except msgspec.DecodeError:
            traceback.print_exc()
            os._exit(1)

    def _send_heartbeats(self) -> None:
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            advanced, self._advanced = self._advanced, set()
            self._send(Heartbeat(list(advanced)))

    def _train(self, trainer: Trainer, order: Order) -> None:
        def beat() -> None:
            if order.number not in self._wanted:
                raise _Cancelled
            self._advanced.add(order.number)

        attempt: Attempt
        try:
            attempt = trainer.train(order.job, os.fsdecode(order.dataset_file), beat)
            # Whatever the supervisor could not read back is this job's failure, with its cause.
            msgspec.msgpack.decode(
                msgspec.msgpack.encode(attempt.outcome), type=type(attempt.outcome)
            )
        except _Cancelled:
            attempt = Fault("returned")
        except GraphsFailed as error:
            self._fall_back(error)
            return
        except MemoryError as error:
            attempt = Fault("memory", f"out of memory: {error}")
        except Exception:
            attempt = Fault("crash", traceback.format_exc())
        self._wanted.discard(order.number)
        self._send(Done(order.number, attempt))

    def _fall_back(self, error: GraphsFailed | SlotsFailed) -> None:
        if isinstance(error, GraphsFailed):
            setup, how = replace(self._setup, graphs=False), "without CUDA graphs"
        else:
            setup, how = replace(self._setup, slots=1), "one job at a time"
        self._send(FallBack(setup, f"{setup.device} trains {how}, and more slowly: {error}"))

    def _send(self, message: Heartbeat | Done | FallBack) -> None:
        with self._sending, suppress(OSError):  # the listener ends the process
            self._connection.send_bytes(msgspec.msgpack.encode(message))


if __name__ == "__main__":
    _Child(Connection(int(sys.argv[1])), msgspec.json.decode(sys.argv[2], type=Setup)).serve()
