"""What the extension leaves to Python: all that is rare, or differs between frameworks.

No framework is imported until one of its arrays or dtypes has been seen.
"""

import array
import atexit
import enum
import itertools
import struct
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn


class Error(RuntimeError):
    """A failure of the configuration, a backend or the driver. `status` names its kind."""

    __module__ = "xcopy"
    status = ""


def fail(message: str, status: str) -> NoReturn:
    error = Error(message)
    error.status = status
    raise error


class Method(enum.IntEnum):
    BUFFER = 0
    NUMPY = 1
    CUPY = 2
    DLPACK = 3


class Framework(NamedTuple):
    """How the extension reads one type of array."""

    method: Method
    readonly: bool = False
    lazy: bool = False
    export: Callable[[Any], object] | None = None
    current_stream: Callable[[int], object] | None = None
    exchange: object = None


def _is(kind: type, module: str, name: str) -> bool:
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and issubclass(kind, base)


def _export(source: Any) -> object:
    """Return a DLPack capsule whose memory is ready on CUDA's default stream."""
    cuda, managed, default_stream = 2, 13, 1
    on_gpu = source.__dlpack_device__()[0] in (cuda, managed)
    options = {"stream": default_stream} if on_gpu else {}
    try:
        return source.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        return source.__dlpack__(**options)


def describe(kind: type) -> Framework:
    exchange = getattr(kind, "__dlpack_c_exchange_api__", None)
    if _is(kind, "numpy", "ndarray") or _is(kind, "numpy", "generic"):
        return Framework(Method.NUMPY)
    if _is(kind, "cupy", "ndarray"):
        return Framework(Method.CUPY, current_stream=sys.modules["cupy"].cuda.get_current_stream)
    if _is(kind, "torch", "Tensor"):
        torch = sys.modules["torch"]
        return Framework(
            Method.DLPACK,
            lazy=True,
            export=torch.utils.dlpack.to_dlpack,
            current_stream=torch.cuda.current_stream,
            exchange=exchange,
        )
    if hasattr(kind, "__dlpack__"):
        immutable = kind.__module__.partition(".")[0] in ("jax", "jaxlib")
        return Framework(Method.DLPACK, readonly=immutable, export=_export)
    return Framework(Method.BUFFER)


_DLPACK_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_DLPACK_NAMES = {
    6: "bool",
    7: "float8_e3m4",
    8: "float8_e4m3",
    9: "float8_e4m3b11fnuz",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
    17: "float4_e2m1fn",
}
_FORMAT_FAMILIES = {
    **dict.fromkeys("bhilqn", "int"),
    **dict.fromkeys("BHILQN", "uint"),
    **dict.fromkeys("efd", "float"),
}
_FORMAT_NAMES = {"?": "bool", "c": "uint8", "Zf": "complex64", "Zd": "complex128"}


def _dlpack_name(code: int, bits: int, lanes: int) -> str:
    name = _DLPACK_NAMES.get(code) or f"{_DLPACK_FAMILIES.get(code, f'dlpack{code}_')}{bits}"
    return name if lanes == 1 else f"{name}_x{lanes}"


def _format_name(layout: str) -> str:
    code = layout.lstrip("@=" + ("<" if sys.byteorder == "little" else ">"))
    if "O" in "".join(layout.split(":")[::2]):
        raise TypeError("a buffer of Python objects cannot be copied as bytes")
    if code in _FORMAT_FAMILIES:
        return f"{_FORMAT_FAMILIES[code]}{8 * struct.calcsize(layout)}"
    return _FORMAT_NAMES.get(code, repr(layout))


def type_name(key: Any) -> str:
    """Name a DLPack type, a buffer's format or a dtype, the same for every framework."""
    if isinstance(key, int):
        name = _dlpack_name(key & 0xFF, key >> 8 & 0xFF, key >> 16)
    elif isinstance(key, str):
        name = _format_name(key)
    elif getattr(key, "hasobject", False):
        raise TypeError(f"dtype {key} holds references, which cannot be copied as bytes")
    else:
        name = str(key).removeprefix("torch.")
    return sys.intern(name)


def is_torch_dtype(dtype: object) -> bool:
    return _is(type(dtype), "torch", "dtype")


def as_dtype(dtype: Any) -> Any:
    """Return a PyTorch dtype as it is, and anything else as NumPy reads it."""
    if is_torch_dtype(dtype):
        return dtype
    import numpy

    return numpy.dtype(dtype)


def stream_handle(stream: Any) -> int:
    if not hasattr(stream, "__cuda_stream__"):
        raise TypeError(f"stream must be a CUDA stream or its handle, not {type(stream).__name__}")
    return int(stream.__cuda_stream__()[1])


def _pack_sequence(values: Any, name: str) -> object:
    try:
        try:
            return array.array("q", values)
        except TypeError:
            if any(len(pair) != 2 for pair in values):
                raise ValueError(f"{name} has an entry that is no integer and no pair") from None
            flat = array.array("q", itertools.chain.from_iterable(values))
    except TypeError:
        raise TypeError(f"{name} must hold integers") from None
    except OverflowError:
        raise IndexError(f"{name} has a value that does not fit 64 bits") from None
    return memoryview(flat).cast("B").cast("q", (len(values), 2))


def pack_integers(values: Any, name: str) -> object:
    """Return the values as a contiguous int64 array, on the device that they are on."""
    if not hasattr(values, "dtype"):
        plain = isinstance(values, list | tuple | range)
        return _pack_sequence(values if plain else memoryview(values).tolist(), name)
    kind = type_name(values.dtype)
    if not kind.startswith(("int", "uint")) and getattr(values.dtype, "kind", "") not in ("i", "u"):
        raise TypeError(f"{name} must hold integers, not {kind}")
    if is_torch_dtype(values.dtype):
        return values.long().contiguous()
    if _is(type(values), "numpy", "ndarray") or _is(type(values), "cupy", "ndarray"):
        # The largest unsigned value would otherwise become -1, which skips its entry.
        wide = values.dtype.kind == "u" and values.itemsize == 8
        return (values.clip(0, 2**63 - 1) if wide else values).astype("int64", order="C")
    return values.astype("int32") if hasattr(values, "astype") else values


def _first(images: Any) -> Any:
    return images[0] if isinstance(images, list | tuple) else images


def _encode(value: Any, image: Any) -> bytes:
    if is_torch_dtype(getattr(image, "dtype", None)):
        torch = sys.modules["torch"]
        numbers = torch.as_tensor(value, dtype=image.dtype, device="cpu")
        return bytes(numbers.reshape(-1).contiguous().view(torch.uint8).tolist())
    import numpy

    dtype = image.dtype if hasattr(image, "dtype") else numpy.asarray(image).dtype
    return numpy.asarray(value, dtype).tobytes()


_pixels: dict[tuple[str, str], bytes] = {}


def pack_pixel(value: Any, images: Any, kind: str, itemsize: int, channels: int) -> bytes:
    """Return the bytes of one pixel, from one value or one for each channel."""
    if isinstance(value, bytes):
        pixel = value
    elif type(value) in (int, float, tuple):
        if len(_pixels) > 256:
            _pixels.clear()
        key = repr(value), kind
        pixel = _pixels.get(key) or _pixels.setdefault(key, _encode(value, _first(images)))
    else:
        pixel = _encode(value, _first(images))
    if len(pixel) not in (itemsize, itemsize * channels):
        raise ValueError(f"value must be one {kind}, or one for each of {channels} channels")
    return pixel if len(pixel) > itemsize else pixel * channels


def empty_tiles(
    images: Any, count: int, height: int, width: int, channels: int, planar: bool
) -> object:
    """Allocate gather's result in the framework of its image, with channels laid out alike."""
    image = _first(images)
    shape: tuple[int, ...] = (count, height, width)
    if channels:
        shape = (count, channels, height, width) if planar else (*shape, channels)

    if hasattr(image, "new_empty"):
        tiles = image.new_empty(shape)
        return tiles.permute(0, 2, 3, 1) if planar else tiles
    if _is(type(image), "cupy", "ndarray"):
        with image.device:
            tiles = sys.modules["cupy"].empty(shape, image.dtype)
    elif _is(type(image), "numpy", "ndarray") or not hasattr(image, "__dlpack__"):
        import numpy

        tiles = numpy.empty(shape, numpy.asarray(image).dtype)
    elif hasattr(image, "__array_namespace__") and not planar:
        tiles = image.__array_namespace__().empty(shape, dtype=image.dtype, device=image.device)
    else:
        raise TypeError(f"gather() cannot allocate a {type(image).__name__}; pass out")
    return tiles.transpose(0, 2, 3, 1) if planar else tiles


_SWEEP_SECONDS = 0.02
_exiting = threading.Event()
_sweeper: threading.Thread | None = None


def _sweep() -> None:
    from ._native import sweeper_round

    while not _exiting.wait(_SWEEP_SECONDS) and sweeper_round():
        pass


def start_sweeper() -> bool:
    """Start the thread that lets go of arrays whose copies are done. Later calls do so too."""
    global _sweeper
    thread = threading.Thread(target=_sweep, name="xcopy-sweeper", daemon=True)
    try:
        thread.start()
    except RuntimeError:
        return False
    _sweeper = thread
    return True


@atexit.register
def _stop_sweeper() -> None:
    # The interpreter must not end the thread in the middle of a framework's destructor.
    _exiting.set()
    if _sweeper is not None:
        _sweeper.join()
